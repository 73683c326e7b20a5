import { isAddress } from "@solana/kit";
import { Failure, type Signer } from "@tranchelock/client";
import { getWallets } from "@wallet-standard/app";
import type { Wallet } from "@wallet-standard/base";
import { createContext, type ReactNode, useCallback, useEffect, useState, useSyncExternalStore } from "react";

import { useRequiredContext } from "./context.ts";
import { useNetwork } from "./queries.ts";
import { useChain } from "./settings.tsx";
import { useStoredState } from "./stored.ts";
import { createWalletSigner, enqueueWalletRequest, getNetworkMismatch, type SolanaWallet } from "./wallet-standard.ts";

interface WalletState {
  wallets: SolanaWallet[];
  wallet?: SolanaWallet;
  signer?: Signer;
  /** Set while the wallet account does not support the RPC node's cluster. */
  networkMismatch?: Failure;
  connect: (wallet: SolanaWallet) => Promise<void>;
  disconnect: () => void;
  isWalletDialogOpen: boolean;
  setWalletDialogOpen: (isWalletDialogOpen: boolean) => void;
}

const WalletContext = createContext<WalletState | undefined>(undefined);
const registry = getWallets();

function subscribeToRegistry(listener: () => void): () => void {
  const unsubscribers = [registry.on("register", listener), registry.on("unregister", listener)];
  return () => unsubscribers.forEach((unsubscribe) => unsubscribe());
}

function isSolanaWallet(wallet: Wallet): wallet is Wallet & SolanaWallet {
  return ["standard:connect", "standard:events", "solana:signTransaction"].every((name) => name in wallet.features);
}

export function WalletProvider({ children }: { children: ReactNode }) {
  const [chain, cluster] = [useChain(), useNetwork().data?.cluster];
  const wallets: SolanaWallet[] = useSyncExternalStore(subscribeToRegistry, () => registry.get()).filter(
    isSolanaWallet,
  );
  const [{ name }, saveWalletName] = useStoredState("localStorage", "wallet", () => ({ name: "" }));
  const [isWalletDialogOpen, setWalletDialogOpen] = useState(false);
  const wallet = wallets.find((candidate) => candidate.name === name);

  const subscribeToWallet = useCallback(
    (listener: () => void) => wallet?.features["standard:events"].on("change", listener) ?? (() => undefined),
    [wallet],
  );
  const getCurrentAccount = () => wallet?.accounts.find(({ address }) => isAddress(address));
  // Some wallets return new account objects on every access, so the snapshot contains only the address and chains.
  useSyncExternalStore(subscribeToWallet, () =>
    JSON.stringify([getCurrentAccount()?.address, getCurrentAccount()?.chains]),
  );
  const account = getCurrentAccount();

  useEffect(() => {
    wallet?.features["standard:connect"].connect({ silent: true }).catch(() => undefined);
  }, [wallet]);

  const state: WalletState = {
    wallets,
    wallet: account && wallet,
    signer: wallet && account && createWalletSigner(wallet, account, async () => (await chain.fetchNetwork()).cluster),
    networkMismatch: wallet && account && cluster && getNetworkMismatch(wallet, account, cluster),
    async connect(selectedWallet) {
      const { accounts } = await enqueueWalletRequest(selectedWallet, () =>
        selectedWallet.features["standard:connect"].connect(),
      );
      if (accounts.length === 0) throw new Failure("WalletFailed", `${selectedWallet.name} returned no accounts.`);
      saveWalletName({ name: selectedWallet.name });
      setWalletDialogOpen(false);
    },
    disconnect() {
      wallet?.features["standard:disconnect"]?.disconnect().catch(() => undefined);
      saveWalletName();
      setWalletDialogOpen(false);
    },
    isWalletDialogOpen,
    setWalletDialogOpen,
  };
  return <WalletContext value={state}>{children}</WalletContext>;
}

export const useWallet = (): WalletState => useRequiredContext(WalletContext);

/** Returns a function that returns the signer, or throws if no wallet is connected or its cluster differs. */
export function useRequiredSigner(): () => Signer {
  const { signer, networkMismatch, setWalletDialogOpen } = useWallet();
  return () => {
    if (networkMismatch) throw networkMismatch;
    if (signer) return signer;
    setWalletDialogOpen(true);
    throw new Failure("NotConnected", "No wallet is connected. Connect a wallet and retry.");
  };
}
