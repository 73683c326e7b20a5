import { readFileSync } from "node:fs";
import { join } from "node:path";

import { REPOSITORY_ROOT } from "./processes.ts";

/** Returns the `language` code blocks of docs/`page`, for tests to run verbatim. */
export function readCodeBlocks(page: string, language: string): string[] {
  const [, ...sections] = readFileSync(join(REPOSITORY_ROOT, "docs", page), "utf8").split(`\`\`\`${language}\n`);
  return sections.map((section) => section.slice(0, section.indexOf("```")));
}
