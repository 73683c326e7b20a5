// The text messages that callers and oracles sign. docs/oracle-api.md specifies them.
import { type Address, getBase58Decoder } from "@solana/kit";

import { encodeUtf8 } from "../bytes.ts";
import type { Signer } from "../signer.ts";

/** The parts of an HTTP request that its signature covers. */
export interface RequestFields {
  oracle: Address;
  method: string;
  /** The path starting at `/v1/`, including the query string. */
  path: string;
  /** The body's SHA-256, in hexadecimal. */
  bodyHash: string;
  /** The request's Unix timestamp, in seconds. */
  time: number;
}

export type StatementTitle = "oracle identity" | "suite report";

export function formatRequestMessage({ oracle, method, path, bodyHash, time }: RequestFields): string {
  return [
    "TrancheLock oracle request v1",
    `Oracle: ${oracle}`,
    `Request: ${method} ${path}`,
    `Body SHA-256: ${bodyHash}`,
    `Time: ${time}`,
  ].join("\n");
}

/** Signs `fields`, and returns the value of the `Authorization` header. */
export async function createAuthorizationHeader(signer: Signer, fields: RequestFields): Promise<string> {
  const signature = getBase58Decoder().decode(await signer.signMessage(encodeUtf8(formatRequestMessage(fields))));
  return `TrancheLock ${signer.address}.${fields.time}.${fields.bodyHash}.${signature}`;
}

/** Returns the message that an oracle signs for the JSON text `statement`. `title` is the domain separator. */
export function formatStatementMessage(title: StatementTitle, statement: string): string {
  return `TrancheLock ${title} v1\n${statement}`;
}
