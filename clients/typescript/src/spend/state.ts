// Values derived from a spend vault's state, for display. The program enforces the limits, and every plan is simulated.
import type { Address } from "@solana/kit";

import { saturatingSubtract, sumAmounts } from "../amount.ts";
import { getAccountBalance } from "../asset.ts";
import { decodeUtf8 } from "../bytes.ts";
import type { Chain } from "../chain.ts";
import { splitIntoChunks } from "../collections.ts";
import { getSpendVaultSize, type Request, type SpendVault } from "../generated/index.ts";
import type { StoredSpendVault } from "../vaults.ts";

export const MAX_PAYEES = 32;
const BUCKET_SECONDS = { daily: 3_600n, weekly: 7n * 3_600n };
const ACCOUNTS_PER_REQUEST = 100;

export type SpendVaultStatus = "active" | "paused" | "expired";

/** The amount spent in a rolling window, and its cap. */
export interface Usage {
  cap: bigint;
  spent: bigint;
  remaining: bigint;
  /** The amount spent in each bucket of the window, oldest first. The last bucket contains the current time. */
  buckets: bigint[];
}

export const getAllowlist = (vault: SpendVault): Address[] => vault.allowlist.slice(0, vault.allowlistLen);

export function getSpendVaultStatus(vault: SpendVault, now: bigint): SpendVaultStatus {
  if (vault.paused) return "paused";
  return now > vault.limits.expiresAt ? "expired" : "active";
}

export function getUsage(vault: SpendVault, period: "daily" | "weekly", now: bigint): Usage {
  const { newest, buckets: storedBuckets } = vault[period];
  const elapsedBuckets = Number(saturatingSubtract(now / BUCKET_SECONDS[period], newest));
  const buckets = storedBuckets.map((_, age) => storedBuckets[age - elapsedBuckets] ?? 0n).reverse();
  const [cap, spent] = [vault.limits[`${period}Cap`], sumAmounts(buckets)];
  return { cap, spent, remaining: saturatingSubtract(cap, spent), buckets };
}

/** Returns the total that the caps and `balance` allow the agent to spend at `now`. */
export function getSpendableAmount(vault: SpendVault, balance: bigint, now: bigint): bigint {
  if (getSpendVaultStatus(vault, now) !== "active" || vault.allowlistLen === 0 || vault.limits.perPaymentCap === 0n)
    return 0n;
  const bounds = [getUsage(vault, "daily", now).remaining, getUsage(vault, "weekly", now).remaining];
  return bounds.reduce((minimum, bound) => (bound < minimum ? bound : minimum), balance);
}

/** Returns the payment requests that are unexpired at `now`, oldest first. */
export function getOpenRequests(vault: SpendVault, now: bigint): Request[] {
  const open = vault.requests.filter(({ amount, expiresAt }) => amount > 0n && now <= expiresAt);
  return open.sort((first, second) => Number(first.sequence - second.sequence));
}

/** Returns the request's memo, which is untrusted text from the agent. */
export const decodeRequestMemo = ({ memo, memoLen }: Request): string => decodeUtf8(memo.slice(0, Number(memoLen)));

/** Fetches each vault's balance, excluding rent. Sends one request, plus one per 100 token vaults. */
export async function fetchSpendBalances(chain: Chain, vaults: readonly StoredSpendVault[]): Promise<bigint[]> {
  if (vaults.length === 0) return [];
  const addresses = vaults.filter(({ asset }) => asset.token).map(({ state }) => state.custody.tokenAccount);
  const [rent, ...pages] = await Promise.all([
    chain.fetchRentExemptMinimum(getSpendVaultSize()),
    ...splitIntoChunks(addresses, ACCOUNTS_PER_REQUEST).map((page) => chain.fetchAccounts(page)),
  ]);
  const accounts = new Map(pages.flat().map((account) => [account?.address, account]));
  return vaults.map(({ asset, lamports, state }) =>
    asset.token
      ? getAccountBalance(asset, accounts.get(state.custody.tokenAccount))
      : saturatingSubtract(lamports, rent),
  );
}
