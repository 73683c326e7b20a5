import type { AddressInfo } from "node:net";
import { join } from "node:path";

import { buildSync } from "esbuild";
import { type Connect, preview } from "vite";

import { REPOSITORY_ROOT } from "./processes.ts";

export const APP_DIRECTORY = join(REPOSITORY_ROOT, "app");

export interface Site {
  url: string;
  close: () => Promise<void>;
}

/** Serves the built app on an ephemeral loopback port. `middleware` runs before the static file handler. */
export async function serveSite(
  rpcUrl: string,
  oracles: string[],
  middleware?: Connect.NextHandleFunction,
): Promise<Site> {
  const server = await preview({
    root: APP_DIRECTORY,
    configFile: false,
    logLevel: "warn",
    preview: { host: "127.0.0.1", port: 0, cors: false },
    plugins: [
      {
        name: "local-site",
        configurePreviewServer({ middlewares }) {
          middlewares.use("/config.json", (_, response) =>
            response.end(JSON.stringify({ version: 1, rpcUrl, oracles })),
          );
          if (middleware) middlewares.use(middleware);
        },
      },
    ],
  });
  const { port } = server.httpServer.address() as AddressInfo;
  return { url: `http://127.0.0.1:${port}/`, close: () => server.close() };
}

/** Bundles a browser script that calls `module`'s `functionName(argument)` and stores the result in `installed`. */
export function bundlePageScript(module: string, functionName: string, argument: unknown): string {
  const contents = `import { ${functionName} } from ${JSON.stringify(module)}; globalThis.installed = ${functionName}(${JSON.stringify(argument)});`;
  const { outputFiles } = buildSync({ stdin: { contents, resolveDir: APP_DIRECTORY }, bundle: true, write: false });
  return outputFiles.map(({ text }) => text).join("");
}
