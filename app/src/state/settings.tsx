import { Chain, parseAddress, TRANCHE_LOCK_PROGRAM_ADDRESS } from "@tranchelock/client";
import { createContext, type ReactNode, useMemo } from "react";

import { useRequiredContext } from "./context.ts";
import { useStoredState } from "./stored.ts";

/** The site's `config.json`. */
export interface Config {
  rpcUrl: string;
  programId: string;
  oracles: string[];
}

interface Settings {
  config: Config;
  rpcUrl: string;
  chain: Chain;
  /** Throws if `url` is invalid. Set only by user input, never from a link. */
  setRpcUrl: (url: string) => void;
}

const CONFIG_VERSION = 1;
const SettingsContext = createContext<Settings | undefined>(undefined);

export async function loadConfig(): Promise<Config> {
  try {
    const file = (await (await fetch("config.json")).json()) as Partial<Config> & { version?: unknown };
    const { version, rpcUrl = "", programId = TRANCHE_LOCK_PROGRAM_ADDRESS, oracles = [], ...unknownKeys } = file;
    if (version !== CONFIG_VERSION) throw new Error(`version is ${String(version)}; expected ${CONFIG_VERSION}.`);
    if (Object.keys(unknownKeys).length > 0) throw new Error(`Unknown keys: ${Object.keys(unknownKeys).join(", ")}.`);
    if (!Array.isArray(oracles)) throw new Error(`oracles must be an array of URLs; its type is ${typeof oracles}.`);
    return { rpcUrl, programId: new Chain(rpcUrl, parseAddress("programId", programId)).programAddress, oracles };
  } catch (cause) {
    throw new Error(`Failed to load config.json: ${(cause as Error).message}`, { cause });
  }
}

export function SettingsProvider({ config, children }: { config: Config; children: ReactNode }) {
  const [{ rpcUrl }, updateSettings] = useStoredState("localStorage", "node", () => ({ rpcUrl: config.rpcUrl }));
  const chain = useMemo(() => new Chain(rpcUrl, parseAddress("programId", config.programId)), [rpcUrl, config]);
  const setRpcUrl = (url: string) => {
    new Chain(url);
    updateSettings(url.trim() === config.rpcUrl ? undefined : { rpcUrl: url.trim() });
  };
  return <SettingsContext value={{ config, rpcUrl, chain, setRpcUrl }}>{children}</SettingsContext>;
}

export const useSettings = (): Settings => useRequiredContext(SettingsContext);
export const useChain = (): Chain => useSettings().chain;
