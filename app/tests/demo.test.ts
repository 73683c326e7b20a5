import { createInterface } from "node:readline";

import { expect } from "@playwright/test";

import { startScript } from "../local/processes.ts";
import { AppPage, test } from "./browser.ts";

test("the demo runs its sample agent and stops its servers on exit", async ({ page }) => {
  const { child, completion } = startScript("app/demo/main.ts");
  let serverUrls: string[];
  try {
    let url = "";
    if (child.stdout)
      for await (const line of createInterface(child.stdout)) if ((url = /http\S+/.exec(line)?.[0] ?? "")) break;
    if (!url) throw new Error((await completion).stderr);
    const { rpcUrl, oracles } = (await (await fetch(`${url}config.json`)).json()) as {
      rpcUrl: string;
      oracles: string[];
    };
    serverUrls = [url, rpcUrl, ...oracles];

    const app = new AppPage(page, url);
    await app.openPath();
    await app.getButton("Connect wallet").click();
    await app.getButton("Test wallet").click();
    await expect(page.locator(".vault-row")).toContainText(["Live", "Expired", "1 to decide"]);
    await app.expectAccessible();
    await page.getByRole("link", { name: "Live" }).click();
    await page.getByText("Demo on localnet").click();
    await app.getButton("Run the agent on the open vault").click();
    await expect(page.getByText("milestone 1 is paid.")).toBeVisible();
  } finally {
    child.stdout?.resume();
    child.kill();
  }
  expect((await completion).status).toBe(0);
  for (const serverUrl of serverUrls) await expect(fetch(serverUrl)).rejects.toThrow();
});
