// Runs tests/vectors, the cases that the Rust and TypeScript clients share. Its README specifies each file.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "@playwright/test";
import { type Address, createKeyPairFromPrivateKeyBytes, type TransactionError } from "@solana/kit";
import {
  computeSha256,
  createKeyPairSigner,
  decodeHex,
  decodePayload,
  decodeTransfer,
  encodeBase64,
  encodeHex,
  encodeUtf8,
  escapeText,
  Failure,
  formatAmount,
  formatDuration,
  getLockedAmount,
  getPayloadCodec,
  getSpendableAmount,
  getSpendVaultDecoder,
  getSpendVaultSize,
  getSpendVaultStatus,
  getTranches,
  getTrancheStatus,
  getTrancheVaultDecoder,
  getTrancheVaultSize,
  getTrancheVaultStatus,
  getUsage,
  hasErrorCode,
  type Proof,
  USDC_MINTS,
} from "@tranchelock/client";

import { tryParseAmount } from "../src/amount.ts";
import { identifyCluster } from "../src/chain.ts";
import { maskRpcHost, matchesOracleUrl, normalizeOracleUrl, redactRpcMessage } from "../src/endpoint.ts";
import { findEventData, findReleasePayloads, isLogTruncated } from "../src/history.ts";
import {
  createAuthorizationHeader,
  formatRequestMessage,
  formatStatementMessage,
  type StatementTitle,
} from "../src/oracle/signing.ts";
import { classifyTransactionStatus, selectPriorityFee } from "../src/send.ts";
import { splitInitialAllowlist, splitPolicyChange } from "../src/spend/policy-steps.ts";
import { getEd25519Instruction } from "../src/tranche/proof.ts";
import { classifyTransactionError } from "../src/transaction-error.ts";

const VECTOR_DIRECTORY = join(import.meta.dirname, "../../../tests/vectors");

type StringFields<Name extends string> = Record<Name, string>;

interface WindowInput {
  newest: string;
  buckets: string[];
}

/** Returns the result of `operation`, or null if it throws `InvalidInput`. */
function catchInvalidInput<T>(operation: () => T): T | null {
  try {
    return operation();
  } catch (error) {
    if (hasErrorCode(error, "InvalidInput")) return null;
    throw error;
  }
}

/** For each file, the function from a case's `input` to the value that must equal its `expected`. */
const RUNNERS: Record<string, (input: never) => unknown> = {
  "amount-format": ({ units, decimals }: { units: string; decimals: number }) => formatAmount(BigInt(units), decimals),

  "amount-parse": ({ text, decimals }: { text: string; decimals: number }) => {
    const result = tryParseAmount(text, decimals);
    return typeof result === "bigint" ? { units: String(result) } : { error: result };
  },

  cluster: (input: { genesis_hash: string; is_loopback: boolean }) => {
    const cluster = identifyCluster(input.genesis_hash, input.is_loopback);
    return { cluster, usdc_mint: USDC_MINTS[cluster] ?? null };
  },

  "desk-transfer": ({ base64 }: { base64: string }) =>
    decodeTransfer(base64).then(
      ({ sender, recipient, amount, asset, fee, memo, reference, nonceAccount, blockhash }) => ({
        transfer: {
          sender,
          recipient,
          amount: String(amount),
          decimals: asset.decimals,
          mint: asset.token?.mint ?? null,
          token_program: asset.token?.tokenProgram ?? null,
          fee: fee?.toString() ?? null,
          memo: memo ?? null,
          reference: reference ?? null,
          nonce_account: nonceAccount ?? null,
          blockhash,
        },
      }),
      (error: unknown) => ({ error: error instanceof Failure ? error.code : error }),
    ),

  "duration-format": ({ seconds }: { seconds: string }) => formatDuration(BigInt(seconds)),

  "event-logs": ({ program_id, logs }: { program_id: Address; logs: string[] }) => ({
    data: findEventData(logs, program_id),
    is_truncated: isLogTruncated(logs),
  }),

  "initial-allowlist": ({ allowlist }: { allowlist: number[] }) => {
    const { initial, steps } = splitInitialAllowlist(allowlist);
    return { initial, additions: steps.map(({ add }) => add) };
  },

  "oracle-identity-url": (input: { declared_url: string | null; url: string }) =>
    matchesOracleUrl(input.declared_url, input.url),

  "oracle-url": ({ text }: { text: string }) => catchInvalidInput(() => normalizeOracleUrl(text)),

  payload: (
    input: StringFields<"submission_hash" | "milestone_spec_hash" | "amount" | "expires_at" | "nonce"> & {
      vault: Address;
      agent: Address;
      milestone_idx: number;
    },
  ) => {
    const payload = {
      vault: input.vault,
      milestoneIdx: input.milestone_idx,
      agent: input.agent,
      submissionHash: decodeHex(input.submission_hash),
      milestoneSpecHash: decodeHex(input.milestone_spec_hash),
      amount: BigInt(input.amount),
      expiresAt: BigInt(input.expires_at),
      nonce: BigInt(input.nonce),
    };
    const bytes = getPayloadCodec().encode(payload);
    expect(decodePayload({ payload: encodeBase64(bytes), signature: "", oracle: "" })).toEqual(payload);
    return encodeHex(bytes);
  },

  "policy-change": (input: { current_allowlist: number[]; new_allowlist: number[] }) =>
    splitPolicyChange(input.current_allowlist, input.new_allowlist).map(({ setsLimits, remove, add }) => ({
      sets_limits: setsLimits,
      remove,
      add,
    })),

  "priority-fee": (input: { recent_prices: string[] }) => String(selectPriorityFee(input.recent_prices.map(BigInt))),

  "proof-instruction": (proof: Proof) =>
    catchInvalidInput(() => {
      decodePayload(proof);
      return encodeHex(getEd25519Instruction(proof).data ?? new Uint8Array());
    }),

  "release-detection": (input: { program_id: Address; instructions: { program: Address; data: string }[] }) => {
    const instructions = input.instructions.map(({ program, data }) => ({
      programAddress: program,
      data: decodeHex(data),
    }));
    return findReleasePayloads(instructions, input.program_id).map((payload) =>
      encodeHex(getPayloadCodec().encode(payload)),
    );
  },

  "request-signing": async ({
    seed,
    body,
    ...request
  }: StringFields<"seed" | "method" | "path" | "body"> & { oracle: Address; time: number }) => {
    const signer = await createKeyPairSigner(await createKeyPairFromPrivateKeyBytes(decodeHex(seed)));
    const fields = { ...request, bodyHash: await computeSha256(encodeUtf8(body)) };
    return { message: formatRequestMessage(fields), authorization: await createAuthorizationHeader(signer, fields) };
  },

  "rpc-redaction": ({ url, message }: StringFields<"url" | "message">) => ({
    host: maskRpcHost(new URL(url)),
    message: redactRpcMessage(new URL(url), message),
  }),

  "spend-allowance": (
    input: StringFields<"per_payment_cap" | "daily_cap" | "weekly_cap" | "expires_at" | "balance" | "now"> & {
      paused: boolean;
      payee_count: number;
      daily: WindowInput;
      weekly: WindowInput;
    },
  ) => {
    const zeroedVault = getSpendVaultDecoder().decode(new Uint8Array(getSpendVaultSize()));
    const parseWindow = ({ newest, buckets }: WindowInput) => ({
      newest: BigInt(newest),
      buckets: zeroedVault.daily.buckets.map((_, index) => BigInt(buckets[index] ?? 0)),
    });
    const vault = {
      ...zeroedVault,
      paused: Number(input.paused),
      allowlistLen: input.payee_count,
      daily: parseWindow(input.daily),
      weekly: parseWindow(input.weekly),
      limits: {
        ...zeroedVault.limits,
        perPaymentCap: BigInt(input.per_payment_cap),
        dailyCap: BigInt(input.daily_cap),
        weeklyCap: BigInt(input.weekly_cap),
        expiresAt: BigInt(input.expires_at),
      },
    };
    const now = BigInt(input.now);
    return {
      status: getSpendVaultStatus(vault, now),
      spent_daily: String(getUsage(vault, "daily", now).spent),
      spent_weekly: String(getUsage(vault, "weekly", now).spent),
      spendable: String(getSpendableAmount(vault, BigInt(input.balance), now)),
    };
  },

  "statement-message": (input: { title: StatementTitle; statement: string }) =>
    formatStatementMessage(input.title, input.statement),

  "text-escape": ({ text }: { text: string }) => escapeText(text),

  "tranche-status": (
    input: StringFields<"expires_at" | "now"> & { amounts: string[]; released_count: number; clawed_back: boolean },
  ) => {
    const zeroedVault = getTrancheVaultDecoder().decode(new Uint8Array(getTrancheVaultSize()));
    const vault = {
      ...zeroedVault,
      tranches: zeroedVault.tranches.map((tranche, index) => ({
        ...tranche,
        amount: BigInt(input.amounts[index] ?? 0),
      })),
      trancheCount: input.amounts.length,
      releasedCount: input.released_count,
      clawedBack: Number(input.clawed_back),
      expiresAt: BigInt(input.expires_at),
    };
    const now = BigInt(input.now);
    return {
      vault: getTrancheVaultStatus(vault, now),
      tranches: getTranches(vault).map((_, index) => getTrancheStatus(vault, index, now)),
      locked: String(getLockedAmount(vault)),
    };
  },

  "transaction-error": (input: { error: TransactionError; instruction_programs: Address[]; program_id: Address }) =>
    classifyTransactionError(input.error, input.instruction_programs, input.program_id).code,

  "transaction-status": (
    input: StringFields<"status_slot" | "finalized_slot" | "finalized_block_height"> & {
      status: { confirmation_status: string; failed: boolean } | null;
      last_valid_block_height: string | null;
    },
  ) =>
    classifyTransactionStatus({
      status: input.status && { confirmationStatus: input.status.confirmation_status, err: input.status.failed },
      statusSlot: BigInt(input.status_slot),
      finalizedSlot: BigInt(input.finalized_slot),
      finalizedBlockHeight: BigInt(input.finalized_block_height),
      lastValidBlockHeight: input.last_valid_block_height === null ? undefined : BigInt(input.last_valid_block_height),
    }),
};

test("every vector file has a runner and a row in the README", () => {
  const fileNames = readdirSync(VECTOR_DIRECTORY).filter((name) => name.endsWith(".json"));
  expect(new Set(fileNames)).toEqual(new Set(Object.keys(RUNNERS).map((rule) => `${rule}.json`)));
  const readme = readFileSync(join(VECTOR_DIRECTORY, "README.md"), "utf8");
  expect(fileNames.filter((name) => !readme.includes(`| \`${name}\` |`))).toEqual([]);
});

for (const [rule, runCase] of Object.entries(RUNNERS)) {
  const json = readFileSync(join(VECTOR_DIRECTORY, `${rule}.json`), "utf8");
  for (const { name, input, expected } of JSON.parse(json) as { name: string; input: never; expected: unknown }[]) {
    test(`${rule}: ${name}`, async () => {
      expect(await runCase(input)).toEqual(expected);
    });
  }
}
