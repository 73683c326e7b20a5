import type { Address } from "@solana/kit";
import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { Oracle } from "@tranchelock/client";

import { useSettings } from "./settings.tsx";
import { useStoredState } from "./stored.ts";

/** Caches the last URL of each oracle address. The oracle is still authenticated on every connection. */
export function useOracleUrls(): [Partial<Record<Address, string>>, (oracle: Oracle) => void] {
  const [urls, updateUrls] = useStoredState<Partial<Record<Address, string>>>("localStorage", "oracles", () => ({}));
  return [urls, (oracle) => updateUrls({ [oracle.address]: oracle.url })];
}

/** Connects to the first of `urls` that authenticates, as `expected` if set. The data is null if `urls` is empty. */
export function useOracle(urls: string[], expected?: Address): UseQueryResult<Oracle | null> {
  const { chain, rpcUrl } = useSettings();
  const connectOracle = async () => {
    if (urls.length === 0) return null;
    return Promise.any(urls.map((url) => Oracle.connect(chain, url, expected))).catch((error: unknown) => {
      throw (error as AggregateError).errors[0];
    });
  };
  return useQuery({ queryKey: ["oracle", rpcUrl, urls, expected], queryFn: connectOracle, staleTime: 60_000 });
}
