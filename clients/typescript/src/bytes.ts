import {
  getBase16Decoder,
  getBase16Encoder,
  getBase64Decoder,
  getBase64Encoder,
  type ReadonlyUint8Array,
} from "@solana/kit";

export type Bytes = Uint8Array<ArrayBuffer>;

export const encodeHex = (bytes: ReadonlyUint8Array): string => getBase16Decoder().decode(bytes);
export const decodeHex = (text: string): Bytes => new Uint8Array(getBase16Encoder().encode(text));
export const encodeBase64 = (bytes: ReadonlyUint8Array): string => getBase64Decoder().decode(bytes);
export const decodeBase64 = (text: string): Bytes => new Uint8Array(getBase64Encoder().encode(text));
export const encodeUtf8 = (text: string): Bytes => new TextEncoder().encode(text);
/** Preserves NUL characters and a byte order mark, which Kit's UTF-8 decoder removes. */
export const decodeUtf8 = (bytes: ReadonlyUint8Array): string =>
  new TextDecoder("utf-8", { ignoreBOM: true }).decode(new Uint8Array(bytes));

/** Returns the SHA-256 digest of `bytes` in lowercase hexadecimal. */
export async function computeSha256(bytes: Bytes): Promise<string> {
  return encodeHex(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)));
}
