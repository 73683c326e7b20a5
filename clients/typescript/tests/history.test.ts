import { expect, test } from "@playwright/test";
import { Chain, findRelease, ZERO_ADDRESS } from "@tranchelock/client";

import { withMockServer } from "../../../app/local/mocks.ts";

const NONCE = 100;

/** Searches a mock history of failed transactions in slots `newestSlot` to 0. Returns the error and the page count. */
async function searchMockHistory(newestSlot: number) {
  const result = { error: undefined as unknown, pageCount: 0 };
  const handleRequest = (_: string, body: string) => {
    const { id, params } = JSON.parse(body) as { id: unknown; params: [string, { limit: number; before?: string }] };
    const { limit, before = newestSlot + 1 } = params[1];
    const slots = Array.from({ length: Math.min(limit, Number(before)) }, (_, index) => Number(before) - 1 - index);
    const page = slots.map((slot) => ({ signature: String(slot), slot, err: "AccountInUse" }));
    result.pageCount += 1;
    return Promise.resolve(Response.json({ jsonrpc: "2.0", id, result: page }));
  };
  await withMockServer(handleRequest, (url) =>
    findRelease(new Chain(url), ZERO_ADDRESS, BigInt(NONCE), 0).catch((error: unknown) => (result.error = error)),
  );
  return result;
}

test("findRelease stops paging at the vault's creation slot", async () => {
  expect(await searchMockHistory(NONCE + 1_950)).toMatchObject({ error: { code: "HistoryIncomplete" }, pageCount: 2 });
});

test("findRelease stops paging after 20,000 transactions", async () => {
  expect(await searchMockHistory(50_000)).toMatchObject({ error: { code: "HistoryIncomplete" }, pageCount: 20 });
});
