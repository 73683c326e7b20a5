import type { Address } from "@solana/kit";

import { type Bytes, computeSha256, decodeUtf8 } from "../bytes.ts";
import { Failure } from "../failure.ts";
import type { Signer } from "../signer.ts";
import { sleep } from "../sleep.ts";
import { escapeText } from "../text.ts";
import { createAuthorizationHeader } from "./signing.ts";

/** The timeout of a signed request, including the upload and the long poll for a verdict. */
const SIGNED_TIMEOUT_MS = 600_000;
const UNSIGNED_TIMEOUT_MS = 30_000;
const RETRY_TIMEOUT_SECONDS = 45;
const MAX_JSON_BYTES = 2 ** 20;
/** The maximum size of a suite, brief or submission. */
export const MAX_ARCHIVE_BYTES = 512 * 2 ** 20;
/** Error codes that are retried because they occur while the oracle's RPC node lags behind the caller's. */
const RPC_LAG_ERROR_CODES: unknown[] = ["MilestoneNotDue", "NotFinal"];
/** A request signature's lifetime, which is less than the 300 s of clock skew that an oracle accepts. */
const SIGNATURE_LIFETIME_MS = 240_000;

export interface OracleRequest {
  method: "GET" | "PUT";
  /** The path starting at `/v1/`, including the query string. */
  path: string;
  body?: Bytes;
  getAuthorization?: () => Promise<string>;
}

/** Adds a cached `Authorization` header to `request`, so that retries prompt the wallet only after it expires. */
export function createSignedRequest(oracle: Address, signer: Signer, request: OracleRequest): OracleRequest {
  let [header, signedAt] = ["", 0];
  const getAuthorization = async () => {
    if (Date.now() - signedAt < SIGNATURE_LIFETIME_MS) return header;
    const now = Date.now();
    const { method, path, body = new Uint8Array() } = request;
    const fields = { oracle, method, path, bodyHash: await computeSha256(body), time: Math.floor(now / 1000) };
    header = await createAuthorizationHeader(signer, fields);
    signedAt = now;
    return header;
  };
  return { ...request, getAuthorization };
}

const createUnavailableError = (baseUrl: string, reason: string): Failure =>
  new Failure("OracleUnavailable", `Oracle ${new URL(baseUrl).host} ${reason}.`);

/** Reads the response body. Throws if it is truncated or exceeds `maxBytes`. */
async function readBody(baseUrl: string, { body }: Response, maxBytes: number): Promise<Bytes> {
  let length = 0;
  const byteCounter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, stream) {
      length += chunk.length;
      if (length > maxBytes) stream.error();
      else stream.enqueue(chunk);
    },
  });
  const bytes = await new Response(body?.pipeThrough(byteCounter)).arrayBuffer().catch(() => {
    throw createUnavailableError(
      baseUrl,
      length > maxBytes ? `returned a response larger than ${maxBytes / 2 ** 20} MiB` : "returned a truncated response",
    );
  });
  return new Uint8Array(bytes);
}

async function readJson(baseUrl: string, response: Response): Promise<object | null> {
  const text = decodeUtf8(await readBody(baseUrl, response, MAX_JSON_BYTES));
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === "object" ? value : null;
  } catch {
    return null;
  }
}

async function sendRequest(baseUrl: string, request: OracleRequest, waitedSeconds = 0): Promise<Response> {
  const { method, path, body, getAuthorization } = request;
  const headers = getAuthorization && { Authorization: await getAuthorization(), Prefer: "wait=25" };
  const signal = AbortSignal.timeout(getAuthorization ? SIGNED_TIMEOUT_MS : UNSIGNED_TIMEOUT_MS);
  // Following a redirect would send a private suite to an unauthenticated host.
  const response = await fetch(baseUrl + path, { method, body, headers, signal, redirect: "error" }).catch(() => {
    throw createUnavailableError(baseUrl, "is unreachable");
  });
  if (response.ok) return response;

  const responseBody = (await readJson(baseUrl, response)) as { error?: { code?: unknown; message?: unknown } } | null;
  const { code, message } = responseBody?.error ?? {};
  const delaySeconds = Number(
    response.headers.get("Retry-After") ?? (RPC_LAG_ERROR_CODES.includes(code) ? 1 : Infinity),
  );
  if (waitedSeconds + delaySeconds <= RETRY_TIMEOUT_SECONDS) {
    await sleep(delaySeconds * 1000);
    return sendRequest(baseUrl, request, waitedSeconds + Math.max(delaySeconds, 1));
  }
  if (typeof code !== "string" || typeof message !== "string") {
    throw createUnavailableError(baseUrl, `returned HTTP status ${response.status}`);
  }
  throw new Failure(code, `The oracle rejected the request: ${escapeText(message).slice(0, 500)}`);
}

export async function requestJson<T>(baseUrl: string, request: OracleRequest): Promise<T> {
  const responseBody = await readJson(baseUrl, await sendRequest(baseUrl, request));
  if (responseBody) return responseBody as T;
  throw createUnavailableError(baseUrl, "returned a response that is not a JSON object");
}

export async function requestBytes(baseUrl: string, request: OracleRequest): Promise<Bytes> {
  return readBody(baseUrl, await sendRequest(baseUrl, request), MAX_ARCHIVE_BYTES);
}
