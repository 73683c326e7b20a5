// A vault's transaction history. Data missing from the RPC node causes an error, never an empty result.
import { type Address, containsBytes, getBase58Encoder, type ReadonlyUint8Array, type Signature } from "@solana/kit";

import { decodeBase64 } from "./bytes.ts";
import type { Chain } from "./chain.ts";
import { Failure } from "./failure.ts";
import { RELEASE_TRANCHE_DISCRIMINATOR } from "./generated/index.ts";
import { PROGRAM_EVENTS } from "./generated/tables.ts";
import { decodeSignedPayload, ED25519_PROGRAM, type Payload } from "./tranche/proof.ts";

type EventTable = typeof PROGRAM_EVENTS;

export type VaultEvent = {
  [Name in keyof EventTable]: { name: Name } & ReturnType<ReturnType<EventTable[Name]["decoder"]>["decode"]>;
}[keyof EventTable];

type ReleaseEvent = Extract<VaultEvent, { name: "TrancheReleased" }>;

export type Release = ReleaseEvent & { signature: Signature };

/** A successful transaction in an address's history. */
export interface HistoryEntry {
  signature: Signature;
  slot: bigint;
  time: bigint | null;
  /** The decoded events, ordered newest first. */
  events: VaultEvent[];
  /** Whether the log is truncated or absent. If so, any event except `TrancheReleased` may be missing. */
  isLogTruncated: boolean;
  /** @deprecated Use `isLogTruncated`. */
  isCutOff: boolean;
}

export interface HistoryPage {
  entries: HistoryEntry[];
  /** The `before` argument for the next page. Undefined on the last page. */
  next?: Signature;
}

export interface RawInstruction {
  programAddress: Address | undefined;
  data: ReadonlyUint8Array;
}

interface ParsedTransaction {
  /** The events decoded from the log, in execution order. */
  loggedEvents: VaultEvent[];
  /** The releases in execution order. Decoded from the instructions, so complete even if the log is truncated. */
  releases: ReleaseEvent[];
  isLogTruncated: boolean;
}

const LOG_TRUNCATED = "Log truncated";
const HISTORY_PAGE_SIZE = 20;
const SEARCH_PAGE_SIZE = 1_000;
/** Bounds a search, because anyone can add transactions to an address's history. */
const MAX_SEARCH_SIGNATURES = 20_000;

/** Confirmed transactions are immutable, so each is fetched once per `Chain`. */
const transactionCaches = new WeakMap<Chain, Map<Signature, ParsedTransaction>>();

const createHistoryError = (reason: string) =>
  new Failure("HistoryIncomplete", `Incomplete history: ${reason}. Retry, or use an RPC node with full history.`);

/** Returns the base64 data that `programAddress` logged. Any program can log the same bytes, so the call stack is tracked. */
export function findEventData(logs: readonly string[], programAddress: Address): string[] {
  const callStack: string[] = [];
  const eventData: string[] = [];
  for (const line of logs) {
    // Later lines may be missing, so the call stack is unknown from here on.
    if (line === LOG_TRUNCATED) break;
    const [prefix, subject = "", value, ...rest] = line.split(" ");
    if (prefix !== "Program" || value === undefined) continue;
    if (subject === "data:" && rest.length === 0 && callStack.at(-1) === programAddress) eventData.push(value);
    else if (["log:", "data:", "return:"].includes(subject)) continue;
    else if (value === "invoke" && rest.length === 1) callStack.push(subject);
    else if (value === "success" || value === "failed:") callStack.pop();
  }
  return eventData;
}

/** Whether events may be missing from `logs`: a transaction can exceed the log limit, and an RPC node may store none. */
export const isLogTruncated = (logs: readonly string[]): boolean => logs.length === 0 || logs.includes(LOG_TRUNCATED);

/** Decodes the events that `programAddress` emitted, in execution order. */
export function parseEvents(logs: readonly string[], programAddress: Address): VaultEvent[] {
  return findEventData(logs, programAddress)
    .map(decodeBase64)
    .flatMap((bytes) =>
      Object.entries(PROGRAM_EVENTS)
        .filter(([, { discriminator }]) => containsBytes(bytes, Uint8Array.from(discriminator), 0))
        .map(
          ([name, { discriminator, decoder }]) =>
            ({ name, ...decoder().decode(bytes, discriminator.length) }) as VaultEvent,
        ),
    );
}

/**
 * Returns the payload of each release among a successful transaction's top-level `instructions`. The program accepts
 * `release_tranche` only at the top level, directly after its Ed25519 instruction, so these pairs are exhaustive.
 */
export function findReleasePayloads(instructions: readonly RawInstruction[], programAddress: Address): Payload[] {
  return instructions.flatMap((instruction, index) => {
    const isRelease =
      instruction.programAddress === programAddress &&
      containsBytes(instruction.data, RELEASE_TRANCHE_DISCRIMINATOR, 0);
    const previous = instructions[index - 1];
    return isRelease && previous?.programAddress === ED25519_PROGRAM ? (decodeSignedPayload(previous.data) ?? []) : [];
  });
}

async function fetchParsedTransaction(chain: Chain, signature: Signature): Promise<ParsedTransaction> {
  const options = { encoding: "json", maxSupportedTransactionVersion: 1 } as const;
  const response = await chain.rpc.getTransaction(signature, options).send();
  if (!response?.meta || response.transaction.signatures[0] !== (signature as string)) {
    throw createHistoryError(`the RPC node lists transaction ${signature} but did not return it`);
  }
  if (response.meta.err) return { loggedEvents: [], releases: [], isLogTruncated: false };

  const { accountKeys, instructions } = response.transaction.message;
  const rawInstructions = instructions.map(({ programIdIndex, data }) => ({
    programAddress: accountKeys[programIdIndex],
    data: getBase58Encoder().encode(data),
  }));
  const releases = findReleasePayloads(rawInstructions, chain.programAddress).map(
    ({ vault, nonce, milestoneIdx, amount, submissionHash }) =>
      ({ name: "TrancheReleased", vault, nonce, milestoneIdx, amount, submissionHash }) as const,
  );
  const logs = response.meta.logMessages ?? [];
  return { loggedEvents: parseEvents(logs, chain.programAddress), releases, isLogTruncated: isLogTruncated(logs) };
}

async function fetchCachedTransaction(chain: Chain, signature: Signature): Promise<ParsedTransaction> {
  const cache = transactionCaches.get(chain) ?? new Map<Signature, ParsedTransaction>();
  transactionCaches.set(chain, cache);
  const transaction = cache.get(signature) ?? (await fetchParsedTransaction(chain, signature));
  cache.set(signature, transaction);
  return transaction;
}

async function fetchSignaturePage(chain: Chain, address: Address, limit: number, before?: Signature) {
  const page = await chain.rpc.getSignaturesForAddress(address, { limit, before }).send();
  if (page.some(({ signature }) => signature === before)) throw createHistoryError("the RPC node repeated a page");
  return page;
}

/** Fetches a page of the transactions that have events of any vault at `address`, past or current, newest first. */
export async function fetchHistory(chain: Chain, address: Address, before?: Signature): Promise<HistoryPage> {
  const page = await fetchSignaturePage(chain, address, HISTORY_PAGE_SIZE, before);
  const entries = await Promise.all(
    page
      .filter(({ err }) => !err)
      .map(async ({ signature, slot, blockTime }) => {
        const { loggedEvents, releases, isLogTruncated } = await fetchCachedTransaction(chain, signature);
        const unloggedReleases = releases.slice(loggedEvents.filter(({ name }) => name === "TrancheReleased").length);
        const events = [...loggedEvents, ...unloggedReleases].filter(({ vault }) => vault === address).reverse();
        return { signature, slot, time: blockTime, events, isLogTruncated, isCutOff: isLogTruncated };
      }),
  );
  const next = page.length === HISTORY_PAGE_SIZE ? page.at(-1)?.signature : undefined;
  return { entries: entries.filter(({ events, isLogTruncated }) => events.length > 0 || isLogTruncated), next };
}

/** Fetches the signatures of the successful transactions that reference `address` from `firstSlot` on, oldest first. */
async function fetchSignaturesSince(chain: Chain, address: Address, firstSlot: bigint): Promise<Signature[]> {
  const entries: { signature: Signature; err: unknown }[] = [];
  while (entries.length < MAX_SEARCH_SIGNATURES) {
    const page = await fetchSignaturePage(chain, address, SEARCH_PAGE_SIZE, entries.at(-1)?.signature);
    const entriesInRange = page.filter(({ slot }) => slot >= firstSlot);
    entries.push(...entriesInRange);
    if (entriesInRange.length < SEARCH_PAGE_SIZE) {
      return entries.flatMap(({ signature, err }) => (err ? [] : [signature])).reverse();
    }
  }
  throw createHistoryError(`${address} has more than ${MAX_SEARCH_SIGNATURES} transactions to search`);
}

/**
 * Finds the transaction that released milestone `index` of `vault`. `nonce` is the vault's creation slot, where the
 * search starts. It reads instructions, not logs, so a sender cannot hide a release by exceeding the log limit.
 */
export async function findRelease(chain: Chain, vault: Address, nonce: bigint, index: number): Promise<Release> {
  for (const signature of await fetchSignaturesSince(chain, vault, nonce)) {
    const { releases } = await fetchCachedTransaction(chain, signature);
    const release = releases.find(
      (event) => event.vault === vault && event.nonce === nonce && event.milestoneIdx === index,
    );
    if (release) return { ...release, signature };
  }
  throw createHistoryError(`the RPC node has no release of milestone ${index} of vault ${vault}`);
}
