// Generates src/generated from the program's IDL and from openapi.json. With --check, only fails if it is out of date.
// With --oracle URL, first replaces openapi.json with the document that the oracle at URL serves.
import {
  cpSync,
  existsSync,
  globSync,
  mkdtempDisposableSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { isDeepStrictEqual, parseArgs } from "node:util";

import { type AnchorIdl, rootNodeFromAnchorWithoutDefaultVisitor } from "@codama/nodes-from-anchor";
import { renderVisitor } from "@codama/renderers-js";
import {
  type Codama,
  createFromRoot,
  deduplicateIdenticalDefinedTypesVisitor,
  flattenInstructionDataArgumentsVisitor,
  getCommonInstructionAccountDefaultRules,
  setFixedAccountSizesVisitor,
  setInstructionAccountDefaultValuesVisitor,
  transformU8ArraysToBytesVisitor,
  unwrapInstructionArgsDefinedTypesVisitor,
} from "codama";
import openapiTypescript, { astToString } from "openapi-typescript";
import { format } from "prettier";

interface Idl {
  constants: { name: string; type: string; value: string }[];
  errors: { code: number; name: string; msg: string }[];
  events: { name: string; discriminator: number[] }[];
}

const IDL_PATH = join(import.meta.dirname, "../../programs/tranche-lock/dist/tranche_lock.json");
const OPENAPI_PATH = join(import.meta.dirname, "openapi.json");
const GENERATED_DIRECTORY = join(import.meta.dirname, "src/generated");

/** Renders the constants, error messages and event discriminators, which Codama omits from production builds. */
function renderTables({ constants, errors, events }: Idl): string {
  const renderLiteral = ({ type, value }: Idl["constants"][number]) =>
    type === "bytes" ? `Uint8Array.from(${value})` : value;
  const renderError = ({ code, name, msg }: Idl["errors"][number]) =>
    `${code}: ${JSON.stringify({ name, message: msg })}`;
  const renderEvent = ({ name, discriminator }: Idl["events"][number]) =>
    `${name}: { discriminator: [${discriminator.join()}], decoder: get${name}Decoder }`;
  return `// Generated from the IDL by \`npm run generate\`. Do not edit.

    import { ${events.map(({ name }) => `get${name}Decoder`).join()} } from "./types";

    ${constants.map((constant) => `export const ${constant.name} = ${renderLiteral(constant)};`).join("\n")}

    export const PROGRAM_ERRORS: Partial<Record<number, { name: string; message: string }>> = {${errors.map(renderError).join()}};

    export const PROGRAM_EVENTS = {${events.map(renderEvent).join()}};`;
}

/**
 * Applies Codama's default visitors except PDA extraction: with it, an instruction builder ignores its `programAddress`
 * option when it derives a PDA. Without `events`, each event stays a defined type, for which a codec is rendered.
 */
function createCodama(idl: Idl): Codama {
  const anchorIdl = { ...idl, errors: [], events: [] } as unknown as AnchorIdl;
  const codama = createFromRoot(rootNodeFromAnchorWithoutDefaultVisitor(anchorIdl));
  codama.update(deduplicateIdenticalDefinedTypesVisitor());
  codama.update(setFixedAccountSizesVisitor());
  codama.update(setInstructionAccountDefaultValuesVisitor(getCommonInstructionAccountDefaultRules()));
  codama.update(unwrapInstructionArgsDefinedTypesVisitor());
  codama.update(flattenInstructionDataArgumentsVisitor());
  codama.update(transformU8ArraysToBytesVisitor());
  return codama;
}

/** Removes the renderer's Kit plugin, which is unused and typed for an older Kit version. */
function dropPlugin(path: string): void {
  const source = readFileSync(path, "utf8");
  writeFileSync(path, source.slice(0, source.indexOf("\nexport type TrancheLockPlugin ")));
}

/** Node resolves a relative import only by its full file name. `directory` contains the file that `source` is from. */
function addImportExtensions(source: string, directory: string): string {
  return source.replaceAll(/(?<=from ")\.[^"]*(?=")/g, (specifier) =>
    existsSync(join(directory, specifier, "index.ts")) ? `${specifier}/index.ts` : `${specifier}.ts`,
  );
}

/**
 * Node cannot strip an `enum`. Each becomes a constant object with the same members and
 * reverse mapping, and a union type of its values. A member used as a discriminant's type gets `typeof`.
 */
function replaceEnums(source: string): string {
  let output = source;
  for (const [declaration, name = "", body = ""] of source.matchAll(/export enum (\w+) \{([\w\s,]*)\}/g)) {
    const members = body.match(/\w+/g) ?? [];
    const entries = members.map((member, index) => `${member}: ${index}, ${index}: "${member}"`);
    const replacement = `export const ${name} = { ${entries.join()} } as const;

      export type ${name} = Extract<(typeof ${name})[keyof typeof ${name}], number>;`;
    output = output
      .replace(declaration, replacement)
      .replaceAll(new RegExp(String.raw`(?<=\(\{\s*instructionType: )${name}\.`, "g"), "typeof $&");
  }
  return output;
}

async function downloadOpenApi(oracleUrl: string): Promise<void> {
  const response = await fetch(`${oracleUrl.replace(/\/+$/, "")}/openapi.json`);
  if (!response.ok) throw new Error(`GET ${response.url} returned HTTP status ${response.status}.`);
  writeFileSync(OPENAPI_PATH, await response.text());
}

async function renderOracleTypes(): Promise<string> {
  const types = astToString(await openapiTypescript(readFileSync(OPENAPI_PATH, "utf8")));
  return `// Generated from openapi.json by \`npm run generate\`. Do not edit.\n\n${types}`;
}

function readDirectory(directory: string): Map<string, string> {
  const files = readdirSync(directory, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map((file) => join(file.parentPath, file.name));
  return new Map(paths.map((path) => [relative(directory, path), readFileSync(path, "utf8").replaceAll("\r\n", "\n")]));
}

const { values: options } = parseArgs({ options: { check: { type: "boolean" }, oracle: { type: "string" } } });
if (options.oracle) await downloadOpenApi(options.oracle);

const idl = JSON.parse(readFileSync(IDL_PATH, "utf8")) as Idl;
using temporaryDirectory = mkdtempDisposableSync(join(tmpdir(), "tranchelock-client-"));
const outputDirectory = join(temporaryDirectory.path, "src/generated");
await createCodama(idl).accept(
  renderVisitor(temporaryDirectory.path, { kitImportStrategy: "rootOnly", syncPackageJson: false }),
);
dropPlugin(join(outputDirectory, "programs/trancheLock.ts"));
writeFileSync(join(outputDirectory, "tables.ts"), renderTables(idl));
writeFileSync(join(outputDirectory, "oracle-api.ts"), await renderOracleTypes());
for (const file of globSync("**/*.ts", { cwd: outputDirectory })) {
  const path = join(outputDirectory, file);
  const source = replaceEnums(addImportExtensions(readFileSync(path, "utf8"), dirname(path)));
  writeFileSync(path, await format(source, { parser: "typescript" }));
}

if (!options.check) {
  rmSync(GENERATED_DIRECTORY, { recursive: true, force: true });
  cpSync(outputDirectory, GENERATED_DIRECTORY, { recursive: true });
} else if (!isDeepStrictEqual(readDirectory(outputDirectory), readDirectory(GENERATED_DIRECTORY))) {
  console.error("clients/typescript/src/generated is stale: run `npm run generate` and commit it");
  process.exitCode = 1;
}
