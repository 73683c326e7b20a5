import { expect, type Route } from "@playwright/test";
import { listVaults } from "@tranchelock/client";

import { generateAddress } from "../local/mocks.ts";
import { type AppPage, test } from "./browser.ts";

const LIMITS = { "Per payment": "1", "Ask me above": "1", "In any 24 hours": "2", "In any 7 days": "5" };

async function fillSpendForm(app: AppPage): Promise<Record<string, string>> {
  const fields = { Deposit: "10", Agent: generateAddress(), ...LIMITS, "Allowed payees": generateAddress() };
  await app.fillFields(fields);
  await app.getButton("30 days").click();
  return fields;
}

test("the form displays each error and preserves its input", async ({ app, page, localnet, fetchWalletBalance }) => {
  const owner = await localnet.createFundedKey();
  await app.connectWallet(owner, "/new/spend");
  const fields = await fillSpendForm(app);
  const expectReviewError = async (message: string | RegExp) => {
    await app.getButton("Review").click();
    await expect(page.locator("form").getByRole("alert")).toContainText(message);
  };

  await app.fillFields({ Deposit: "1,000" });
  await expectReviewError("a comma is ambiguous");
  await expect(page.getByLabel("Deposit")).toBeFocused();
  await app.expectAccessible();
  await app.fillFields({ Deposit: "500" });
  await expectReviewError(/the wallet has 100 SOL and requires 500\.0\d+ SOL, including rent and fees/);
  await app.fillFields({ Deposit: "10" });

  await page.evaluate(() => installed.switchChain("solana:mainnet"));
  await expectReviewError("The RPC node is on Localnet, but the Test wallet account is not");
  await page.evaluate(() => installed.switchChain("solana:localnet"));

  await page.route(localnet.url, (route) => route.abort());
  await expectReviewError(`RPC node ${localnet.chain.host} is unreachable`);
  await page.reload();
  await expect(page.getByRole("button", { name: "Network: No node" })).toBeVisible();
  await page.unrouteAll();

  await page.evaluate(() => (installed.rejectsRequests = true));
  await app.getButton("Review").click();
  await app.getButton("Sign in wallet").click();
  await expect(app.dialog.getByRole("alert")).toHaveText(
    "The request was rejected in Test wallet. Nothing was signed or sent.",
  );
  await app.getButton("Close").click();

  for (const [label, value] of Object.entries(fields))
    await expect(page.getByLabel(label, { exact: true })).toHaveValue(value);
  expect(await fetchWalletBalance(owner.address)).toBe(100_000_000_000n);
});

test("a lost RPC response causes no second signature or vault", async ({ app, page, localnet }) => {
  const owner = await localnet.createFundedKey();
  const countVaults = async () => (await listVaults(localnet.chain, owner.address)).length;
  await page.clock.install();
  await app.connectWallet(owner, "/new/spend");
  await fillSpendForm(app);
  await page.route(localnet.url, (route) =>
    route.request().postData()?.includes("getSignatureStatuses") ? route.abort() : route.continue(),
  );
  await app.getButton("Review").click();
  await app.getButton("Sign in wallet").click();
  await expect.poll(countVaults).toBe(1);

  await page.clock.fastForward("01:00");
  await expect(app.dialog.getByRole("alert")).toContainText("Outcome unknown");
  const resendRequest = page.waitForRequest((request) => request.postData()?.includes("sendTransaction") ?? false);
  await app.getButton("Check again").click();
  await resendRequest;
  expect(await app.getSignRequestCount()).toBe(1);

  await page.reload();
  await app.getButton("Review").click();
  await expect(page.getByRole("alert")).toContainText("already exists");
  expect(await countVaults()).toBe(1);
});

test("a file that is not a packed suite is not uploaded", async ({ app, page, localnet }) => {
  const [sponsor, methods] = [await localnet.createFundedKey(), new Set<string>()];
  page.on("request", (request) => methods.add(request.method()));
  await app.connectWallet(sponsor, "/new/tranche");
  await expect(page.getByText("Authenticated as oracle")).toBeVisible();
  await page.getByLabel("Suite of milestone 0").setInputFiles(sponsor.file);
  await expect(page.getByRole("alert")).toContainText("is not a packed suite");
  expect(methods).not.toContain("PUT");
});

test("changing the RPC node discards a pending plan", async ({ app, page, localnet }) => {
  await app.connectWallet(await localnet.createFundedKey(), "/new/spend");
  await fillSpendForm(app);
  const interceptedRoute = new Promise<Route>((resolve) => {
    void page.route(localnet.url, (route) =>
      route.request().postData()?.includes("simulateTransaction") ? resolve(route) : route.continue(),
    );
  });
  await app.getButton("Review").click();
  const simulation = await interceptedRoute;
  await app.getButton("Network: Localnet").click();
  await app.fillFields({ "Node URL": `${localnet.url}/?another` });
  await app.getButton("Use this node").click();
  await simulation.continue();

  await app.fillFields({ Deposit: "7" });
  await app.getButton("Review").click();
  await expect(app.dialog).toContainText("Deposit 7 SOL");
});
