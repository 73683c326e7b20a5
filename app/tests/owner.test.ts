import { expect } from "@playwright/test";
import { fetchVault } from "@tranchelock/client";

import { buildDeskTransfer } from "../local/desk.ts";
import { generateAddress } from "../local/mocks.ts";
import { parseUnits, payInvoice } from "../local/samples.ts";
import { test } from "./browser.ts";

test("an owner sets a policy, approves and rejects requests, pauses and withdraws", async ({
  app,
  page,
  localnet,
  token,
  fetchWalletBalance,
}) => {
  const [{ chain }, owner, agent] = [localnet, await localnet.createFundedKey(), await localnet.createKey()];
  const [firstPayee, secondPayee] = [generateAddress(), generateAddress()];
  const parseTokens = (text: string) => parseUnits(text, token);
  const sendAgentPayment = (payee: typeof firstPayee, amount: string) =>
    payInvoice(chain, agent, app.getVaultAddress(), { payee, amount: parseTokens(amount) });

  await test.step("create", async () => {
    await app.connectWallet(owner, "/new/spend");
    await page.getByLabel("Other token").check();
    await app.fillFields({
      "Token mint": localnet.mint,
      Deposit: "100",
      "For the agent's fees": "0.05",
      Agent: agent.address,
    });
    await app.fillFields({ "Per payment": "20", "Ask me above": "5", "In any 24 hours": "30", "In any 7 days": "60" });
    await app.fillFields({ "Allowed payees": `${firstPayee}\r\n` });
    await app.getButton("30 days").click();
    await app.getButton("Review").click();
    await app.signReview(
      "Deposit 100 tokens",
      "The mint is unrecognised",
      `May pay${firstPayee}`,
      "In any 24 hours30 tokens",
    );
    expect([await fetchWalletBalance(app.getVaultAddress(), token), await fetchWalletBalance(agent.address)]).toEqual([
      parseTokens("100"),
      parseUnits("0.05"),
    ]);
  });
  const vault = app.getVaultAddress();

  await test.step("change the policy", async () => {
    await sendAgentPayment(firstPayee, "4");
    await expect(sendAgentPayment(secondPayee, "1")).rejects.toMatchObject({ code: "PayeeNotAllowed" });
    await app.getButton("Edit").click();
    await app.fillFields({ "Allowed payees": secondPayee, "In any 24 hours": "25" });
    await app.getButton("Review").click();
    await expect(app.dialog.getByRole("term")).toHaveText([
      "Vault",
      "In any 24 hours",
      "Remove payee",
      "Add payee",
      "Network fee",
    ]);
    await app.signReview("25 tokens, instead of 30 tokens", firstPayee, secondPayee);
    await expect(sendAgentPayment(firstPayee, "1")).rejects.toMatchObject({ code: "PayeeNotAllowed" });
  });

  await test.step("approve one request and reject another", async () => {
    await sendAgentPayment(secondPayee, "12");
    await sendAgentPayment(secondPayee, "7");
    const requests = app.getCard("Waiting for you").getByRole("listitem");
    await expect(requests).toContainText([new RegExp(`12 tokens.*${secondPayee}`), "7 tokens"]);
    await app.expectAccessible();
    await app.getButton("Approve", requests.first()).click();
    await app.signReview("Pay 12 tokens", secondPayee, "You also pay 0.00");
    await expect(requests).toHaveCount(1);
    await app.getButton("Reject").click();
    await app.signReview("Reject the payment of 7 tokens");
    await expect(requests).toHaveCount(0);
    expect([await fetchWalletBalance(secondPayee, token), await fetchWalletBalance(vault, token)]).toEqual([
      parseTokens("12"),
      parseTokens("84"),
    ]);
    await expect(page.getByRole("img", { name: "Last 24 hours: 16 tokens spent of a cap of 25 tokens" })).toBeVisible();
  });

  await test.step("pause with one click, and resume", async () => {
    await app.getButton("Pause").click();
    await expect(app.dialog).toContainText(/Stop every payment.*Confirmed on Localnet/);
    await expect(sendAgentPayment(secondPayee, "1")).rejects.toMatchObject({ code: "VaultPaused" });
    await app.getButton("Done").click();
    await app.getButton("Resume").click();
    await app.signReview();
    await sendAgentPayment(secondPayee, "1");
  });

  await test.step("deposit, withdraw and close", async () => {
    for (const [action, amount] of [
      ["Deposit", "10"],
      ["Withdraw", "50"],
    ] as const) {
      await app.getButton(action).click();
      await app.fillFields({ Amount: amount });
      await app.getButton("Review").click();
      await app.signReview(`Move ${amount} tokens`);
    }
    expect(await fetchWalletBalance(vault, token)).toBe(parseTokens("43"));
    await app.getButton("Close vault").click();
    await app.signReview("Withdraw the remaining 43 tokens");
    expect([await fetchVault(chain, vault), await fetchWalletBalance(owner.address, token)]).toEqual([
      undefined,
      parseTokens("983"),
    ]);
  });
});

test("an owner reviews and signs a desk transfer using only the keyboard", async ({
  app,
  page,
  localnet,
  fetchWalletBalance,
}) => {
  const [owner, { address: payee }] = await Promise.all([localnet.createFundedKey(), localnet.createKey()]);
  const base64 = await buildDeskTransfer(localnet, owner, payee, {
    amount: "0.25",
    extraArgs: ["--memo", "invoice 7"],
    useDurableNonce: true,
  });
  await app.connectWallet(owner);
  await page.getByRole("link", { name: "Desk", exact: true }).press("Enter");
  await expect(page.getByRole("heading", { name: "Desk" })).toBeFocused();
  const pressKeys = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };

  await pressKeys("Tab");
  await page.keyboard.insertText(base64);
  await pressKeys("Tab", "Enter");
  await expect(app.dialog).toContainText(new RegExp(`Send 0.25 SOL.*To${payee}.*invoice 7`));
  await pressKeys("Escape");
  await expect(app.getButton("Decode")).toBeFocused();
  await pressKeys("Enter");
  await expect(app.getButton("Close")).toBeFocused();
  await pressKeys("Tab", "Enter");
  await expect(app.dialog).toContainText("Confirmed on Localnet");
  expect(await fetchWalletBalance(payee)).toBe(parseUnits("0.25"));
});
