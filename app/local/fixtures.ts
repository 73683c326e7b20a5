// Playwright fixtures. All tests share one localnet and one oracle; each test generates its own keys.
import { test as base } from "@playwright/test";
import type { Address } from "@solana/kit";
import { type Asset, fetchAsset, fetchBalance, type Oracle, SOL } from "@tranchelock/client";

import { Localnet, packSuites } from "./localnet.ts";
import { ProcessManager } from "./processes.ts";

interface WorkerFixtures {
  localnet: Localnet;
  oracle: Oracle;
  /** The paths of the three packed suite archives. */
  suites: [string, string, string];
  /** The localnet's test token. */
  token: Asset;
  fetchWalletBalance: (wallet: Address, asset?: Asset) => Promise<bigint>;
}

const WORKER_SCOPE = { scope: "worker" } as const;

export const test = base.extend<object, WorkerFixtures>({
  localnet: [
    // eslint-disable-next-line no-empty-pattern -- Playwright infers a fixture's dependencies from this pattern.
    async ({}, use) => {
      const processes = new ProcessManager();
      await Localnet.start(processes)
        .then(use)
        .finally(() => processes.stopAll());
    },
    WORKER_SCOPE,
  ],
  oracle: [async ({ localnet }, use) => use(await localnet.startOracle()), WORKER_SCOPE],
  suites: [
    async ({ localnet }, use) => use((await packSuites(localnet.processes)) as WorkerFixtures["suites"]),
    WORKER_SCOPE,
  ],
  token: [async ({ localnet }, use) => use(await fetchAsset(localnet.chain, localnet.mint)), WORKER_SCOPE],
  fetchWalletBalance: [
    ({ localnet }, use) => use((wallet, asset = SOL) => fetchBalance(localnet.chain, asset, wallet)),
    WORKER_SCOPE,
  ],
});
