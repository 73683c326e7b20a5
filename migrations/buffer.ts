// Uploads a build to a loader buffer. The buffer is the only state, so an interrupted upload can be resumed.
import { getAllocateWithSeedInstruction, getTransferSolInstruction } from "@solana-program/system";
import { createAddressWithSeed, createNoopSigner, type Instruction } from "@solana/kit";
import {
  type Chain,
  createTransactionBuilder,
  Failure,
  findProgramDataAddress,
  hasErrorCode,
  saturatingSubtract,
  sendAndConfirm,
  sendInstructions,
  sendTransactionWithoutConfirmation,
  type Signer,
  signPreparedTransaction,
  splitIntoChunks,
  UPGRADEABLE_LOADER,
} from "@tranchelock/client";

import type { Build } from "./build.ts";
import * as loader from "./loader.ts";

/** The largest chunk that fits in a transaction with one signature and the compute budget instructions. */
const CHUNK_BYTES = 960;
const WRITE_BATCH_SIZE = 32;

/** The buffer address is derived from the authority and the build hash, so no key or state file is needed. */
const getBufferSeed = ({ hash }: Build) => hash.slice(0, 32);

export async function findLoaderAccounts(
  chain: Chain,
  { address: authority }: Signer,
  build: Build,
): Promise<loader.LoaderAccounts> {
  const seeds = { baseAddress: authority, programAddress: UPGRADEABLE_LOADER, seed: getBufferSeed(build) };
  const [buffer, programData] = await Promise.all([
    createAddressWithSeed(seeds),
    findProgramDataAddress(chain.programAddress),
  ]);
  return { program: chain.programAddress, programData, buffer, authority };
}

/** Returns the offsets of the chunks that differ from the buffer. A missing buffer is treated as all zeros. */
export async function findMissingChunks(
  chain: Chain,
  { buffer }: loader.LoaderAccounts,
  { bytes }: Build,
): Promise<number[]> {
  const [account] = await chain.fetchAccounts([buffer]);
  const bufferData =
    account?.programAddress === UPGRADEABLE_LOADER
      ? account.data.slice(loader.BUFFER_HEADER_BYTES)
      : new Uint8Array(bytes.length);
  const offsets = Array.from({ length: Math.ceil(bytes.length / CHUNK_BYTES) }, (_, index) => index * CHUNK_BYTES);
  return offsets.filter(
    (offset) => !bytes.subarray(offset, offset + CHUNK_BYTES).equals(bufferData.subarray(offset, offset + CHUNK_BYTES)),
  );
}

export async function hasBuffer(chain: Chain, { buffer }: loader.LoaderAccounts): Promise<boolean> {
  return (await chain.fetchAccounts([buffer]))[0]?.programAddress === UPGRADEABLE_LOADER;
}

/** Uses Transfer and AllocateWithSeed, because CreateAccountWithSeed fails if anyone has pre-funded the address. */
async function createBuffer(
  chain: Chain,
  authority: Signer,
  accounts: loader.LoaderAccounts,
  build: Build,
): Promise<void> {
  const [payer, space] = [createNoopSigner(authority.address), loader.BUFFER_HEADER_BYTES + build.bytes.length];
  const [[account], rent] = await Promise.all([
    chain.fetchAccounts([accounts.buffer]),
    chain.fetchRentExemptMinimum(space),
  ]);
  const amount = saturatingSubtract(rent, account?.lamports ?? 0n);
  const seeds = { baseAccount: payer, base: authority.address, seed: getBufferSeed(build) };
  const instructions = [
    getTransferSolInstruction({ source: payer, destination: accounts.buffer, amount }),
    getAllocateWithSeedInstruction({
      ...seeds,
      newAccount: accounts.buffer,
      space,
      programAddress: UPGRADEABLE_LOADER,
    }),
    loader.getInitializeBufferInstruction(accounts),
  ];
  await sendInstructions(chain, instructions, [authority]);
}

/** Writes are idempotent, so only the last one sent is confirmed. `fillBuffer` detects dropped writes by rereading. */
async function writeBatch(
  chain: Chain,
  authority: Signer,
  [firstWrite, ...remainingWrites]: Instruction[],
): Promise<void> {
  if (!firstWrite) return;
  const buildPreparedTransaction = await createTransactionBuilder(chain, authority.address, [firstWrite]);
  await Promise.all(
    remainingWrites.map(async (write) =>
      sendTransactionWithoutConfirmation(
        chain,
        await signPreparedTransaction(buildPreparedTransaction([write]), [authority]),
      ),
    ),
  );
  const signedFirstWrite = await signPreparedTransaction(buildPreparedTransaction([firstWrite]), [authority]);
  await sendAndConfirm(chain, signedFirstWrite).catch((error: unknown) => {
    if (!hasErrorCode(error, "TransactionExpired")) throw error;
  });
}

/** Writes chunks until the buffer equals the build. Returns the number of chunks sent. */
export async function fillBuffer(
  chain: Chain,
  authority: Signer,
  accounts: loader.LoaderAccounts,
  build: Build,
): Promise<number> {
  if (!(await hasBuffer(chain, accounts))) await createBuffer(chain, authority, accounts, build);
  for (let [sentCount, previousMissingCount] = [0, Infinity]; ;) {
    const missing = await findMissingChunks(chain, accounts, build);
    if (missing.length === 0) return sentCount;
    if (missing.length >= previousMissingCount) {
      throw new Failure(
        "NodeUnavailable",
        `The RPC node dropped all ${missing.length} buffer writes. Retry, or use another RPC node.`,
      );
    }
    previousMissingCount = missing.length;
    const writes = missing.map((offset) =>
      loader.getWriteInstruction(accounts, offset, build.bytes.subarray(offset, offset + CHUNK_BYTES)),
    );
    for (const [index, batch] of splitIntoChunks(writes, WRITE_BATCH_SIZE).entries()) {
      console.error(`Buffer ${accounts.buffer}: ${missing.length - index * WRITE_BATCH_SIZE} chunks to write.`);
      await writeBatch(chain, authority, batch);
      sentCount += batch.length;
    }
  }
}
