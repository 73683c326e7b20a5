// Runs a localnet, an oracle and the app with sample vaults until SIGINT, SIGTERM or SIGHUP.
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";

import { isAddress } from "@solana/kit";
import { build, type Connect } from "vite";

import { Localnet } from "../local/localnet.ts";
import { ProcessManager } from "../local/processes.ts";
import { readTestWalletKey } from "../local/samples.ts";
import { APP_DIRECTORY, bundlePageScript, serveSite } from "../local/site.ts";
import { buildSampleTransfer, createDemoEnvironment, type DemoEnvironment, runAgent } from "./environment.ts";
import type { PanelConfig } from "./panel.ts";

function createDemoMiddleware(environment: DemoEnvironment): Connect.NextHandleFunction {
  const { user, agent, payee, suites, localnet } = environment;
  const panelConfig: PanelConfig = {
    wallet: readTestWalletKey(user),
    agent: agent.address,
    payee,
    suites: suites.map((path) => basename(path)),
  };
  const page = readFileSync(join(APP_DIRECTORY, "dist/index.html"), "utf8").replace(
    "</head>",
    `<script defer src="demo/panel.js"></script></head>`,
  );
  const files = new Map<string, [type: string, body: string | Buffer]>([
    ["/", ["text/html", page]],
    [
      "/demo/panel.js",
      ["text/javascript; charset=utf-8", bundlePageScript("./demo/panel", "installPanel", panelConfig)],
    ],
    ...suites.map((path): [string, [string, Buffer]] => [
      `/demo/${basename(path)}`,
      ["application/x-tar", readFileSync(path)],
    ]),
  ]);
  const runCommand = async (name?: string, vault = "") => {
    if (name === "transfer") return buildSampleTransfer(environment);
    if (name === "warp") return localnet.advanceClock("7d").then(() => "Advanced the localnet clock by 7 days.");
    return isAddress(vault) ? runAgent(environment, vault) : "Open a vault first.";
  };
  return ({ method, url = "", headers }, response, next) => {
    const file = files.get(url);
    if (file) response.setHeader("Content-Type", file[0]).end(file[1]);
    else if (method === "POST" && headers["sec-fetch-site"] === "same-origin") {
      const [name, vault] = url.split("/").slice(2);
      void runCommand(name, vault)
        .catch((error: unknown) => (error as Error).message)
        .then((message) => response.end(message));
    } else next();
  };
}

const processes = new ProcessManager();
let shutdownPromise: Promise<never> | undefined;
const shutDownDemo = (exitCode: number) => (shutdownPromise ??= processes.stopAll().then(() => process.exit(exitCode)));

try {
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
  for (const signal of signals) process.on(signal, () => void shutDownDemo(0));
  console.error("Building the app, and starting localnet and the oracle with sample vaults…");
  const [environment] = await Promise.all([
    Localnet.start(processes).then(createDemoEnvironment),
    build({ root: APP_DIRECTORY, logLevel: "warn" }),
  ]);
  const { url } = await serveSite(
    environment.localnet.url,
    [environment.oracle.url],
    createDemoMiddleware(environment),
  );
  // Vite's SIGTERM handler would exit before the child processes terminate.
  process.removeAllListeners("SIGTERM").on("SIGTERM", () => void shutDownDemo(0));
  console.log(`Open ${url} and connect the test wallet. Press Ctrl-C to stop.`);
} catch (error) {
  if (!shutdownPromise) console.error(`error: ${(error as Error).message}`);
  await shutDownDemo(1);
}
