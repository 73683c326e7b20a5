import {
  type Address,
  getBase58Encoder,
  getPublicKeyFromAddress,
  isAddress,
  isSignature,
  type SignatureBytes,
  verifySignature,
} from "@solana/kit";

import { type Bytes, computeSha256, encodeHex, encodeUtf8 } from "../bytes.ts";
import type { Chain } from "../chain.ts";
import { matchesOracleUrl, normalizeOracleUrl } from "../endpoint.ts";
import { Failure } from "../failure.ts";
import type { Release } from "../history.ts";
import type { Signer } from "../signer.ts";
import { sleep } from "../sleep.ts";
import { escapeText } from "../text.ts";
import type { StoredTrancheVault } from "../vaults.ts";
import { createSignedRequest, requestBytes, requestJson } from "./http.ts";
import { formatStatementMessage, type StatementTitle } from "./signing.ts";
import type { Job, OracleIdentity, OracleInfo, SignedStatement, SuiteCheck, SuiteReport, Verdict } from "./types.ts";

/** Limits the polling rate if an oracle ignores `Prefer: wait`. */
const POLL_INTERVAL_MS = 250;

const createUntrustedError = (reason: string) =>
  new Failure("OracleNotTrusted", `${reason} Nothing was uploaded.`, "oracle");

/** Returns the parsed statement if `oracle` signed it with `title` as its domain separator, and throws otherwise. */
async function verifyStatement<T>(
  oracle: string,
  title: StatementTitle,
  { statement, signature }: SignedStatement,
): Promise<T> {
  const verifySigner = async () =>
    isAddress(oracle) &&
    isSignature(signature) &&
    verifySignature(
      await getPublicKeyFromAddress(oracle),
      getBase58Encoder().encode(signature) as SignatureBytes,
      encodeUtf8(formatStatementMessage(title, statement)),
    );
  if (await verifySigner().catch(() => false)) return JSON.parse(statement) as T;
  throw new Failure("OracleNotTrusted", `The ${title} has no valid signature by the oracle's key.`, "oracle");
}

async function verifyHash(bytes: Bytes, expected: string): Promise<Bytes> {
  const actual = await computeSha256(bytes);
  if (actual === expected) return bytes;
  throw new Failure("HashMismatch", `The oracle's response has SHA-256 ${actual}; expected ${expected}.`);
}

/** A client for an oracle that has signed a challenge binding its key to this URL, cluster and program. */
export class Oracle {
  readonly url: string;
  readonly address: Address;

  private constructor(url: string, address: Address) {
    this.url = url;
    this.address = address;
  }

  /** Authenticates the oracle at `oracleUrl`. Throws if `expected`, usually the vault's oracle, is not its address. */
  static async connect(chain: Chain, oracleUrl: string, expected?: Address): Promise<Oracle> {
    const url = normalizeOracleUrl(oracleUrl);
    const challenge = encodeHex(crypto.getRandomValues(new Uint8Array(32)));
    const [signed, { cluster, genesisHash }] = await Promise.all([
      requestJson<SignedStatement>(url, { method: "GET", path: `/v1/identity?challenge=${challenge}` }),
      chain.fetchNetwork(),
    ]);
    const identity = await verifyStatement<OracleIdentity>(signed.oracle, "oracle identity", signed);
    if (expected && signed.oracle !== expected)
      throw createUntrustedError(`The oracle's address is ${signed.oracle}; expected ${expected}.`);
    if (identity.challenge !== challenge || !matchesOracleUrl(identity.url, url))
      throw createUntrustedError(`The oracle identity was signed for a different challenge or URL than ${url}.`);
    if (identity.genesis_hash !== genesisHash || identity.program_id !== chain.programAddress) {
      const message = `The oracle's genesis hash or program id does not match program ${chain.programAddress} on ${cluster}.`;
      throw new Failure("WrongNetwork", message, "oracle");
    }
    return new Oracle(url, signed.oracle as Address);
  }

  fetchInfo(): Promise<OracleInfo> {
    return requestJson(this.url, { method: "GET", path: "/v1/info" });
  }

  /**
   * Uploads a packed suite, waits for its check and returns the verified report. Fund a vault only after this succeeds.
   */
  async uploadSuite(sponsor: Signer, suite: Bytes): Promise<SuiteReport & { notes: string }> {
    const hash = await computeSha256(suite);
    const check = await this.#uploadAndPoll<SuiteCheck>(sponsor, `/v1/suites/${sponsor.address}/${hash}`, suite);
    if (check.verdict === "pass" && check.report) {
      return { ...(await this.#verifyReport(check.report, sponsor.address, hash)), notes: check.notes ?? "" };
    }
    const outcome = check.verdict === "fail" ? "rejected the suite" : "failed to check the suite";
    throw new Failure("SuiteRefused", `The oracle ${outcome}: ${escapeText(check.reason ?? "no reason given")}`);
  }

  /** Fetches and verifies the signed report of a stored suite. Requires no authentication. */
  async fetchReport(sponsor: Address, specHash: string): Promise<SuiteReport> {
    const signed = await requestJson<SignedStatement>(this.url, {
      method: "GET",
      path: `/v1/suites/${sponsor}/${specHash}/report`,
    });
    return this.#verifyReport(signed, sponsor, specHash);
  }

  /** Downloads the suite's public files as a tar archive, and verifies its hash. */
  async fetchBrief({ sponsor, spec_hash, brief_hash }: SuiteReport): Promise<Bytes> {
    return verifyHash(
      await requestBytes(this.url, { method: "GET", path: `/v1/suites/${sponsor}/${spec_hash}/brief` }),
      brief_hash,
    );
  }

  /** Uploads the tar archive `work` for the vault's current milestone, and waits for the verdict. */
  async submitWork(agent: Signer, { address, state }: StoredTrancheVault, work: Bytes): Promise<Job> {
    if (state.oracle !== this.address)
      throw createUntrustedError(`vault.oracle is ${state.oracle}; expected ${this.address}.`);
    return this.#uploadAndPoll(
      agent,
      `/v1/submissions/${address}/${state.nonce}/${state.releasedCount}/${await computeSha256(work)}`,
      work,
    );
  }

  /** Downloads the submission that a release paid for as a tar archive, and verifies its hash. */
  async collectWork(
    sponsor: Signer,
    { vault, nonce, milestoneIdx, submissionHash, signature }: Release,
  ): Promise<Bytes> {
    const hash = encodeHex(submissionHash);
    const path = `/v1/work/${vault}/${nonce}/${milestoneIdx}/${hash}?release=${signature}`;
    return verifyHash(
      await requestBytes(this.url, createSignedRequest(this.address, sponsor, { method: "GET", path })),
      hash,
    );
  }

  /** @deprecated Use `fetchReport`. */
  report(...args: Parameters<Oracle["fetchReport"]>): Promise<SuiteReport> {
    return this.fetchReport(...args);
  }

  /** @deprecated Use `fetchBrief`. */
  brief(...args: Parameters<Oracle["fetchBrief"]>): Promise<Bytes> {
    return this.fetchBrief(...args);
  }

  /** @deprecated Use `submitWork`. */
  submit(...args: Parameters<Oracle["submitWork"]>): Promise<Job> {
    return this.submitWork(...args);
  }

  /** @deprecated Use `collectWork`. */
  collect(...args: Parameters<Oracle["collectWork"]>): Promise<Bytes> {
    return this.collectWork(...args);
  }

  async #uploadAndPoll<T extends { verdict: Verdict }>(signer: Signer, path: string, body: Bytes): Promise<T> {
    const pollRequest = createSignedRequest(this.address, signer, { method: "GET", path });
    let response = await requestJson<T>(
      this.url,
      createSignedRequest(this.address, signer, { method: "PUT", path, body }),
    );
    while (response.verdict === "pending") {
      await sleep(POLL_INTERVAL_MS);
      response = await requestJson<T>(this.url, pollRequest);
    }
    return response;
  }

  async #verifyReport(signed: SignedStatement, sponsor: Address, specHash: string): Promise<SuiteReport> {
    const report = await verifyStatement<SuiteReport>(this.address, "suite report", signed);
    if (report.sponsor === sponsor && report.spec_hash === specHash) return report;
    throw new Failure(
      "OracleNotTrusted",
      `The suite report does not match sponsor ${sponsor} and spec hash ${specHash}.`,
    );
  }
}
