import { getCreateAccountInstruction } from "@solana-program/system";
import { createNoopSigner } from "@solana/kit";
import {
  type Chain,
  checkBalance,
  createInputError,
  describeDeployment,
  Failure,
  fetchDeployment,
  formatAssetAmount,
  LAMPORTS_PER_SIGNATURE,
  PROGRAM_DATA_HEADER_BYTES,
  saturatingSubtract,
  sendInstructions,
  type Signer,
  SOL,
  UPGRADEABLE_LOADER,
} from "@tranchelock/client";

import { fillBuffer, findLoaderAccounts, findMissingChunks, hasBuffer } from "./buffer.ts";
import { type Build, fetchDeployedBytes, matchesBuild } from "./build.ts";
import * as loader from "./loader.ts";

/** The minimum size increase that the loader's ExtendProgram instruction accepts. */
const MIN_EXTENSION_BYTES = 10_240;

export interface CommandContext {
  chain: Chain;
  build: Build;
  /** Displays `description`, and throws unless the user confirms. */
  confirm: (description: string) => Promise<void>;
}

export type CommandResult = Record<string, unknown> & { summary: string };

export async function verifyProgram({ chain, build }: CommandContext): Promise<CommandResult> {
  const [deployment, deployed] = await Promise.all([fetchDeployment(chain), fetchDeployedBytes(chain)]);
  if (!matchesBuild(deployed, build)) {
    throw new Failure(
      "BytesDiffer",
      `Program ${chain.programAddress} differs from the build with SHA-256 ${build.hash}.`,
    );
  }
  const { cluster } = await chain.fetchNetwork();
  return {
    program_id: chain.programAddress,
    cluster,
    sha256: build.hash,
    upgradeable: deployment.upgradeable,
    upgrade_authority: deployment.authority,
    summary: `Program ${chain.programAddress} on ${cluster} equals the build, SHA-256 ${build.hash}. ${describeDeployment(deployment)}`,
  };
}

async function checkUpgradeAuthority(chain: Chain, signer: Signer): Promise<void> {
  const { upgradeable, authority } = await fetchDeployment(chain);
  if (!upgradeable)
    throw new Failure("NotUpgradeable", `Program ${chain.programAddress} is immutable: it has no upgrade authority.`);
  if (authority !== signer.address)
    throw new Failure(
      "NotTheAuthority",
      `The signer is ${signer.address}; expected the upgrade authority, ${authority ?? "which is unknown"}.`,
    );
}

/**
 * Checks the balance, requests confirmation and fills the buffer. `rent` is required in addition to the buffer's rent.
 */
async function uploadBuild(
  { chain, build, confirm }: CommandContext,
  authority: Signer,
  operation: string,
  rent: bigint,
) {
  const target = await findLoaderAccounts(chain, authority, build);
  const bufferRent = (await hasBuffer(chain, target))
    ? 0n
    : await chain.fetchRentExemptMinimum(loader.BUFFER_HEADER_BYTES + build.bytes.length);
  const transactionCount = (await findMissingChunks(chain, target, build)).length + 3;
  const requiredLamports = bufferRent + rent + BigInt(transactionCount) * LAMPORTS_PER_SIGNATURE;
  await checkBalance(chain, authority.address, SOL, requiredLamports);
  const lines = [
    `${operation} ${chain.programAddress} on ${(await chain.fetchNetwork()).cluster}.`,
    `  build      ${build.bytes.length} bytes, SHA-256 ${build.hash}`,
    `  authority  ${authority.address}`,
    `  requires   ${formatAssetAmount(requiredLamports, SOL)} and any priority fees, in about ${transactionCount} transactions`,
  ];
  await confirm(lines.join("\n"));
  return { target, chunks_written: await fillBuffer(chain, authority, target, build) };
}

export async function deployProgram(
  context: CommandContext,
  authority: Signer,
  program: Signer,
): Promise<CommandResult> {
  const { chain, build } = context;
  const deployed = await fetchDeployedBytes(chain);
  if (matchesBuild(deployed, build)) return { ...(await verifyProgram(context)), chunks_written: 0 };
  if (deployed)
    throw new Failure(
      "AlreadyDeployed",
      `A different build is deployed at ${program.address}. Use the upgrade command to replace it.`,
    );
  if ((await chain.fetchAccounts([program.address]))[0]) {
    throw createInputError(
      "--program-keypair",
      `Account ${program.address} already exists or is a closed program. Generate a new key pair.`,
    );
  }

  // The loader moves the buffer's lamports to the ProgramData account.
  const [length, lamports] = [build.bytes.length, await chain.fetchRentExemptMinimum(loader.PROGRAM_ACCOUNT_BYTES)];
  const additionalRent = saturatingSubtract(
    await chain.fetchRentExemptMinimum(PROGRAM_DATA_HEADER_BYTES + length),
    await chain.fetchRentExemptMinimum(loader.BUFFER_HEADER_BYTES + length),
  );
  const { target, chunks_written } = await uploadBuild(context, authority, "Deploy program", lamports + additionalRent);
  const accounts = { payer: createNoopSigner(authority.address), newAccount: createNoopSigner(program.address) };
  const space = { lamports, space: loader.PROGRAM_ACCOUNT_BYTES, programAddress: UPGRADEABLE_LOADER };
  await sendInstructions(
    chain,
    [getCreateAccountInstruction({ ...accounts, ...space }), loader.getDeployInstruction(target, length)],
    [authority, program],
  );
  // A deployment takes effect, and can be modified again, only from the next slot.
  await chain.waitForNextSlot();
  return { ...(await verifyProgram(context)), chunks_written };
}

export async function upgradeProgram(context: CommandContext, authority: Signer): Promise<CommandResult> {
  const { chain, build } = context;
  const deployed = await fetchDeployedBytes(chain);
  if (matchesBuild(deployed, build)) return { ...(await verifyProgram(context)), chunks_written: 0 };
  await checkUpgradeAuthority(chain, authority);

  const capacity = deployed?.length ?? 0;
  const extension = build.bytes.length > capacity ? Math.max(build.bytes.length - capacity, MIN_EXTENSION_BYTES) : 0;
  const rent =
    (await chain.fetchRentExemptMinimum(capacity + extension)) - (await chain.fetchRentExemptMinimum(capacity));
  const { target, chunks_written } = await uploadBuild(
    context,
    authority,
    "Upgrade, for every open vault, program",
    rent,
  );
  if (extension > 0) {
    await sendInstructions(chain, [loader.getExtendInstruction(target, extension)], [authority]);
    await chain.waitForNextSlot();
  }
  await sendInstructions(chain, [loader.getUpgradeInstruction(target)], [authority]);
  await chain.waitForNextSlot();
  return { ...(await verifyProgram(context)), chunks_written };
}

/**
 * Removes the upgrade authority. Requires the deployed bytes to equal the build, so only a tested build is finalized.
 */
export async function finalizeProgram(context: CommandContext, authority: Signer): Promise<CommandResult> {
  const { chain, build, confirm } = context;
  const verification = await verifyProgram(context);
  if (!verification.upgradeable) return verification;
  await checkUpgradeAuthority(chain, authority);
  await confirm(
    `${verification.summary}\nPermanently remove the upgrade authority. Bugs in the program cannot be fixed afterwards.`,
  );
  const { programData } = await findLoaderAccounts(chain, authority, build);
  await sendInstructions(chain, [loader.getRemoveAuthorityInstruction(programData, authority.address)], [authority]);
  return verifyProgram(context);
}

/** Closes the buffer of an incomplete upload and reclaims its rent. */
export async function discardBuffer(
  { chain, build, confirm }: CommandContext,
  authority: Signer,
): Promise<CommandResult> {
  const target = await findLoaderAccounts(chain, authority, build);
  if (!(await hasBuffer(chain, target)))
    return { closed: null, summary: "No buffer exists for this authority and build." };
  await confirm(`Close buffer ${target.buffer} and reclaim its rent.`);
  await sendInstructions(chain, [loader.getCloseBufferInstruction(target)], [authority]);
  return { closed: target.buffer, summary: `Closed buffer ${target.buffer} and reclaimed its rent.` };
}
