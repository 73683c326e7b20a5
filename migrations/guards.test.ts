// Tests each validation in `migrate`. Assertions are soft, so one run reports every missing check.
import { randomBytes } from "node:crypto";

import { getTransferSolInstruction } from "@solana-program/system";
import { expect as hardExpect } from "@playwright/test";
import { createNoopSigner } from "@solana/kit";
import { Chain, computeSha256, encodeHex, Failure, sendInstructions } from "@tranchelock/client";

import { test } from "../app/local/fixtures.ts";
import type { Localnet, TestKey } from "../app/local/localnet.ts";
import { callCheatcode, withRpcProxy } from "../app/local/mocks.ts";
import { REPOSITORY_ROOT } from "../app/local/processes.ts";
import { parseUnits } from "../app/local/samples.ts";
import { fillBuffer, findLoaderAccounts, findMissingChunks } from "./buffer.ts";
import { type Build, readBuild } from "./build.ts";
import {
  type CommandContext,
  deployProgram,
  discardBuffer,
  finalizeProgram,
  upgradeProgram,
  verifyProgram,
} from "./commands.ts";
import { COMMITTED_BINARY_PATH, patchProgramId, runMigrate, writeBinary } from "./testing.ts";

const expect = hardExpect.configure({ soft: true });

const createBuild = async (bytes: Buffer<ArrayBuffer>): Promise<Build> => ({ bytes, hash: await computeSha256(bytes) });
/** Returns four chunks of random bytes. A buffer does not validate its contents. */
const createSmallBuild = () => createBuild(Buffer.from(randomBytes(3_000)));

/** Returns a context whose confirmation prompt is always declined. */
function createDecliningContext(chain: Chain, build: Build): CommandContext {
  return { chain, build, confirm: () => Promise.reject(new Failure("Declined", "No.")) };
}

/** Returns the error code of `command`, or `done` if it succeeds. */
const getResultCode = (command: Promise<unknown>) =>
  command.then(
    () => "done",
    (error: unknown) => (error as Failure).code,
  );

/** Writes a program account directly with cheatcodes, without an upload. */
async function installProgram(localnet: Localnet, authority?: TestKey) {
  const program = await localnet.createKey();
  const build = await createBuild(patchProgramId(program.address));
  await callCheatcode(localnet, "writeProgram", program.address, encodeHex(build.bytes), 0);
  await callCheatcode(localnet, "setProgramAuthority", program.address, authority?.address);
  return { program, build, chain: new Chain(localnet.url, program.address) };
}

test("readBuild rejects a non-ELF file and a binary with another program id", async ({ localnet }) => {
  const { address } = await localnet.createKey();
  await expect(readBuild(COMMITTED_BINARY_PATH, address)).rejects.toThrow("was not built for");
  await expect(readBuild(writeBinary(localnet, patchProgramId(address).subarray(1)), address)).rejects.toThrow(
    "not an ELF binary",
  );
});

test("verify rejects a modified or truncated build", async ({ localnet }) => {
  const { chain, build } = await installProgram(localnet);
  const verifyBytes = async (bytes: Buffer<ArrayBuffer>) =>
    getResultCode(verifyProgram(createDecliningContext(chain, await createBuild(bytes))));
  expect(await verifyBytes(build.bytes)).toBe("done");
  expect(await verifyBytes(Buffer.from(build.bytes).fill(0xee, 1_000, 1_001)), "one byte differs").toBe("BytesDiffer");
  expect(await verifyBytes(build.bytes.subarray(0, 1_000)), "truncated build").toBe("BytesDiffer");
});

test("deploy requires confirmation, an unused address and a sufficient balance", async ({
  localnet,
  fetchWalletBalance,
}) => {
  const [authority, unfundedKey, unusedKey] = await Promise.all([
    localnet.createFundedKey(),
    localnet.createKey(),
    localnet.createKey(),
  ]);
  const [existing, smallBuild] = [await installProgram(localnet, authority), await createSmallBuild()];
  const tryDeployProgram = (payer: TestKey, program: TestKey, build = smallBuild) =>
    getResultCode(
      deployProgram(createDecliningContext(new Chain(localnet.url, program.address), build), payer, program),
    );
  expect(await tryDeployProgram(unfundedKey, unusedKey)).toBe("InsufficientBalance");
  expect(await tryDeployProgram(authority, authority), "an address in use").toBe("InvalidInput");
  expect(await tryDeployProgram(authority, existing.program)).toBe("AlreadyDeployed");
  expect(await tryDeployProgram(authority, existing.program, existing.build), "deployed already").toBe("done");
  expect(await tryDeployProgram(authority, unusedKey), "deploy prompts").toBe("Declined");
  expect(await fetchWalletBalance(authority.address)).toBe(parseUnits("100"));
});

test("upgrade and finalize require confirmation and the upgrade authority", async ({
  localnet,
  fetchWalletBalance,
}) => {
  const [authority, otherSigner, otherBuild] = await Promise.all([
    localnet.createFundedKey(),
    localnet.createFundedKey(),
    createSmallBuild(),
  ]);
  const [{ chain, build }, immutable] = [await installProgram(localnet, authority), await installProgram(localnet)];
  expect(
    await getResultCode(upgradeProgram(createDecliningContext(chain, otherBuild), otherSigner)),
    "upgrade by another signer",
  ).toBe("NotTheAuthority");
  expect(await getResultCode(upgradeProgram(createDecliningContext(immutable.chain, otherBuild), authority))).toBe(
    "NotUpgradeable",
  );
  expect(await getResultCode(upgradeProgram(createDecliningContext(chain, build), authority)), "upgraded already").toBe(
    "done",
  );
  expect(
    await getResultCode(upgradeProgram(createDecliningContext(chain, otherBuild), authority)),
    "upgrade prompts",
  ).toBe("Declined");
  expect(
    await getResultCode(finalizeProgram(createDecliningContext(chain, build), otherSigner)),
    "finalize by another signer",
  ).toBe("NotTheAuthority");
  expect(
    await getResultCode(finalizeProgram(createDecliningContext(chain, otherBuild), authority)),
    "finalize with another build",
  ).toBe("BytesDiffer");
  expect(
    await getResultCode(finalizeProgram(createDecliningContext(immutable.chain, immutable.build), authority)),
    "final already",
  ).toBe("done");
  expect(
    await getResultCode(finalizeProgram(createDecliningContext(chain, build), authority)),
    "finalize prompts",
  ).toBe("Declined");
  expect(await fetchWalletBalance(authority.address)).toBe(parseUnits("100"));
});

test("fillBuffer handles a pre-funded address and a dropped write", async ({ localnet }) => {
  const [{ chain }, authority, build] = [localnet, await localnet.createFundedKey(), await createSmallBuild()];
  const target = await findLoaderAccounts(chain, authority, build);
  const prefunding = {
    source: createNoopSigner(authority.address),
    destination: target.buffer,
    amount: await chain.fetchRentExemptMinimum(0),
  };
  await sendInstructions(chain, [getTransferSolInstruction(prefunding)], [authority]);
  expect(
    await getResultCode(discardBuffer(createDecliningContext(chain, build), authority)),
    "nothing to discard",
  ).toBe("done");

  // The first transaction creates the buffer. The second is an unconfirmed write, which the proxy drops.
  const sent = new Set<unknown>();
  const dropFirstWrite = (method: string, [bytes]: unknown[]) =>
    method === "sendTransaction" && [...sent.add(bytes)][1] === bytes ? "" : undefined;
  await withRpcProxy(localnet, dropFirstWrite, (url) => fillBuffer(new Chain(url), authority, target, build));
  expect(await findMissingChunks(chain, target, build)).toEqual([]);
  expect(await getResultCode(discardBuffer(createDecliningContext(chain, build), authority)), "discard prompts").toBe(
    "Declined",
  );
});

test("fillBuffer fails if the RPC node drops every write", async ({ localnet }) => {
  const [{ chain }, authority, build] = [localnet, await localnet.createFundedKey(), await createSmallBuild()];
  const target = await findLoaderAccounts(chain, authority, build);
  const sent = new Set<unknown>();
  const dropAllWrites = (method: string, [bytes]: unknown[]) => {
    if (method === "sendTransaction") sent.add(bytes);
    if (sent.size > 20) return new Response(null, { status: 503 });
    // After the buffer is created, the proxy drops every transaction and reports every blockhash as expired.
    if (sent.size < 2) return undefined;
    return { sendTransaction: "", getEpochInfo: { absoluteSlot: 0, blockHeight: 1e15 } }[method];
  };
  await withRpcProxy(localnet, dropAllWrites, (url) =>
    expect(fillBuffer(new Chain(url), authority, target, build)).rejects.toThrow("dropped all"),
  );
});

test("migrate requires confirmation and names the invalid option", async ({ localnet }) => {
  const authority = await localnet.createFundedKey();
  const { program, build } = await installProgram(localnet, authority);
  const target = ["--binary", writeBinary(localnet, build.bytes), "--program-id", program.address];
  const args = ["finalize", "--url", localnet.url, ...target, "--keypair"];
  const matchInputError = (message: RegExp) => ({ status: 2, message: hardExpect.stringMatching(message) });
  const results = await Promise.all([
    runMigrate(...args, authority.file),
    runMigrate(...args, "5ecret"),
    runMigrate("verify", ...target),
    runMigrate("finalise", ...args.slice(1), authority.file),
  ]);
  expect(results[0]).toMatchObject(matchInputError(/Pass --yes/));
  expect(results[1]).toMatchObject(matchInputError(/^--keypair: (?!.*5ecret)/));
  expect(results[2]).toMatchObject(matchInputError(/^--url: verify requires/));
  expect(results[3]).toMatchObject(matchInputError(/^Usage/));

  const command = `npm run -s migrate -- '${[...args, authority.file].join("' '")}'`;
  const { status, stdout } = await localnet.processes.runShell(command, REPOSITORY_ROOT, {}, "");
  expect([status, stdout], "an empty response declines").toEqual([
    1,
    hardExpect.stringContaining("Confirmation declined"),
  ]);
});
