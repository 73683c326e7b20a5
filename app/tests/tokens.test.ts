import { readFileSync } from "node:fs";

import { expect } from "@playwright/test";
import type { Address } from "@solana/kit";
import {
  type Asset,
  executePlan,
  findAssetAccount,
  type Oracle,
  planRelease,
  requireVault,
  USDC_MINTS,
} from "@tranchelock/client";

import { type Localnet, packWork, type TestKey } from "../local/localnet.ts";
import { generateAddress, withRpcProxy } from "../local/mocks.ts";
import { parseUnits, payInvoice } from "../local/samples.ts";
import { serveSite } from "../local/site.ts";
import { createToken, METADATA_POINTER, TRANSFER_FEE } from "../local/tokens.ts";
import { AppPage, test } from "./browser.ts";

const DEVNET_GENESIS = "EtWTRABZaYq6iMfeYKouRu166VU2xqa1wcaWoxPkrZBG";

interface TokenTestContext {
  app: AppPage;
  localnet: Localnet;
  oracle: Oracle;
  /** The connected wallet's key, with a balance of 1000 of `asset`. */
  holder: TestKey;
  asset: Asset;
  unit: string;
  selectAsset: () => Promise<void>;
  /** The mint warnings expected in the review dialog and on the vault page. */
  expectedWarnings: RegExp;
}

/** Uses the RPC node's parsed balances, so that the assertions do not depend on the client's decoder. */
function fetchTokenBalances(
  { localnet: { chain }, asset }: TokenTestContext,
  ...accounts: (Address | Promise<Address>)[]
) {
  const fetchTokenBalance = async (account: Address | Promise<Address>) => {
    const { value } = await chain.rpc.getTokenAccountBalance(await account).send();
    expect(value.decimals).toBe(asset.decimals);
    return value.uiAmountString as string;
  };
  return Promise.all(accounts.map(fetchTokenBalance));
}

async function testTrancheVault(context: TokenTestContext, suite: string): Promise<void> {
  const { app, localnet, oracle, holder, asset, unit, expectedWarnings } = context;
  const [{ chain }, { page }, agent] = [localnet, app, await localnet.createFundedKey()];
  const [holderAccount, agentAccount] = [
    findAssetAccount(asset, holder.address),
    findAssetAccount(asset, agent.address),
  ];
  await app.openPath("/new/tranche");
  await context.selectAsset();
  await expect(page.getByText(`Your wallet has 1000 ${unit}.`)).toBeVisible();
  await app.getButton("Add a milestone").click();
  await app.fillFields({ Agent: agent.address, "Milestone 0 pays": "100.25", "Milestone 1 pays": "250" });
  await app.getButton("7 days").click();
  for (const index of [0, 1]) await page.getByLabel(`Suite of milestone ${index}`).setInputFiles(suite);
  await expect(page.getByText("The oracle accepts this suite")).toHaveCount(2);
  const lamportsBefore = (await chain.rpc.getBalance(holder.address).send()).value;
  await app.getButton("Review").click();
  await expect(app.dialog).toContainText(expectedWarnings);
  const [, rent = ""] = /Rent([\d.]+) SOL/.exec((await app.dialog.textContent()) ?? "") ?? [];
  await app.signReview(`Lock 350.25 ${unit}`, "the same work is paid twice");
  const vault = await requireVault(chain, "tranche", app.getVaultAddress());
  const vaultAccount = vault.state.custody.tokenAccount;
  expect(await fetchTokenBalances(context, holderAccount, vaultAccount)).toEqual(["649.75", "350.25"]);
  expect((await chain.rpc.getBalance(holder.address).send()).value).toBe(lamportsBefore - parseUnits(rent) - 5_000n);
  await expect(app.getCard("Other risks")).toContainText(expectedWarnings);

  const { proof } = await oracle.submitWork(agent, vault, readFileSync(packWork(localnet.processes, "right")));
  if (proof) await executePlan(chain, await planRelease(chain, agent.address, proof), agent);
  expect(await fetchTokenBalances(context, agentAccount, vaultAccount)).toEqual(["100.25", "250"]);

  await localnet.advanceClock("8d");
  await app.page.reload();
  await app.getButton("Claw back").click();
  await app.signReview(`Refund the unreleased 250 ${unit}`);
  await app.getButton("Close vault").click();
  await app.signReview();
  const history = ["Closed", `250 ${unit} clawed back`, `paid: 100.25 ${unit}`, `Funded with 350.25 ${unit}`];
  await expect(page.getByRole("heading", { name: "Closed vault" })).toBeVisible();
  await expect(app.getCard("History").getByRole("listitem")).toContainText(history);
  expect(await fetchTokenBalances(context, holderAccount)).toEqual(["899.75"]);
  expect(await chain.fetchAccounts([vault.address, vaultAccount])).toEqual([undefined, undefined]);
}

/** Requires the holder's balance of 899.75 that `testTrancheVault` leaves. */
async function testSpendVault(context: TokenTestContext): Promise<void> {
  const { app, localnet, holder, asset, unit, expectedWarnings } = context;
  const [{ chain }, agent, firstPayee, secondPayee] = [
    localnet,
    await localnet.createFundedKey(),
    generateAddress(),
    generateAddress(),
  ];
  await app.openPath("/new/spend");
  await context.selectAsset();
  await app.fillFields({ Deposit: "99.75", Agent: agent.address, "Allowed payees": `${firstPayee}\n${secondPayee}` });
  await app.fillFields({ "Per payment": "20", "Ask me above": "5", "In any 24 hours": "30", "In any 7 days": "60" });
  await app.getButton("30 days").click();
  await app.getButton("Review").click();
  await expect(app.dialog).toContainText(expectedWarnings);
  await app.signReview(`Deposit 99.75 ${unit}`);
  const vault = app.getVaultAddress();
  const [holderAccount, vaultAccount] = [findAssetAccount(asset, holder.address), await findAssetAccount(asset, vault)];
  expect(await fetchTokenBalances(context, holderAccount, vaultAccount)).toEqual(["800", "99.75"]);

  await payInvoice(chain, agent, vault, { payee: firstPayee, amount: parseUnits("4.75", asset) });
  await payInvoice(chain, agent, vault, { payee: secondPayee, amount: parseUnits("12", asset), memo: "invoice 7" });
  await app.page.reload();
  await app.getButton("Approve").click();
  await expect(app.dialog).toContainText("You also pay");
  const [, rent = ""] = /You also pay ([\d.]+) SOL/.exec((await app.dialog.textContent()) ?? "") ?? [];
  await app.signReview(`Pay 12 ${unit}`);
  expect((await chain.rpc.getBalance(await findAssetAccount(asset, secondPayee)).send()).value).toBe(parseUnits(rent));
  expect(
    await fetchTokenBalances(
      context,
      findAssetAccount(asset, firstPayee),
      findAssetAccount(asset, secondPayee),
      vaultAccount,
    ),
  ).toEqual(["4.75", "12", "83"]);

  await app.getButton("Withdraw").click();
  await app.fillFields({ Amount: "50" });
  await app.getButton("Review").click();
  await app.signReview(`Move 50 ${unit}`);
  expect(await fetchTokenBalances(context, holderAccount, vaultAccount)).toEqual(["850", "33"]);
  await app.getButton("Close vault").click();
  await app.signReview(`Withdraw the remaining 33 ${unit}`);
  expect(await fetchTokenBalances(context, holderAccount)).toEqual(["883"]);
  expect(await chain.fetchAccounts([vault, vaultAccount])).toEqual([undefined, undefined]);
}

async function testBothVaults(context: TokenTestContext, suite: string): Promise<void> {
  await test.step("tranche vault", () => testTrancheVault(context, suite));
  await test.step("spend vault", () => testSpendVault(context));
}

test("both vault kinds support USDC and display its symbol", async ({ app: { page }, localnet, suites }) => {
  const holder = await localnet.createFundedKey();
  const asset = await createToken(localnet, holder, { mint: USDC_MINTS.devnet });
  // The app recognises USDC only on a public cluster, so the proxy returns devnet's genesis hash.
  const mockDevnetGenesis = (method: string) => (method === "getGenesisHash" ? DEVNET_GENESIS : undefined);
  await withRpcProxy(localnet, mockDevnetGenesis, async (rpcUrl) => {
    const oracle = await localnet.startOracle(rpcUrl);
    const site = await serveSite(rpcUrl, [oracle.url]);
    const app = new AppPage(page, site.url, "Devnet");
    await app.connectWallet(holder);
    const selectAsset = () => page.getByLabel("USDC", { exact: true }).check();
    const expectedWarnings = /^(?!.*unrecognised).*freeze authority/i;
    await testBothVaults(
      { app, localnet, oracle, holder, asset, unit: "USDC", selectAsset, expectedWarnings },
      suites[0],
    ).finally(site.close);
  });
});

test("both vault kinds support a Token-2022 mint, and a transfer fee is rejected", async ({
  app,
  page,
  localnet,
  oracle,
  suites,
}) => {
  const holder = await localnet.createFundedKey();
  const asset = await createToken(localnet, holder, { decimals: 2, extension: METADATA_POINTER });
  const selectMint = async (mint: Address) => {
    await page.getByLabel("Other token").check();
    await app.fillFields({ "Token mint": mint });
  };
  await app.connectWallet(holder);
  const [selectAsset, expectedWarnings] = [
    () => selectMint(asset.token.mint),
    /mint is unrecognised.*freeze authority/,
  ];
  await testBothVaults(
    { app, localnet, oracle, holder, asset, unit: "tokens", selectAsset, expectedWarnings },
    suites[0],
  );

  await app.openPath("/new/spend");
  await selectMint((await createToken(localnet, holder, { extension: TRANSFER_FEE })).token.mint);
  await app.fillFields({ Deposit: "1", Agent: generateAddress(), "Per payment": "1", "Ask me above": "1" });
  await app.fillFields({ "In any 24 hours": "1", "In any 7 days": "1" });
  await app.getButton("30 days").click();
  await app.getButton("Review").click();
  await expect(page.getByRole("alert")).toContainText(/mint.*fee/i);
});
