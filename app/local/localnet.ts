// Starts a localnet and an oracle on loopback with temporary keys, for the demo and the tests.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import type { Address } from "@solana/kit";
import { Chain, createKeyFileSigner, Oracle, type Signer } from "@tranchelock/client";

import { type ProcessManager, REPOSITORY_ROOT } from "./processes.ts";

const EXAMPLE_DIRECTORY = join(REPOSITORY_ROOT, "examples/word-stats");
const SUITES = ["1-count", "2-top", "3-pairs"];

export interface TestKey extends Signer {
  file: string;
}

export class Localnet {
  readonly chain: Chain;
  readonly processes: ProcessManager;
  readonly url: string;
  readonly mint: Address;

  private constructor(processes: ProcessManager, url: string, mint: Address) {
    this.processes = processes;
    this.url = url;
    this.mint = mint;
    this.chain = new Chain(url);
  }

  static async start(processes: ProcessManager): Promise<Localnet> {
    const { rpc_url, mint } = await processes.startServer<{ rpc_url: string; mint: Address }>(
      "tranchelock-localnet",
      "--port",
      "0",
    );
    return new Localnet(processes, rpc_url, mint);
  }

  async createKey(): Promise<TestKey> {
    const file = join(this.processes.directory, `${crypto.randomUUID()}.json`);
    await this.processes.runCommand("tranchelock", "keygen", "--output", file);
    return { ...(await createKeyFileSigner(readFileSync(file, "utf8"))), file };
  }

  /** Creates a key with a balance of 100 SOL and 1000 test tokens. */
  async createFundedKey(): Promise<TestKey> {
    const key = await this.createKey();
    await this.processes.runCommand("tranchelock-localnet", "fund", key.address, "--url", this.url);
    return key;
  }

  /** Advances the cluster's clock by `duration`, such as `14d`. */
  async advanceClock(duration: string): Promise<void> {
    await this.processes.runCommand("tranchelock-localnet", "warp", duration, "--url", this.url);
  }

  async startOracle(rpcUrl = this.url): Promise<Oracle> {
    const { address, file } = await this.createKey();
    const stateArgs = ["--data", join(this.processes.directory, `oracle-${address}`), "--keypair", file];
    const networkArgs = ["--url", rpcUrl, "--listen", "127.0.0.1:0", "--open", "--fail-interval", "200ms"];
    const { url } = await this.processes.startServer<{ url: string }>(
      "tranchelock-oracle",
      "serve",
      ...stateArgs,
      ...networkArgs,
    );
    return Oracle.connect(new Chain(rpcUrl), url);
  }
}

/** Packs the suites of the word-stats example, and returns their paths. */
export function packSuites(processes: ProcessManager): Promise<string[]> {
  const packSuite = async (name: string) => {
    const file = join(processes.directory, `${name}.tar`);
    await processes.runCommand("tranchelock", "suite", "pack", join(EXAMPLE_DIRECTORY, name), "--output", file);
    return file;
  };
  return Promise.all(SUITES.map(packSuite));
}

/** Packs a sample submission and returns its path. `right` passes the first two suites; `wrong` passes none. */
export function packWork({ directory }: ProcessManager, variant: "right" | "wrong"): string {
  const file = join(directory, `${variant}.tar`);
  execFileSync("tar", ["-C", join(EXAMPLE_DIRECTORY, "agent", variant), "-cf", file, "main.py"]);
  return file;
}
