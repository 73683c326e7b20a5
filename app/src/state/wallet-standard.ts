// Adapts a Wallet Standard account to the client's `Signer` interface.
import { address, getTransactionDecoder, getTransactionEncoder, signatureBytes } from "@solana/kit";
import type { SolanaSignMessageFeature, SolanaSignTransactionFeature } from "@solana/wallet-standard-features";
import { type Cluster, escapeText, Failure, type Signer } from "@tranchelock/client";
import type { WalletAccount, WalletWithFeatures } from "@wallet-standard/base";
import type {
  StandardConnectFeature,
  StandardDisconnectFeature,
  StandardEventsFeature,
} from "@wallet-standard/features";

import { CLUSTER_NAMES } from "./queries.ts";

export type SolanaWallet = WalletWithFeatures<
  StandardConnectFeature &
    StandardEventsFeature &
    SolanaSignTransactionFeature &
    Partial<SolanaSignMessageFeature & StandardDisconnectFeature>
>;

const CHAIN_IDS: Partial<Record<Cluster, `solana:${string}`>> = {
  "mainnet-beta": "solana:mainnet",
  devnet: "solana:devnet",
  testnet: "solana:testnet",
  localnet: "solana:localnet",
};
/** The EIP-1193 error code for a rejected request, which Solana wallets also use. */
const USER_REJECTED_CODE = 4001;

/** Serializes requests, because wallets drop a request that arrives while another prompt is open. */
let requestQueue: Promise<unknown> = Promise.resolve();

export function enqueueWalletRequest<T>(wallet: SolanaWallet, sendRequest: () => Promise<T>): Promise<T> {
  const response = requestQueue.then(sendRequest).catch((error: unknown) => {
    const { code, message = "" } = (error ?? {}) as { code?: unknown; message?: string };
    if (code === USER_REJECTED_CODE) {
      throw new Failure("Rejected", `The request was rejected in ${wallet.name}. Nothing was signed or sent.`);
    }
    throw new Failure("WalletFailed", `${wallet.name} returned an error: ${escapeText(message) || "no reason given"}`);
  });
  requestQueue = response.catch(() => undefined);
  return response;
}

export function getNetworkMismatch(
  wallet: SolanaWallet,
  account: WalletAccount,
  cluster: Cluster,
): Failure | undefined {
  const id = CHAIN_IDS[cluster];
  if (!id || account.chains.includes(id)) return undefined;
  const name = CLUSTER_NAMES[cluster];
  return new Failure(
    "WrongNetwork",
    `The RPC node is on ${name}, but the ${wallet.name} account is not. Switch the network of either one.`,
  );
}

export function createWalletSigner(
  wallet: SolanaWallet,
  account: WalletAccount,
  fetchCluster: () => Promise<Cluster>,
): Signer {
  const createNoSignatureError = () => new Failure("WalletFailed", `${wallet.name} returned no signature.`);
  return {
    address: address(account.address),
    async signTransaction(unsignedTransaction) {
      const currentCluster = await fetchCluster();
      const networkMismatch = getNetworkMismatch(wallet, account, currentCluster);
      if (networkMismatch) throw networkMismatch;
      const transaction = new Uint8Array(getTransactionEncoder().encode(unsignedTransaction));
      const feature = wallet.features["solana:signTransaction"];
      const [output] = await enqueueWalletRequest(wallet, () =>
        feature.signTransaction({ account, transaction, chain: CHAIN_IDS[currentCluster] }),
      );
      if (!output) throw createNoSignatureError();
      return getTransactionDecoder().decode(output.signedTransaction);
    },
    async signMessage(message) {
      const feature = wallet.features["solana:signMessage"];
      if (!feature)
        throw new Failure(
          "WalletFailed",
          `${wallet.name} does not support solana:signMessage, which oracle requests require.`,
        );
      const [output] = await enqueueWalletRequest(wallet, () => feature.signMessage({ account, message }));
      if (!output) throw createNoSignatureError();
      return signatureBytes(output.signature);
    },
  };
}
