// `npm run migrate`: deploys, upgrades and verifies the program on a cluster. See docs/deploy.md.
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { createInterface } from "node:readline/promises";
import { parseArgs } from "node:util";

import { Chain, createInputError, createKeyFileSigner, Failure, hasErrorCode, parseAddress } from "@tranchelock/client";

import { readBuild } from "./build.ts";
import {
  type CommandResult,
  deployProgram,
  discardBuffer,
  finalizeProgram,
  upgradeProgram,
  verifyProgram,
} from "./commands.ts";

const USAGE = `Usage: npm run -s migrate -- COMMAND --url URL --binary FILE [--json] [--yes]

  deploy    --keypair FILE --program-keypair FILE   deploy the program at a new address
  upgrade   --keypair FILE --program-id ADDRESS     replace its code
  verify    --program-id ADDRESS                    check that the deployed bytes equal the build
  finalize  --keypair FILE --program-id ADDRESS     remove the upgrade authority
  discard   --keypair FILE --program-id ADDRESS     reclaim the rent of an incomplete upload

--keypair is the fee payer and upgrade authority. Rerun an interrupted command to resume it.`;

const [STRING_OPTION, BOOLEAN_OPTION] = [{ type: "string" }, { type: "boolean" }] as const;
const VALUE_OPTIONS = {
  url: STRING_OPTION,
  binary: STRING_OPTION,
  keypair: STRING_OPTION,
  "program-keypair": STRING_OPTION,
  "program-id": STRING_OPTION,
};
const AUTHORITY_COMMANDS = new Map(
  Object.entries({ upgrade: upgradeProgram, finalize: finalizeProgram, discard: discardBuffer }),
);

async function requestConfirmation(description: string, isPreconfirmed: boolean): Promise<void> {
  console.error(description);
  if (isPreconfirmed) return;
  if (!process.stdin.isTTY)
    throw createInputError("--yes", "Cannot prompt for confirmation: stdin is not a terminal. Pass --yes to proceed.");
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const response = await terminal.question("Proceed? [y/N] ").finally(() => terminal.close());
  if (!/^y(es)?$/i.test(response.trim()))
    throw new Failure("Declined", "Confirmation declined. No transaction was sent.");
}

/**
 * Attributes an error to `option`. System error messages are omitted, because the path argument may be a secret key.
 */
async function readOption<T>(option: string, readValue: () => T | Promise<T>): Promise<T> {
  try {
    return await readValue();
  } catch (error) {
    const { code, message } = error as Failure;
    throw createInputError(`--${option}`, error instanceof Failure ? message : `Failed to read the file (${code}).`);
  }
}

async function runCommand(): Promise<CommandResult> {
  const options = { ...VALUE_OPTIONS, json: BOOLEAN_OPTION, yes: BOOLEAN_OPTION, help: BOOLEAN_OPTION };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  if (values.help) return { summary: USAGE };
  const [command = ""] = positionals;
  const authorityCommand = AUTHORITY_COMMANDS.get(command);
  if (positionals.length !== 1 || !(authorityCommand ?? ["deploy", "verify"].includes(command)))
    throw createInputError("COMMAND", USAGE);

  const requireOption = (name: keyof typeof VALUE_OPTIONS) => {
    const value = values[name];
    if (value === undefined) throw createInputError(`--${name}`, `${command} requires this option.`);
    return value;
  };
  // npm runs scripts in the package directory, and stores the caller's working directory in INIT_CWD.
  const resolvePathOption = (name: keyof typeof VALUE_OPTIONS) =>
    resolve(process.env.INIT_CWD ?? "", requireOption(name));
  const loadSigner = (name: keyof typeof VALUE_OPTIONS) =>
    readOption(name, () => createKeyFileSigner(readFileSync(resolvePathOption(name), "utf8")));

  const program = command === "deploy" ? await loadSigner("program-keypair") : undefined;
  const programId = program?.address ?? parseAddress("--program-id", requireOption("program-id"));
  const context = {
    chain: await readOption("url", () => new Chain(requireOption("url"), programId)),
    build: await readOption("binary", () => readBuild(resolvePathOption("binary"), programId)),
    confirm: (description: string) => requestConfirmation(description, values.yes ?? false),
  };
  if (program) return deployProgram(context, await loadSigner("keypair"), program);
  return authorityCommand ? authorityCommand(context, await loadSigner("keypair")) : verifyProgram(context);
}

/** Maps `error` to the CLI's exit statuses: 1 rejected, 2 invalid input, 3 outcome unknown. */
function getExitStatus(error: unknown): number {
  if (hasErrorCode(error, "NodeUnavailable", "OutcomeUnknown", "TransactionExpired")) return 3;
  return error instanceof Failure && error.code !== "InvalidInput" ? 1 : 2;
}

const isJson = process.argv.includes("--json");
try {
  const result = await runCommand();
  console.log(isJson ? JSON.stringify(result) : result.summary);
} catch (error) {
  const { code, field, message } = error as Failure;
  const displayMessage = field?.startsWith("--") ? `${field}: ${message}` : message;
  if (isJson) console.log(JSON.stringify({ error: { code, message: displayMessage } }));
  else console.error(`error: ${displayMessage}`);
  process.exitCode = getExitStatus(error);
}
