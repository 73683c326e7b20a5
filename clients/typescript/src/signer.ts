import {
  type Address,
  createKeyPairFromBytes,
  getAddressFromPublicKey,
  partiallySignTransaction,
  type SignatureBytes,
  signBytes,
  type Transaction,
} from "@solana/kit";

import type { Bytes } from "./bytes.ts";
import { createInputError } from "./failure.ts";

/** The signing interface that browser wallets and local key pairs implement. */
export interface Signer {
  address: Address;
  /** A wallet may add instructions before signing. */
  signTransaction(transaction: Transaction): Promise<Transaction>;
  signMessage(message: Bytes): Promise<SignatureBytes>;
}

export async function createKeyPairSigner(keyPair: CryptoKeyPair): Promise<Signer> {
  return {
    address: await getAddressFromPublicKey(keyPair.publicKey),
    signTransaction: (transaction) => partiallySignTransaction([keyPair], transaction),
    signMessage: (message) => signBytes(keyPair.privateKey, message),
  };
}

/** Parses `text`, a key file in the Solana CLI's format. The error message never includes `text`. */
export async function createKeyFileSigner(text: string): Promise<Signer> {
  try {
    return await createKeyPairSigner(
      await createKeyPairFromBytes(Uint8Array.from(JSON.parse(text.trim()) as number[])),
    );
  } catch {
    throw createInputError("keypair", "Invalid key file: expected a JSON array of 64 bytes.");
  }
}
