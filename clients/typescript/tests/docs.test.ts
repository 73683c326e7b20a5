import { cpSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

import { expect } from "@playwright/test";

import { readCodeBlocks } from "../../../app/local/docs.ts";
import { test } from "../../../app/local/fixtures.ts";
import { REPOSITORY_ROOT } from "../../../app/local/processes.ts";
import { fundTrancheVault, parseUnits } from "../../../app/local/samples.ts";

test("the examples in docs/typescript.md release a payment to the agent", async ({
  localnet,
  oracle,
  suites,
  fetchWalletBalance,
}) => {
  const [{ chain, processes }, sponsor, agent] = [
    localnet,
    await localnet.createFundedKey(),
    await localnet.createFundedKey(),
  ];
  const { spec_hash: specHash } = await oracle.uploadSuite(sponsor, readFileSync(suites[0]));
  const milestones = ["1", "2"].map((amount) => ({ amount: parseUnits(amount), specHash }));
  const vault = await fundTrancheVault(chain, sponsor, {
    agent: agent.address,
    oracle: oracle.address,
    days: 1n,
    milestones,
  });

  const [[packClientCommands = "", packWorkCommands = "", exampleCommands = ""], [code = ""]] = [
    readCodeBlocks("typescript.md", "sh"),
    readCodeBlocks("typescript.md", "ts"),
  ];
  const project = mkdtempSync(join(processes.directory, "project-"));
  const variables = { YOUR_PROJECT: project, TRANCHELOCK_URL: localnet.url, ORACLE_URL: oracle.url, VAULT: vault };
  const runCommands = async (commands: string, directory = project) => {
    const { status, stdout } = await processes.runShell(commands, directory, variables);
    expect(status, stdout).toBe(0);
  };
  const linkRepositoryPath = (path: string) => {
    mkdirSync(dirname(join(project, path)), { recursive: true });
    symlinkSync(join(REPOSITORY_ROOT, path), join(project, path));
  };

  // Emulates `npm install` offline: extracts the package and links only its declared dependencies.
  await runCommands(packClientCommands, REPOSITORY_ROOT);
  const packageDirectory = "node_modules/@tranchelock/client";
  await runCommands(
    `mkdir -p ${packageDirectory}; tar -xf tranchelock-client-*.tgz --strip-components 1 -C ${packageDirectory}`,
  );
  const { dependencies } = JSON.parse(readFileSync(join(project, packageDirectory, "package.json"), "utf8")) as {
    dependencies: object;
  };
  expect(Object.keys(dependencies).filter((name) => !name.startsWith("@solana"))).toEqual([]);
  for (const name of [...Object.keys(dependencies), "@types/node", ".bin"]) linkRepositoryPath(`node_modules/${name}`);
  cpSync(join(REPOSITORY_ROOT, "examples/node-agent"), join(project, "examples/node-agent"), { recursive: true });
  cpSync(join(REPOSITORY_ROOT, "examples/word-stats/agent/right"), join(project, "work"), { recursive: true });
  cpSync(agent.file, join(project, "agent.json"));

  await runCommands(packWorkCommands + exampleCommands);
  expect(await fetchWalletBalance(agent.address)).toBe(parseUnits("101") - 10_000n);

  writeFileSync(join(project, "agent.mts"), code);
  await runCommands("npx tsc --strict --skipLibCheck --module nodenext --types node agent.mts; node agent.mjs");
  expect(await fetchWalletBalance(agent.address)).toBe(parseUnits("103") - 20_000n);
});
