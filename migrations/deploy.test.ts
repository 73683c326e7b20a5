import { mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { expect } from "@playwright/test";
import { getBase64EncodedWireTransaction } from "@solana/kit";
import {
  buildTransaction,
  Chain,
  computeSha256,
  createKeyFileSigner,
  executePlan,
  fetchDeployment,
  getPayInstructions,
  planClawback,
  requireVault,
} from "@tranchelock/client";

import { readCodeBlocks } from "../app/local/docs.ts";
import { test } from "../app/local/fixtures.ts";
import type { Localnet, TestKey } from "../app/local/localnet.ts";
import { generateAddress, withRpcProxy } from "../app/local/mocks.ts";
import { REPOSITORY_ROOT } from "../app/local/processes.ts";
import { fundSpendVault, fundTrancheVault, parseUnits, payInvoice } from "../app/local/samples.ts";
import { fetchDeployedBytes } from "./build.ts";
import { patchProgramId, replaceBytes, runMigrate, writeBinary } from "./testing.ts";

/** Runs commands in a temporary checkout, so that the developer's target/deploy directory is not modified. */
function createDocsShell({ processes, url }: Localnet) {
  const home = mkdtempSync(join(processes.directory, "reader-"));
  const checkout = join(home, "checkout");
  mkdirSync(join(checkout, "target/deploy"), { recursive: true });
  for (const name of ["package.json", "tsconfig.json", "node_modules", "migrations"]) {
    symlinkSync(join(REPOSITORY_ROOT, name), join(checkout, name));
  }
  return {
    binary: join(checkout, "target/deploy/tranche_lock.so"),
    async loadKey(name: string): Promise<TestKey> {
      const file = join(home, "keys", name);
      return { ...(await createKeyFileSigner(readFileSync(file, "utf8"))), file };
    },
    async runCommands(commands = "", ID = ""): Promise<string> {
      // `cargo` is stubbed; `patchProgramId` produces the binary instead.
      const script = `cargo() { :; }\n${commands}`;
      const { status, stdout } = await processes.runShell(script, checkout, { HOME: home, URL: url, ID });
      expect(status, stdout).toBe(0);
      return stdout;
    },
  };
}

test("the commands in docs/deploy.md resume a deployment, upgrade the program and finalize it", async ({
  localnet,
  fetchWalletBalance,
}) => {
  const [keygenCommands, fundCommands, deployCommands, , upgradeCommands, finalizeCommands] = readCodeBlocks(
    "deploy.md",
    "sh",
  );
  const shell = createDocsShell(localnet);
  await shell.runCommands(`${keygenCommands ?? ""}${fundCommands ?? ""}`);
  const [authority, program] = [await shell.loadKey("authority.json"), await shell.loadKey("program.json")];
  const [chain, agent] = [new Chain(localnet.url, program.address), await localnet.createFundedKey()];

  // The second build is larger and has a different error log prefix, which identifies the running build.
  const firstBuild = patchProgramId(program.address);
  const secondBuild = Buffer.concat([firstBuild, Buffer.alloc(100, 1)]);
  replaceBytes(secondBuild, Buffer.from("Error Number"), Buffer.from("Fault Number"));

  const runInterruptedDeploy = (binary: string, transactionLimit: number) => {
    const sent = new Set<unknown>();
    const failWritesAfterLimit = (method: string, [bytes]: unknown[]) => {
      if (method === "sendTransaction") sent.add(bytes);
      const shouldFail = method === "simulateTransaction" && sent.size >= transactionLimit;
      return shouldFail ? new Response(null, { status: 503 }) : undefined;
    };
    const options = ["--binary", binary, "--keypair", authority.file, "--program-keypair", program.file, "--yes"];
    return withRpcProxy(localnet, failWritesAfterLimit, async (url) =>
      expect(await runMigrate("deploy", "--url", url, ...options)).toMatchObject({ status: 3 }),
    );
  };

  await test.step("discard reclaims the rent of an interrupted upload", async () => {
    const binary = writeBinary(localnet, secondBuild);
    await runInterruptedDeploy(binary, 1);
    expect(await fetchWalletBalance(authority.address)).toBeLessThan(parseUnits("99.9"));
    const options = ["--binary", binary, "--keypair", authority.file, "--program-id", program.address, "--yes"];
    expect(await runMigrate("discard", "--url", localnet.url, ...options)).toMatchObject({ status: 0 });
    expect(await fetchWalletBalance(authority.address)).toBe(parseUnits("100") - 2n * 5_000n);
  });

  await test.step("deploy resumes after an interruption", async () => {
    writeFileSync(shell.binary, firstBuild);
    await runInterruptedDeploy(shell.binary, 60);
    const output = await shell.runCommands(deployCommands, program.address);
    expect(output).toContain(`equals the build, SHA-256 ${await computeSha256(firstBuild)}`);
    expect(Number(/(\d+) chunks to write/.exec(output)?.[1])).toBeLessThan(firstBuild.length / 960 - 30);
    expect(await fetchDeployment(chain)).toEqual({ upgradeable: true, authority: authority.address });
  });

  const payee = generateAddress();
  const spendVault = await fundSpendVault(chain, authority, agent.address, [payee]);
  const milestones = [{ amount: parseUnits("5"), specHash: "ab".repeat(32) }];
  const trancheVault = await fundTrancheVault(chain, authority, {
    agent: payee,
    oracle: agent.address,
    days: 1n,
    milestones,
  });
  await payInvoice(chain, agent, spendVault, { payee, amount: parseUnits("1") });

  await test.step("upgrade", async () => {
    writeFileSync(shell.binary, secondBuild);
    expect(await shell.runCommands(upgradeCommands, program.address)).toContain(
      `equals the build, SHA-256 ${await computeSha256(secondBuild)}`,
    );
    expect((await fetchDeployedBytes(chain))?.length).toBe(firstBuild.length + 10_240);
  });

  await test.step("existing vaults work with the upgraded program", async () => {
    await payInvoice(chain, agent, spendVault, { payee, amount: parseUnits("1") });
    expect(await fetchWalletBalance(payee)).toBe(parseUnits("2"));
    await localnet.advanceClock("2d");
    const balanceBefore = await fetchWalletBalance(authority.address);
    await executePlan(chain, await planClawback(chain, authority.address, trancheVault), authority);
    expect(await fetchWalletBalance(authority.address)).toBe(balanceBefore + parseUnits("5") - 5_000n);

    const invalidPayment = await getPayInstructions(chain, await requireVault(chain, "spend", spendVault), {
      payee: trancheVault,
      amount: 1n,
    });
    const bytes = getBase64EncodedWireTransaction(buildTransaction(agent.address, invalidPayment));
    const { value } = await chain.rpc
      .simulateTransaction(bytes, { encoding: "base64", replaceRecentBlockhash: true })
      .send();
    expect(value.logs?.join()).toContain("Fault Number");
  });

  await test.step("finalize removes the upgrade authority", async () => {
    await shell.runCommands(finalizeCommands, program.address);
    expect(await fetchDeployment(chain)).toEqual({ upgradeable: false, authority: null });
  });
});
