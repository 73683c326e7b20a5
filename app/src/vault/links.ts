import type { Address } from "@solana/kit";

import { useNetwork } from "../state/queries.ts";

/**
 * Returns a function that builds a vault's route. The route includes the cluster, to detect a mismatch, but no RPC URL.
 */
export function useVaultPath(): (address: Address) => string {
  const cluster = useNetwork().data?.cluster;
  return (address) => (cluster ? `/vault/${address}/${cluster}` : `/vault/${address}`);
}
