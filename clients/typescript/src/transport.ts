import {
  createDefaultRpcTransport,
  isSolanaError,
  type RpcTransport,
  SOLANA_ERROR__RPC__TRANSPORT_HTTP_ERROR,
} from "@solana/kit";

import { maskRpcHost, redactRpcMessage } from "./endpoint.ts";
import { Failure } from "./failure.ts";
import { sleep } from "./sleep.ts";

const REQUEST_TIMEOUT_MS = 30_000;
const RATE_LIMIT_BACKOFF_MS = [500, 1_000, 2_000, 4_000];

/** Creates a transport that retries on HTTP 429, and throws `NodeUnavailable` errors that omit any API key in `url`. */
export function createRpcTransport(url: URL): RpcTransport {
  const sendRequest = createDefaultRpcTransport({ url: url.href });
  const createUnavailableError = (reason: string) =>
    new Failure("NodeUnavailable", `RPC node ${maskRpcHost(url)} ${reason}. Retry, or use another RPC node.`);

  async function sendRequestWithBackoff<T>(payload: unknown, [delayMs, ...laterDelaysMs]: number[]): Promise<T> {
    try {
      return await sendRequest<T>({ payload, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
    } catch (error) {
      if (!isSolanaError(error, SOLANA_ERROR__RPC__TRANSPORT_HTTP_ERROR))
        throw createUnavailableError("is unreachable");
      const status = error.context.statusCode;
      if (status !== 429 || delayMs === undefined) throw createUnavailableError(`returned HTTP status ${status}`);
      await sleep(delayMs);
      return sendRequestWithBackoff(payload, laterDelaysMs);
    }
  }

  return async <T>({ payload }: { payload: unknown }) => {
    const response = await sendRequestWithBackoff<{ result?: unknown; error?: { message?: unknown } } | null>(
      payload,
      RATE_LIMIT_BACKOFF_MS,
    );
    if (response?.error) {
      throw createUnavailableError(`returned an error (${redactRpcMessage(url, String(response.error.message))})`);
    }
    if (response?.result === undefined) throw createUnavailableError("returned an invalid JSON-RPC response");
    return response as T;
  };
}
