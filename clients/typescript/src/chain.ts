import {
  type Address,
  address,
  createSolanaRpcFromTransport,
  type EncodedAccount,
  fetchEncodedAccounts,
  getI64Decoder,
  type Rpc,
  type SolanaRpcApi,
} from "@solana/kit";

import { isLoopback, maskRpcHost, parseEndpoint } from "./endpoint.ts";
import { Failure } from "./failure.ts";
import { TRANCHE_LOCK_PROGRAM_ADDRESS } from "./generated/index.ts";
import { sleep } from "./sleep.ts";
import { createRpcTransport } from "./transport.ts";

/** An unrecognised genesis hash is `localnet` if the RPC URL is a loopback address, and `custom` otherwise. */
export type Cluster = "mainnet-beta" | "devnet" | "testnet" | "localnet" | "custom";

export interface Network {
  cluster: Cluster;
  genesisHash: string;
}

const PUBLIC_CLUSTERS: Partial<Record<string, Cluster>> = {
  "5eykt4UsFv8P8NJdTREpY1vzqKqZKvdpKuc147dw2N9d": "mainnet-beta",
  EtWTRABZaYq6iMfeYKouRu166VU2xqa1wcaWoxPkrZBG: "devnet",
  "4uhcVJyU9pJkvQyS88uRDiswHXSCkY3zQawwpjk2NsNY": "testnet",
};
const CLOCK_SYSVAR = "SysvarC1ock11111111111111111111111111111111" as Address;
const UNIX_TIME_OFFSET = 32;
const SLOT_TIMEOUT_MS = 120_000;

export function identifyCluster(genesisHash: string, isLoopbackUrl: boolean): Cluster {
  return PUBLIC_CLUSTERS[genesisHash] ?? (isLoopbackUrl ? "localnet" : "custom");
}

/** An RPC client and the program's address on its cluster. The constructor sends no request. */
export class Chain {
  readonly rpc: Rpc<SolanaRpcApi>;
  /** The RPC host and port with subdomains masked. Safe to display. */
  readonly host: string;
  readonly #isLoopback: boolean;
  #network?: Network;
  readonly programAddress: Address;

  constructor(url: string, programAddress: Address = address(TRANCHE_LOCK_PROGRAM_ADDRESS)) {
    this.programAddress = programAddress;
    const endpoint = parseEndpoint("rpcUrl", url);
    this.rpc = createSolanaRpcFromTransport(createRpcTransport(endpoint));
    this.host = maskRpcHost(endpoint);
    this.#isLoopback = isLoopback(endpoint);
  }

  /** Identifies the cluster by its genesis hash, not by the URL. The result is cached. */
  async fetchNetwork(): Promise<Network> {
    if (!this.#network) {
      const genesisHash = await this.rpc.getGenesisHash().send();
      this.#network = { cluster: identifyCluster(genesisHash, this.#isLoopback), genesisHash };
    }
    return this.#network;
  }

  /** Fetches up to 99 accounts and the cluster's Unix time, all at the same slot. */
  async fetchSnapshot(
    addresses: readonly Address[],
  ): Promise<{ accounts: (EncodedAccount | undefined)[]; now: bigint }> {
    const [clock, ...accounts] = await this.fetchAccounts([CLOCK_SYSVAR, ...addresses]);
    if (!clock) throw new Failure("NodeUnavailable", `RPC node ${this.host} returned no Clock sysvar account.`);
    return { accounts, now: getI64Decoder().decode(clock.data, UNIX_TIME_OFFSET) };
  }

  async fetchAccounts(addresses: readonly Address[]): Promise<(EncodedAccount | undefined)[]> {
    if (addresses.length === 0) return [];
    const accounts = await fetchEncodedAccounts(this.rpc, [...addresses]);
    return accounts.map((account) => (account.exists ? account : undefined));
  }

  /** Fetches the Clock sysvar's Unix time, which the program uses for expiry checks. */
  async fetchUnixTime(): Promise<bigint> {
    return (await this.fetchSnapshot([])).now;
  }

  /** Polls until the current slot increases. */
  async waitForNextSlot(): Promise<void> {
    const slot = await this.rpc.getSlot().send();
    const deadline = Date.now() + SLOT_TIMEOUT_MS;
    while ((await this.rpc.getSlot().send()) <= slot) {
      if (Date.now() > deadline)
        throw new Failure(
          "NodeUnavailable",
          `RPC node ${this.host} did not advance past slot ${slot} within ${SLOT_TIMEOUT_MS / 1000} s.`,
        );
      await sleep(100);
    }
  }

  fetchRentExemptMinimum(dataLength: number): Promise<bigint> {
    return this.rpc.getMinimumBalanceForRentExemption(BigInt(dataLength)).send();
  }
}
