import {
  type Address,
  type Base58EncodedBytes,
  containsBytes,
  type EncodedAccount,
  getAddressEncoder,
  getProgramDerivedAddress,
  getU64Decoder,
  getU64Encoder,
  parseBase64RpcAccount,
} from "@solana/kit";

import { type Asset, getCustodyAsset } from "./asset.ts";
import type { Chain, Cluster } from "./chain.ts";
import { Failure } from "./failure.ts";
import {
  getSpendVaultDecoder,
  getTrancheVaultDecoder,
  SPEND_VAULT_DISCRIMINATOR,
  type SpendVault,
  TRANCHE_VAULT_DISCRIMINATOR,
  type TrancheVault,
} from "./generated/index.ts";
import { ACCOUNT_VERSION, SPEND_VAULT_SEED, TRANCHE_VAULT_SEED } from "./generated/tables.ts";

export type VaultKind = "tranche" | "spend";

interface VaultAccount<Kind extends VaultKind, State> {
  kind: Kind;
  address: Address;
  state: State;
  asset: Asset;
  lamports: bigint;
  /** The cluster's Unix time when the account was fetched. */
  now: bigint;
}

export type StoredTrancheVault = VaultAccount<"tranche", TrancheVault>;
export type StoredSpendVault = VaultAccount<"spend", SpendVault>;
export type StoredVault = StoredTrancheVault | StoredSpendVault;

const VERSION_OFFSET = 8;
/** The byte offsets of the sponsor or owner and of the agent, which are the same in both account layouts. */
const PARTY_OFFSETS = { authority: 112n, agent: 144n };

export async function findVaultAddress(
  chain: Chain,
  kind: VaultKind,
  authority: Address,
  id: bigint,
): Promise<Address> {
  const prefix = kind === "tranche" ? TRANCHE_VAULT_SEED : SPEND_VAULT_SEED;
  const seeds = [prefix, getAddressEncoder().encode(authority), getU64Encoder().encode(id)];
  return (await getProgramDerivedAddress({ programAddress: chain.programAddress, seeds }))[0];
}

/** Returns a random 53-bit vault id, which JSON parsers that use doubles represent exactly. */
export function generateVaultId(): bigint {
  return getU64Decoder().decode(crypto.getRandomValues(new Uint8Array(8))) >> 11n;
}

/** Checks the account's owner before its discriminator, because any program can store a copy of a vault's data. */
export function getVaultKind(chain: Chain, { programAddress, data }: EncodedAccount): VaultKind | undefined {
  if (programAddress !== chain.programAddress) return undefined;
  if (containsBytes(data, TRANCHE_VAULT_DISCRIMINATOR, 0)) return "tranche";
  return containsBytes(data, SPEND_VAULT_DISCRIMINATOR, 0) ? "spend" : undefined;
}

function decodeVault(chain: Chain, account: EncodedAccount, cluster: Cluster, now: bigint): StoredVault | undefined {
  const [kind, { address, lamports, data }] = [getVaultKind(chain, account), account];
  if (!kind) return undefined;
  if (data[VERSION_OFFSET] !== ACCOUNT_VERSION) {
    throw new Failure(
      "UnknownVersion",
      `Vault ${address} has layout version ${String(data[VERSION_OFFSET])}; expected ${ACCOUNT_VERSION}. Upgrade the client.`,
    );
  }
  const vault =
    kind === "tranche"
      ? { kind, state: getTrancheVaultDecoder().decode(data) }
      : { kind, state: getSpendVaultDecoder().decode(data) };
  return { ...vault, address, lamports, now, asset: getCustodyAsset(vault.state.custody, cluster) };
}

/** Fetches the tranche or spend vault at `address`. Returns undefined if there is none. */
export async function fetchVault(chain: Chain, address: Address): Promise<StoredVault | undefined> {
  const [{ accounts, now }, { cluster }] = await Promise.all([chain.fetchSnapshot([address]), chain.fetchNetwork()]);
  return accounts[0] && decodeVault(chain, accounts[0], cluster, now);
}

export async function requireVault<Kind extends VaultKind>(
  chain: Chain,
  kind: Kind,
  address: Address,
): Promise<Extract<StoredVault, { kind: Kind }>> {
  const vault = await fetchVault(chain, address);
  if (vault?.kind === kind) return vault as Extract<StoredVault, { kind: Kind }>;
  const { cluster } = await chain.fetchNetwork();
  throw new Failure("VaultNotFound", `No ${kind} vault exists at ${address} on ${cluster}. It may have been closed.`);
}

/** Throws if `address` is in use, so that a retry after a lost response cannot fund a second vault. */
export async function checkVaultAddressUnused(chain: Chain, address: Address): Promise<void> {
  if (await fetchVault(chain, address)) {
    throw new Failure("VaultExists", `A vault with this id already exists at ${address}.`);
  }
}

/**
 * Lists the vaults whose sponsor, owner or agent is `wallet`, newest first. Sends three requests for any vault count.
 */
export async function listVaults(chain: Chain, wallet: Address): Promise<StoredVault[]> {
  const fetchVaultsByOffset = (offset: bigint) => {
    const memcmp = { offset, bytes: wallet as string as Base58EncodedBytes, encoding: "base58" } as const;
    return chain.rpc.getProgramAccounts(chain.programAddress, { encoding: "base64", filters: [{ memcmp }] }).send();
  };
  const [fundedVaults, agentVaults, now, { cluster }] = await Promise.all([
    fetchVaultsByOffset(PARTY_OFFSETS.authority),
    fetchVaultsByOffset(PARTY_OFFSETS.agent),
    chain.fetchUnixTime(),
    chain.fetchNetwork(),
  ]);
  const accounts = new Map([...fundedVaults, ...agentVaults].map(({ pubkey, account }) => [pubkey, account]));
  return [...accounts]
    .flatMap(([address, account]) => decodeVault(chain, parseBase64RpcAccount(address, account), cluster, now) ?? [])
    .sort((first, second) => Number(getCreationSlot(second) - getCreationSlot(first)));
}

export const getCreationSlot = (vault: StoredVault): bigint =>
  vault.kind === "tranche" ? vault.state.nonce : vault.state.createdSlot;
