import {
  type Address,
  fixCodecSize,
  type FixedSizeCodec,
  getAddressCodec,
  getAddressEncoder,
  getArrayDecoder,
  getArrayEncoder,
  getBase58Encoder,
  getBytesCodec,
  getI64Codec,
  getStructCodec,
  getU16Decoder,
  getU16Encoder,
  getU64Codec,
  getU8Codec,
  type Instruction,
  isSignature,
  type ReadonlyUint8Array,
} from "@solana/kit";

import { getTokenAccountInputs } from "../asset.ts";
import { decodeBase64 } from "../bytes.ts";
import { createInputError } from "../failure.ts";
import { getReleaseTrancheInstruction } from "../generated/index.ts";
import { parseAddress } from "../text.ts";
import type { StoredTrancheVault } from "../vaults.ts";

export const ED25519_PROGRAM = "Ed25519SigVerify111111111111111111111111111" as Address;
const INSTRUCTIONS_SYSVAR = "Sysvar1nstructions1111111111111111111111111" as Address;
/** The instruction index that makes the Ed25519 precompile read from its own instruction data. */
const CURRENT_INSTRUCTION_INDEX = 0xffff;
const ED25519_HEADER_BYTES = 16;

/** The 153-byte message that the oracle signs. */
export interface Payload {
  vault: Address;
  milestoneIdx: number;
  agent: Address;
  submissionHash: ReadonlyUint8Array;
  milestoneSpecHash: ReadonlyUint8Array;
  amount: bigint;
  expiresAt: bigint;
  nonce: bigint;
}

/** A proof in the oracle's wire format: `payload` is base64; `signature` and `oracle` are base58. */
export interface Proof {
  payload: string;
  signature: string;
  oracle: string;
}

export function getPayloadCodec(): FixedSizeCodec<Payload> {
  const hash = fixCodecSize(getBytesCodec(), 32);
  return getStructCodec([
    ["vault", getAddressCodec()],
    ["milestoneIdx", getU8Codec()],
    ["agent", getAddressCodec()],
    ["submissionHash", hash],
    ["milestoneSpecHash", hash],
    ["amount", getU64Codec()],
    ["expiresAt", getI64Codec()],
    ["nonce", getU64Codec()],
  ]);
}

export function decodePayload(proof: Proof): Payload {
  const [codec, bytes] = [getPayloadCodec(), decodeBase64(proof.payload)];
  if (bytes.length !== codec.fixedSize)
    throw createInputError("payload", `proof.payload is ${bytes.length} bytes; expected ${codec.fixedSize} bytes.`);
  return codec.decode(bytes);
}

/** Returns the Ed25519 precompile instruction that verifies `proof.signature`. */
export function getEd25519Instruction(proof: Proof): Instruction {
  if (!isSignature(proof.signature))
    throw createInputError("signature", "Invalid proof.signature: expected 64 bytes in base58.");
  const key = getAddressEncoder().encode(parseAddress("oracle", proof.oracle));
  const [signature, message] = [getBase58Encoder().encode(proof.signature), decodeBase64(proof.payload)];
  const keyOffset = ED25519_HEADER_BYTES;
  const signatureOffset = keyOffset + key.length;
  const messageOffset = signatureOffset + signature.length;
  const fields = [
    1,
    signatureOffset,
    CURRENT_INSTRUCTION_INDEX,
    keyOffset,
    CURRENT_INSTRUCTION_INDEX,
    messageOffset,
    message.length,
    CURRENT_INSTRUCTION_INDEX,
  ];
  const header = getArrayEncoder(getU16Encoder(), { size: fields.length }).encode(fields);
  return { programAddress: ED25519_PROGRAM, data: Uint8Array.from([...header, ...key, ...signature, ...message]) };
}

/** Returns the payload in Ed25519 instruction `data`, or undefined unless it holds one self-contained proof. */
export function decodeSignedPayload(data: ReadonlyUint8Array): Payload | undefined {
  if (data.length < ED25519_HEADER_BYTES || data[0] !== 1) return undefined;
  const header = getArrayDecoder(getU16Decoder(), { size: ED25519_HEADER_BYTES / 2 }).decode(data);
  const [, , signatureIndex, , keyIndex, messageOffset = 0, messageSize, messageIndex] = header;
  const codec = getPayloadCodec();
  const isSelfContained = [signatureIndex, keyIndex, messageIndex].every(
    (index) => index === CURRENT_INSTRUCTION_INDEX,
  );
  const isPayload = messageSize === codec.fixedSize && messageOffset + messageSize <= data.length;
  return isSelfContained && isPayload ? codec.decode(data, messageOffset) : undefined;
}

/** Returns the Ed25519 instruction and `release_tranche`, which must be adjacent and in this order. */
export function getReleaseInstructions(
  { address, state, asset }: StoredTrancheVault,
  proof: Proof,
  programAddress?: Address,
): [Instruction, Instruction] {
  const { milestoneIdx, submissionHash, nonce } = decodePayload(proof);
  const accounts = { vault: address, destination: state.destination, instructions: INSTRUCTIONS_SYSVAR };
  const input = {
    ...accounts,
    ...getTokenAccountInputs(asset, state.custody.tokenAccount),
    milestoneIdx,
    submissionHash,
    nonce,
  };
  return [getEd25519Instruction(proof), getReleaseTrancheInstruction(input, { programAddress })];
}
