// An in-page Wallet Standard test wallet that signs without prompting. It is not included in the production build.
import {
  type Address,
  createKeyPairFromBytes,
  getTransactionDecoder,
  getTransactionEncoder,
  partiallySignTransaction,
  signBytes,
} from "@solana/kit";
import type { IdentifierString } from "@wallet-standard/base";
import { registerWallet } from "@wallet-standard/wallet";

import type { SolanaWallet } from "../src/state/wallet-standard.ts";

export interface TestWalletKey {
  address: Address;
  /** The 64 bytes of a Solana CLI key file. */
  secret: number[];
}

/** The wallet state that a test can inspect and modify. */
export interface WalletControls {
  rejectsRequests: boolean;
  signRequestCount: number;
  switchChain: (chain: IdentifierString) => void;
}

const LOCALNET = "solana:localnet";
const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 8 8"><circle cx="4" cy="4" r="4" fill="#1f56b5"/></svg>`;

export function installWallet({ address, secret }: TestWalletKey): WalletControls {
  const keyPair = createKeyPairFromBytes(Uint8Array.from(secret));
  const features = ["solana:signTransaction", "solana:signMessage"] as const;
  const account = {
    address,
    publicKey: Uint8Array.from(secret.slice(32)),
    features,
    chains: [LOCALNET] as IdentifierString[],
  };
  const listeners = new Set<(change: object) => void>();
  const controls: WalletControls = {
    rejectsRequests: false,
    signRequestCount: 0,
    switchChain(chain) {
      account.chains = [chain];
      listeners.forEach((listener) => listener({ accounts: [account] }));
    },
  };
  const getApprovedKeyPair = async () => {
    if (controls.rejectsRequests) throw Object.assign(new Error("User rejected the request."), { code: 4001 });
    return keyPair;
  };

  const wallet: SolanaWallet = {
    version: "1.0.0",
    name: "Test wallet",
    icon: `data:image/svg+xml;base64,${btoa(ICON)}`,
    chains: [LOCALNET],
    accounts: [account],
    features: {
      "standard:connect": { version: "1.0.0", connect: () => Promise.resolve({ accounts: [account] }) },
      "standard:events": {
        version: "1.0.0",
        on(_, listener) {
          listeners.add(listener);
          return () => listeners.delete(listener);
        },
      },
      "solana:signTransaction": {
        version: "1.0.0",
        supportedTransactionVersions: ["legacy", 0],
        signTransaction: (...inputs) =>
          Promise.all(
            inputs.map(async ({ transaction, chain }) => {
              controls.signRequestCount += 1;
              if (chain !== account.chains[0])
                throw new Error(
                  `The test wallet supports only ${String(account.chains[0])}; received ${String(chain)}.`,
                );
              const signed = await partiallySignTransaction(
                [await getApprovedKeyPair()],
                getTransactionDecoder().decode(transaction),
              );
              return { signedTransaction: new Uint8Array(getTransactionEncoder().encode(signed)) };
            }),
          ),
      },
      "solana:signMessage": {
        version: "1.1.0",
        signMessage: (...inputs) =>
          Promise.all(
            inputs.map(async ({ message }) => ({
              signedMessage: message,
              signature: await signBytes((await getApprovedKeyPair()).privateKey, message),
            })),
          ),
      },
    },
  };
  registerWallet(wallet);
  return controls;
}
