// public-names.json lists the names that the 0.2.0 manual and example used. Add to it, but never remove from it.
import { expect, test } from "@playwright/test";
import * as client from "@tranchelock/client";

import snapshot from "./public-names.json" with { type: "json" };

/** Fails to compile if a documented field is removed. */
export type DocumentedFields = [
  client.Failure["code" | "field" | "message"],
  client.OutcomeUnknown["signed"],
  client.HistoryPage["entries"][number]["isCutOff"],
  client.Job["verdict" | "proof" | "attempts_left"],
  client.Signer["address"],
  client.StoredTrancheVault["now"],
  client.StoredTrancheVault["state"]["oracle"],
];

const findMissingNames = (owner: object, names: string[]) => names.filter((name) => !Reflect.get(owner, name));

test("the package exports every documented name", () => {
  expect(findMissingNames(client, [...snapshot.exports, ...snapshot.generatedExports])).toEqual([]);
  expect(findMissingNames(client.Oracle, snapshot.oracleStaticMethods)).toEqual([]);
  expect(findMissingNames(client.Oracle.prototype, snapshot.oracleMethods)).toEqual([]);
});
