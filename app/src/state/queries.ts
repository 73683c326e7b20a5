import type { Address, Signature } from "@solana/kit";
import { useInfiniteQuery, useQuery, type UseQueryResult } from "@tanstack/react-query";
import { type Chain, type Cluster, fetchHistory } from "@tranchelock/client";

import { useSettings } from "./settings.tsx";

/** The prefix of all query keys that are invalidated after a transaction. */
export const CHAIN_QUERY_KEY = "chain";
export const POLL_INTERVAL_MS = 5_000;

export const CLUSTER_NAMES: Record<Cluster, string> = {
  "mainnet-beta": "Mainnet",
  devnet: "Devnet",
  testnet: "Testnet",
  localnet: "Localnet",
  custom: "Unknown network",
};

/** Polls `fetchData`. The query key includes the RPC URL, so results from different RPC nodes are never mixed. */
export function useChainQuery<T>(
  key: readonly unknown[],
  fetchData: (chain: Chain) => Promise<T>,
  { intervalMs = 6 * POLL_INTERVAL_MS, enabled = true, refetchOnMount = true } = {},
): UseQueryResult<T> {
  const { chain, rpcUrl } = useSettings();
  const getRefetchInterval = ({ state }: { state: { status: string } }) =>
    state.status === "error" ? POLL_INTERVAL_MS : intervalMs;
  const options = { refetchInterval: getRefetchInterval, enabled, refetchOnMount, retryOnMount: refetchOnMount };
  return useQuery({ queryKey: [CHAIN_QUERY_KEY, rpcUrl, ...key], queryFn: () => fetchData(chain), ...options });
}

/** Queries the cluster and its Unix time. Fails while the RPC node is unreachable. */
export function useNetwork(): UseQueryResult<{ cluster: Cluster; now: bigint }> {
  const fetchData = async (chain: Chain) => {
    const [{ cluster }, now] = await Promise.all([chain.fetchNetwork(), chain.fetchUnixTime()]);
    return { cluster, now };
  };
  // The header polls this query, so other components do not refetch it on mount.
  return useChainQuery(["network"], fetchData, { intervalMs: 3 * POLL_INTERVAL_MS, refetchOnMount: false });
}

export function useHistory(address: Address) {
  const { chain, rpcUrl } = useSettings();
  const query = useInfiniteQuery({
    queryKey: [CHAIN_QUERY_KEY, rpcUrl, "history", address],
    queryFn: ({ pageParam }) => fetchHistory(chain, address, pageParam),
    initialPageParam: undefined as Signature | undefined,
    getNextPageParam: ({ next }) => next,
    refetchInterval: POLL_INTERVAL_MS,
  });
  return { query, entries: query.data?.pages.flatMap(({ entries }) => entries) ?? [] };
}
