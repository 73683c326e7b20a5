// A reporter for `node --test` that writes one JSON line for each outcome.

import { relative, resolve } from "node:path";

export default async function* reportOutcomes(events) {
  // The titles of the enclosing tests and suites. Node emits these events in the order of definition.
  const titles = [];
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const file = data.entryFile ?? data.file ?? data.name;
    const isWholeFile = data.nesting === 0 && resolve(data.name) === resolve(file);
    // Passing suites are not reported, so a failing suite must not be recorded as a required test.
    const isSuite = data.details?.type === "suite";
    if (isSuite && (type === "test:pass" || data.details.error?.failureType === "subtestsFailed")) continue;
    const path = [...titles.slice(0, data.nesting), data.name].join(" > ");
    const outcome = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
    // A script without `test()` calls counts as one test, whose outcome is its exit status.
    const name = isWholeFile || isSuite ? (outcome === "passed" ? "(script)" : "") : path;
    yield `${JSON.stringify({ unit: relative(".", file), name, outcome })}\n`;
  }
}
