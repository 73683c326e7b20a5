import { type ChildProcess, type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

export const REPOSITORY_ROOT = resolve(import.meta.dirname, "../..");
const BINARY_DIRECTORY = resolve(
  REPOSITORY_ROOT,
  process.env.CARGO_TARGET_DIR ?? "target",
  process.env.TRANCHELOCK_PROFILE ?? "debug",
);

type Binary = "tranchelock" | "tranchelock-localnet" | "tranchelock-oracle";

/** Runs the project's binaries with a temporary `HOME`, so that they cannot read the user's keys or settings. */
export class ProcessManager {
  readonly directory = mkdtempSync(join(tmpdir(), "tranchelock-"));
  readonly #env = { PATH: process.env.PATH, HOME: this.directory, TRANCHELOCK_HOME: this.directory };
  readonly #servers: ChildProcess[] = [];

  /** Runs `binary` with `--json` to completion, and returns its parsed output. */
  async runCommand<T>(binary: Binary, ...args: string[]): Promise<T> {
    const { stdout } = await promisify(execFile)(join(BINARY_DIRECTORY, binary), [...args, "--json"], {
      env: this.#env,
    });
    return JSON.parse(stdout) as T;
  }

  /** Starts `binary` and returns its parsed first output line, which contains its listening address. */
  async startServer<T>(binary: Binary, ...args: string[]): Promise<T> {
    const logPath = join(this.directory, `${binary}.log`);
    const log = openSync(logPath, "a");
    const server = spawn(join(BINARY_DIRECTORY, binary), args, { env: this.#env, stdio: ["ignore", "pipe", log] });
    closeSync(log);
    await once(server, "spawn").catch((cause: unknown) => {
      throw new Error(`Failed to start ${binary} from ${BINARY_DIRECTORY}. Build it with cargo xtask.`, { cause });
    });
    this.#servers.push(server);
    // Terminates the server if this process exits without calling `stopAll`.
    process.once("exit", () => server.kill());
    if (server.stdout) for await (const line of createInterface(server.stdout)) return JSON.parse(line) as T;
    throw new Error(`${binary} exited before listening: ${readFileSync(logPath, "utf8")}`);
  }

  /**
   * Runs a Bash script in a pseudo-terminal with the binaries on `PATH`, and enters `promptResponse` at each prompt.
   */
  runShell(
    script: string,
    cwd: string,
    variables: Record<string, string>,
    promptResponse = "y",
  ): Promise<CommandOutput> {
    const PATH = [BINARY_DIRECTORY, process.env.PATH].join(delimiter);
    const env = { ...this.#env, ...variables, PATH, SHELL: "bash", npm_config_update_notifier: "false" };
    const args = ["--quiet", "--return", "--command", `set -euo pipefail\n${script}`, "/dev/null"];
    const child = spawn("script", args, { cwd, env });
    let pendingOutput = "";
    child.stdout.on("data", (chunk) => {
      const [, ...afterPrompt] = (pendingOutput += String(chunk)).split("[y/N]");
      if (afterPrompt.length === 0) return;
      pendingOutput = afterPrompt.join("");
      child.stdin.write(`${promptResponse}\n`);
    });
    return collectOutput(child);
  }

  async stopAll(): Promise<void> {
    for (const server of this.#servers.splice(0).reverse()) {
      if (server.kill()) await once(server, "exit");
    }
    rmSync(this.directory, { recursive: true, force: true });
  }
}

export interface CommandOutput {
  status: number | null;
  stdout: string;
  stderr: string;
}

async function collectOutput(child: ChildProcessWithoutNullStreams): Promise<CommandOutput> {
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) child[name].on("data", (chunk) => (output[name] += String(chunk)));
  await once(child, "close");
  return { status: child.exitCode, ...output };
}

/** Starts the TypeScript program `script`, with `@tranchelock/client` resolved to its source. */
export function startScript(
  script: string,
  ...args: string[]
): { child: ChildProcess; completion: Promise<CommandOutput> } {
  const child = spawn(process.execPath, ["--conditions=tranchelock-source", script, ...args], { cwd: REPOSITORY_ROOT });
  return { child, completion: collectOutput(child) };
}
