// The oracle's wire types, from its OpenAPI document. docs/oracle-api.md describes each field.
import type { components } from "../generated/oracle-api.ts";
import type { Proof } from "../tranche/proof.ts";

type Schemas = components["schemas"];

export type Verdict = Schemas["Verdict"];
export type SignedStatement = Schemas["Signed"];
export type OracleIdentity = Schemas["Identity"];
export type OracleInfo = Schemas["Info"];
export type SuiteReport = Schemas["SuiteReport"];
export type SuiteCheck = Schemas["Check"];

/** A submission's grading job. The OpenAPI document declares `proof` as an untyped object, so it is narrowed here. */
export type Job = Omit<Schemas["Job"], "proof"> & { proof: Proof | null };
