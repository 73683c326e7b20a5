import type { Address } from "@solana/kit";
import { generateVaultId, type VaultKind } from "@tranchelock/client";
import { useLocation } from "wouter";

import { useStoredState } from "../state/stored.ts";
import { useVaultPath } from "./links.ts";

/**
 * The state of a vault creation form, persisted across reloads. It includes the vault id, so resubmitting after a lost
 * response derives the same address and cannot fund a second vault.
 */
export function useVaultDraft<T extends object>(kind: VaultKind, createEmptyDraft: () => T) {
  const [[, navigate], getVaultPath] = [useLocation(), useVaultPath()];
  const [draft, storeDraft] = useStoredState("sessionStorage", `new-${kind}`, createEmptyDraft);
  const [{ id }, storeId] = useStoredState("sessionStorage", `new-${kind}-id`, () => ({
    id: String(generateVaultId()),
  }));
  const clearDraft = () => {
    storeDraft();
    storeId();
  };
  return {
    draft,
    updateDraft: (change: Partial<T>) => storeDraft(change),
    clearDraft,
    persistVaultId: () => {
      storeId({ id });
      return BigInt(id);
    },
    openVault: ({ address }: { address: Address }) => {
      clearDraft();
      navigate(getVaultPath(address));
    },
  };
}
