import { gzipSync } from "node:zlib";

import { expect, type Response } from "@playwright/test";
import { getSpendVaultEncoder, getTrancheVaultEncoder, requireVault, splitIntoChunks } from "@tranchelock/client";

import { generateAddress, setAccount } from "../local/mocks.ts";
import { fundSpendVault, fundTrancheVault, parseUnits, payInvoice } from "../local/samples.ts";
import { test } from "./browser.ts";

test("a vault link renders on mobile without a wallet and escapes memos", async ({ app, page, localnet }) => {
  const [{ chain }, owner, agent, payee] = [
    localnet,
    await localnet.createFundedKey(),
    await localnet.createFundedKey(),
    generateAddress(),
  ];
  const vault = await fundSpendVault(chain, owner, agent.address, [payee]);
  const markup = `<img src=x onerror="document.title='owned'"><b>urgent</b>`;
  await payInvoice(chain, agent, vault, { payee, amount: parseUnits("2"), memo: `${markup}\u202e` });

  await page.setViewportSize({ width: 360, height: 740 });
  await app.openPath(`/vault/${vault}/localnet`);
  await expect(app.getCard("Policy")).toContainText(new RegExp(`Per payment3 SOL.*${payee}.*${agent.address}`));
  await expect(app.getCard("History").getByRole("listitem")).toContainText([
    "2 SOL requested",
    "20 SOL deposited",
    "Created",
  ]);
  await expect(page.locator("q")).toHaveText(`${markup}\\u{202e}`);
  await expect(page.locator("q *").or(app.getButton("Approve"))).toHaveCount(0);
  await app.expectAccessible();
  await page.locator("footer").scrollIntoViewIfNeeded();
  await expect(page.getByRole("button", { name: "Network: Localnet" })).toBeInViewport();

  await app.openPath(`/vault/${vault}/mainnet-beta`);
  await expect(page.getByText("This link is to a vault on Mainnet, and you are on Localnet")).toBeVisible();
  await expect(app.getCard("Policy")).toHaveCount(0);
});

test("the first load is under 250 KB compressed", async ({ app, page }) => {
  const responses: Response[] = [];
  page.on("response", (response) => response.url().startsWith(app.url) && responses.push(response));
  await app.openPath();
  await expect(page.getByRole("button", { name: "Network: Localnet" })).toBeVisible();
  const getResourceTypes = () => responses.map((response) => response.request().resourceType());
  await expect.poll(getResourceTypes).toEqual(expect.arrayContaining(["script", "stylesheet", "font"]));
  const sizes = await Promise.all(responses.map(async (response) => gzipSync(await response.body()).length));
  const bytes = sizes.reduce((total, size) => total + size);
  console.log(`first load: ${bytes} bytes gzipped, in ${sizes.length} responses`);
  expect(bytes).toBeLessThan(250_000);
  await app.expectAccessible();
});

test("listing 500 vaults sends at most 8 RPC requests", async ({ app, page, localnet, token }) => {
  const [{ chain }, holder] = [localnet, await localnet.createFundedKey()];
  const terms = {
    agent: generateAddress(),
    oracle: holder.address,
    days: 1n,
    milestones: [{ amount: parseUnits("1"), specHash: "ab".repeat(32) }],
  };
  const tranche = await requireVault(chain, "tranche", await fundTrancheVault(chain, holder, terms));
  const spend = await requireVault(chain, "spend", await fundSpendVault(chain, holder, generateAddress(), [], token));
  const copies = [
    ...Array.from({ length: 399 }, () => getTrancheVaultEncoder().encode(tranche.state)),
    ...Array.from({ length: 99 }, () => getSpendVaultEncoder().encode(spend.state)),
  ];
  for (const batch of splitIntoChunks(copies, 20)) {
    await Promise.all(batch.map((data) => setAccount(localnet, generateAddress(), chain.programAddress, data)));
  }

  // Disabling setInterval prevents polling from increasing the request count on a slow machine.
  const calls: string[] = [];
  page.on("request", (request) => {
    if (request.method() === "POST") calls.push((request.postDataJSON() as { method: string }).method);
  });
  await page.addInitScript("globalThis.setInterval = () => 0");
  await app.connectWallet(holder);
  await app.getButton("Show all 400").click();
  await app.getButton("Show all 100").click();
  await expect(page.locator(".vault-row")).toHaveCount(500);
  console.log(`500 vaults: ${calls.length} requests from the page's start (${calls.join(", ")})`);
  // Seven requests, plus a second getGenesisHash if the wallet connects before the first one returns.
  expect(calls.length).toBeLessThanOrEqual(8);
});
