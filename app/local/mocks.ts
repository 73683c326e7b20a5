// Test utilities: Surfpool cheatcodes that write accounts directly, and mock HTTP servers for fault injection.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

import { type Address, getAddressDecoder, type ReadonlyUint8Array } from "@solana/kit";
import { encodeHex } from "@tranchelock/client";

import type { Localnet } from "./localnet.ts";

export const generateAddress = (): Address => getAddressDecoder().decode(crypto.getRandomValues(new Uint8Array(32)));

export const postJson = (url: string, body: string): Promise<Response> =>
  fetch(url, { method: "POST", headers: { "Content-Type": "application/json" }, body });

/** Calls the Surfpool cheatcode `surfnet_<method>`. */
export async function callCheatcode({ url }: Localnet, method: string, ...params: unknown[]): Promise<void> {
  const response = await postJson(url, JSON.stringify({ jsonrpc: "2.0", id: 1, method: `surfnet_${method}`, params }));
  const { error } = (await response.json()) as { error?: unknown };
  if (error) throw new Error(JSON.stringify(error));
}

export function setAccount(
  localnet: Localnet,
  address: Address,
  owner: Address,
  data: ReadonlyUint8Array,
): Promise<void> {
  return callCheatcode(localnet, "setAccount", address, { owner, data: encodeHex(data), lamports: 1_000_000_000 });
}

const CORS_HEADERS = { "Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*" };

/** Calls `runTest` with the URL of a loopback HTTP server that responds with `handleRequest`. */
export async function withMockServer(
  handleRequest: (path: string, body: string) => Promise<Response>,
  runTest: (url: string) => Promise<unknown>,
): Promise<void> {
  const server = createServer((request, response) => {
    void text(request)
      .then((body) => handleRequest(request.url ?? "", body))
      .then(async (mockResponse) =>
        response.writeHead(mockResponse.status, CORS_HEADERS).end(Buffer.from(await mockResponse.arrayBuffer())),
      )
      .catch(() => response.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  await runTest(`http://127.0.0.1:${(server.address() as AddressInfo).port}`).finally(() => server.close());
}

/**
 * Calls `runTest` with the URL of an RPC proxy. `handleRequest` returns a JSON-RPC result or a `Response` to override a
 * call, or undefined to forward it to the localnet.
 */
export function withRpcProxy(
  { url }: Localnet,
  handleRequest: (method: string, params: unknown[]) => unknown,
  runTest: (url: string) => Promise<unknown>,
): Promise<void> {
  return withMockServer(async (_, body) => {
    // A CORS preflight request has no body.
    if (!body) return new Response();
    const { id, method, params } = JSON.parse(body) as { id: unknown; method: string; params?: unknown[] | null };
    const result = await handleRequest(method, params ?? []);
    if (result === undefined) return postJson(url, body);
    return result instanceof Response ? result : Response.json({ jsonrpc: "2.0", id, result });
  }, runTest);
}
