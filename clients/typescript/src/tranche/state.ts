import { sumAmounts } from "../amount.ts";
import type { Tranche, TrancheVault } from "../generated/index.ts";

export const MAX_TRANCHES = 16;

export type TrancheVaultStatus = "live" | "completed" | "expired" | "refunded";
export type TrancheStatus = "paid" | "current" | "waiting" | "expired" | "refunded";

export const getTranches = (vault: TrancheVault): Tranche[] => vault.tranches.slice(0, vault.trancheCount);
export const sumTranches = (tranches: readonly Tranche[]): bigint => sumAmounts(tranches.map(({ amount }) => amount));

/** Returns the amount that has been neither released nor clawed back. */
export function getLockedAmount(vault: TrancheVault): bigint {
  return vault.clawedBack ? 0n : sumTranches(getTranches(vault).slice(vault.releasedCount));
}

export function getTrancheVaultStatus(vault: TrancheVault, now: bigint): TrancheVaultStatus {
  if (vault.releasedCount >= vault.trancheCount) return "completed";
  if (vault.clawedBack) return "refunded";
  return now > vault.expiresAt ? "expired" : "live";
}

export function getTrancheStatus(vault: TrancheVault, index: number, now: bigint): TrancheStatus {
  const status = getTrancheVaultStatus(vault, now);
  if (index < vault.releasedCount) return "paid";
  if (status === "expired" || status === "refunded") return status;
  return index === vault.releasedCount ? "current" : "waiting";
}
