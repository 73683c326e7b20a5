import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

import { expect } from "@playwright/test";
import { fetchVault } from "@tranchelock/client";

import { packWork } from "../local/localnet.ts";
import { startScript } from "../local/processes.ts";
import { parseUnits } from "../local/samples.ts";
import { test } from "./browser.ts";

const FEE = 5_000n;

test("a sponsor funds, the agent is paid, and the sponsor collects, claws back and closes", async ({
  app,
  page,
  localnet,
  oracle,
  suites,
  fetchWalletBalance,
}) => {
  const [sponsor, agent] = await Promise.all([localnet.createFundedKey(), localnet.createFundedKey()]);
  const milestones = app.getCard("Milestones").getByRole("listitem");
  const rent = await localnet.chain.fetchRentExemptMinimum(904);

  await test.step("fund", async () => {
    await app.connectWallet(sponsor);
    await page.getByRole("link", { name: "Tranche vault", exact: true }).click();
    await app.getButton("Add a milestone").click();
    await app.fillFields({ Agent: ` ${agent.address} `, "Milestone 0 pays": "1.5", "Milestone 1 pays": "2" });
    await app.getButton("14 days").click();
    await page.getByLabel("Suite of milestone 0").setInputFiles(suites[0]);
    await page.getByLabel("Suite of milestone 1").setInputFiles(suites[2]);
    await expect(page.getByText("reference solution passed")).toHaveCount(2);
    await expect(page.locator(".totals")).toContainText(/Total to lock3\.5 SOL.*Rent, returned at close0\.00/);
    await app.expectAccessible();

    await app.getButton("Review").click();
    await expect(app.dialog).toContainText(/Expires.*\(in 1[34]d /);
    await app.expectAccessible();
    expect(await app.getSignRequestCount()).toBe(0);
    const hash = createHash("sha256").update(readFileSync(suites[0])).digest("hex");
    await app.signReview("Lock 3.5 SOL", agent.address, oracle.address, `1.5 SOL for suite ${hash}`, "be upgraded");
    expect(await app.getSignRequestCount()).toBe(1);
    await expect(milestones).toContainText([/Current.*1[34]d \d+h left/, "Waiting"]);
    expect(await fetchWalletBalance(app.getVaultAddress())).toBe(parseUnits("3.5") + rent);
    expect(await fetchWalletBalance(sponsor.address)).toBe(parseUnits("96.5") - rent - FEE);
  });
  const [vault, work] = [app.getVaultAddress(), packWork(localnet.processes, "right")];

  await test.step("the Node example is paid only for a passing submission", async () => {
    const options = ["--url", localnet.url, "--oracle", oracle.url, "--keypair", agent.file];
    const runAgent = (file: string) =>
      startScript("examples/node-agent/agent.ts", vault, "0", file, ...options).completion;
    expect(await runAgent(packWork(localnet.processes, "wrong"))).toMatchObject({ status: 1, stderr: "" });
    expect(await runAgent(work)).toMatchObject({ status: 0, stderr: "" });
    expect(await fetchWalletBalance(agent.address)).toBe(parseUnits("101.5") - 2n * FEE);
    await expect(milestones).toContainText(["Paid on", "Current"]);
    await app.expectAccessible();
  });

  const expectWorkDownload = async () => {
    const download = page.waitForEvent("download");
    await app.getButton("Download the work for milestone 0").click();
    expect(readFileSync(await (await download).path()).equals(readFileSync(work))).toBe(true);
  };
  await test.step("collect", expectWorkDownload);

  await test.step("claw back after expiry, and close", async () => {
    await expect(app.getButton("Claw back")).toHaveCount(0);
    await localnet.advanceClock("15d");
    await page.reload();
    await app.getButton("Claw back").click();
    await app.signReview("Refund the unreleased 2 SOL");
    await expect(milestones).toContainText(["Paid", "Refunded"]);
    expect(await fetchWalletBalance(vault)).toBe(rent);

    await app.getButton("Close vault").click();
    await app.signReview();
    await expect(app.getCard("History").getByRole("listitem")).toContainText([
      "Closed",
      "2 SOL clawed back",
      "1.5 SOL",
      "3.5 SOL",
    ]);
    expect(await fetchVault(localnet.chain, vault)).toBeUndefined();
    expect(await fetchWalletBalance(sponsor.address)).toBe(parseUnits("98.5") - 3n * FEE);
  });
  await test.step("collect after the vault is closed", expectWorkDownload);
});
