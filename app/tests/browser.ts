// A page object and fixture for the built app in Chromium, with a Wallet Standard test wallet.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { expect, type Locator, type Page } from "@playwright/test";
import type { Address } from "@solana/kit";
import axe from "axe-core";

import { test as base } from "../local/fixtures.ts";
import type { TestKey } from "../local/localnet.ts";
import { readTestWalletKey } from "../local/samples.ts";
import { bundlePageScript, serveSite } from "../local/site.ts";
import type { WalletControls } from "../local/wallet.ts";

declare global {
  /** The test wallet's controls, defined in the page's global scope. */
  const installed: WalletControls;
}

const CHROMIUM_NAMES = ["chromium", "chromium-browser", "google-chrome"];

function findChromium(): string {
  const directories = process.env.PATH?.split(delimiter) ?? [];
  const candidates = CHROMIUM_NAMES.flatMap((name) => directories.map((directory) => join(directory, name)));
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (!executablePath) throw new Error("Chromium was not found. Add it to PATH, or set CHROMIUM to its path.");
  return executablePath;
}

export class AppPage {
  readonly page: Page;
  readonly url: string;
  readonly cluster: string;

  constructor(page: Page, url: string, cluster = "Localnet") {
    this.page = page;
    this.url = url;
    this.cluster = cluster;
  }

  get dialog(): Locator {
    return this.page.getByRole("dialog").last();
  }

  getButton(name: string, container: Page | Locator = this.page): Locator {
    return container.getByRole("button", { name, exact: true });
  }

  getCard(name: string): Locator {
    return this.page.getByRole("region", { name, exact: true });
  }

  async openPath(path = "/"): Promise<void> {
    await this.page.goto(`${this.url}#${path}`);
  }

  async connectWallet(key: TestKey, path = "/"): Promise<void> {
    const switchChainScript = `installed.switchChain("solana:${this.cluster.toLowerCase()}");`;
    await this.page.addInitScript(
      bundlePageScript("./local/wallet", "installWallet", readTestWalletKey(key)) + switchChainScript,
    );
    await this.openPath(path);
    await this.getButton("Connect wallet").click();
    await this.getButton("Test wallet").click();
  }

  async fillFields(fields: Record<string, string>): Promise<void> {
    for (const [label, value] of Object.entries(fields)) await this.page.getByLabel(label, { exact: true }).fill(value);
  }

  /** Asserts that the review dialog contains `expectedTexts`, signs, and waits for confirmation. */
  async signReview(...expectedTexts: string[]): Promise<void> {
    for (const text of [`Simulated on ${this.cluster}`, ...expectedTexts])
      await expect(this.dialog).toContainText(text);
    await this.getButton("Sign in wallet").click();
    await this.getButton("Done").click();
  }

  getSignRequestCount(): Promise<number> {
    return this.page.evaluate(() => installed.signRequestCount);
  }

  getVaultAddress(): Address {
    return this.page.url().split("/").at(-2) as Address;
  }

  /** Asserts that axe reports no violations in either colour scheme, and that the page has no horizontal overflow. */
  async expectAccessible(): Promise<void> {
    await this.page.evaluate(axe.source);
    for (const colorScheme of ["dark", "light"] as const) {
      await this.page.emulateMedia({ colorScheme });
      const violationSummaries = await this.page.evaluate(async () => {
        const { violations } = await (globalThis as unknown as { axe: typeof axe }).axe.run({
          resultTypes: ["violations"],
        });
        return violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
      });
      expect(violationSummaries).toEqual([]);
    }
    const width = await this.page.evaluate(() => document.documentElement.scrollWidth);
    expect(width).toBeLessThanOrEqual(this.page.viewportSize()?.width ?? 0);
  }
}

export const test = base.extend<{ app: AppPage }>({
  launchOptions: [
    ({ launchOptions }, use) => use({ ...launchOptions, executablePath: findChromium() }),
    { scope: "worker" },
  ],
  async app({ page, localnet, oracle }, use) {
    const [site, pageErrors] = [await serveSite(localnet.url, [oracle.url]), [] as string[]];
    page.on("pageerror", ({ message }) => pageErrors.push(message));
    page.on("console", (line) => line.text().includes("Content Security Policy") && pageErrors.push(line.text()));
    await use(new AppPage(page, site.url));
    await site.close();
    expect(pageErrors).toEqual([]);
  },
});
