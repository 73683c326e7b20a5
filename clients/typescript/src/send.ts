// The send path of every transaction: simulate, set the compute budget, sign once, then resend the same bytes until
// they are confirmed or expire.
import { getSetComputeUnitLimitInstruction, getSetComputeUnitPriceInstruction } from "@solana-program/compute-budget";
import {
  type Address,
  appendTransactionMessageInstructions,
  type Blockhash,
  bytesEqual,
  compileTransaction,
  createTransactionMessage,
  getBase64EncodedWireTransaction,
  getSignatureFromTransaction,
  type Instruction,
  isWritableRole,
  pipe,
  setTransactionMessageFeePayer,
  setTransactionMessageLifetimeUsingBlockhash,
  type Signature,
  type Transaction,
} from "@solana/kit";

import type { Chain } from "./chain.ts";
import { Failure, hasErrorCode } from "./failure.ts";
import type { Signer } from "./signer.ts";
import { sleep } from "./sleep.ts";
import { classifyTransactionError, getInstructionPrograms } from "./transaction-error.ts";

export const LAMPORTS_PER_SIGNATURE = 5_000n;
export const MAX_PRIORITY_FEE = 100_000n;
const MAX_COMPUTE_UNITS = 1_400_000;
const PLACEHOLDER_BLOCKHASH = "11111111111111111111111111111111" as Blockhash;
const RESEND_INTERVAL_MS = 2_000;
/** Exceeds a blockhash's lifetime plus the time to finalize its last valid block. */
const CONFIRMATION_TIMEOUT_MS = 150_000;
const RPC_OUTAGE_TIMEOUT_MS = 30_000;

/** A signed or unsigned transaction. Resending the same signed bytes executes them at most once. */
export interface PreparedTransaction {
  transaction: Transaction;
  /** The blockhash's expiry height. Undefined for a durable nonce, or if the blockhash's age is unknown. */
  lastValidBlockHeight?: bigint;
}

/** The transaction may still execute. Pass `signed` to `sendAndConfirm` again; signing a new one could pay twice. */
export class OutcomeUnknown extends Failure {
  readonly signed: PreparedTransaction;

  constructor(signed: PreparedTransaction) {
    const signature = getSignatureFromTransaction(signed.transaction);
    super(
      "OutcomeUnknown",
      `Outcome unknown: the RPC node reported no status for transaction ${signature}. Do not sign it again yet.`,
    );
    this.signed = signed;
  }
}

export function buildTransaction(
  payer: Address,
  instructions: readonly Instruction[],
  blockhash = PLACEHOLDER_BLOCKHASH,
): Transaction {
  return pipe(
    createTransactionMessage({ version: "legacy" }),
    (message) => setTransactionMessageFeePayer(payer, message),
    (message) => setTransactionMessageLifetimeUsingBlockhash({ blockhash, lastValidBlockHeight: 0n }, message),
    (message) => appendTransactionMessageInstructions(instructions, message),
    compileTransaction,
  );
}

/** Appends the compute budget instructions last, so that the other instructions keep their indexes. */
function appendComputeBudget(
  instructions: readonly Instruction[],
  units: number,
  microLamports: bigint,
): Instruction[] {
  const budget = [getSetComputeUnitLimitInstruction({ units }), getSetComputeUnitPriceInstruction({ microLamports })];
  return [...instructions, ...budget];
}

/** Simulates an unsigned transaction and returns the compute units consumed. Throws if it fails. */
export async function simulateTransaction(
  chain: Chain,
  transaction: Transaction,
  keepLifetime = false,
): Promise<number> {
  const bytes = getBase64EncodedWireTransaction(transaction);
  const { value } = await (
    keepLifetime
      ? chain.rpc.simulateTransaction(bytes, { encoding: "base64" })
      : chain.rpc.simulateTransaction(bytes, { encoding: "base64", replaceRecentBlockhash: true })
  ).send();
  if (value.err)
    throw classifyTransactionError(
      value.err,
      getInstructionPrograms(transaction),
      chain.programAddress,
      value.logs ?? [],
    );
  return Number(value.unitsConsumed ?? MAX_COMPUTE_UNITS);
}

export function simulateInstructions(
  chain: Chain,
  payer: Address,
  instructions: readonly Instruction[],
): Promise<number> {
  return simulateTransaction(chain, buildTransaction(payer, appendComputeBudget(instructions, MAX_COMPUTE_UNITS, 0n)));
}

/** Returns the 75th percentile of `recentPrices`, or 0 if there are none. */
export function selectPriorityFee(recentPrices: readonly bigint[]): bigint {
  return recentPrices.toSorted((first, second) => Number(first - second))[Math.floor(recentPrices.length * 0.75)] ?? 0n;
}

/** Returns the compute unit price, in micro-lamports, recently paid to write the accounts of `instructions`. */
async function estimatePriorityFee(chain: Chain, instructions: readonly Instruction[]): Promise<bigint> {
  const writableAccounts = instructions
    .flatMap(({ accounts = [] }) => accounts)
    .filter(({ role }) => isWritableRole(role));
  const request = chain.rpc.getRecentPrioritizationFees(writableAccounts.map(({ address }) => address));
  // Some RPC nodes do not implement this method, and a priority fee is optional.
  const prices = (await request.send().catch(() => [])).map((fee) => fee.prioritizationFee);
  return selectPriorityFee(prices);
}

/**
 * Simulates `sample`, and returns a function that builds transactions with its compute budget and a recent blockhash.
 */
export async function createTransactionBuilder(
  chain: Chain,
  payer: Address,
  sample: readonly Instruction[],
): Promise<(instructions: readonly Instruction[]) => PreparedTransaction> {
  const [unitsConsumed, estimatedPrice] = await Promise.all([
    simulateInstructions(chain, payer, sample),
    estimatePriorityFee(chain, sample),
  ]);
  // The random term gives two identical payments with the same blockhash different signatures.
  const units = Math.min(Math.ceil(unitsConsumed * 1.2 + 1_000 + Math.random() * 2_048), MAX_COMPUTE_UNITS);
  const maxPrice = (MAX_PRIORITY_FEE * 1_000_000n) / BigInt(units);
  const { blockhash, lastValidBlockHeight } = (await chain.rpc.getLatestBlockhash().send()).value;
  const buildPreparedTransaction = (instructions: readonly Instruction[]) => ({
    transaction: buildTransaction(
      payer,
      appendComputeBudget(instructions, units, estimatedPrice < maxPrice ? estimatedPrice : maxPrice),
      blockhash,
    ),
    lastValidBlockHeight,
  });
  if (estimatedPrice > 0n) await simulateTransaction(chain, buildPreparedTransaction(sample).transaction);
  return buildPreparedTransaction;
}

export async function prepareTransaction(
  chain: Chain,
  payer: Address,
  instructions: readonly Instruction[],
): Promise<PreparedTransaction> {
  return (await createTransactionBuilder(chain, payer, instructions))(instructions);
}

/** Sends the transaction once. Errors are ignored, because the RPC node may have forwarded it before failing. */
export async function sendTransactionWithoutConfirmation(
  chain: Chain,
  { transaction }: PreparedTransaction,
): Promise<void> {
  const bytes = getBase64EncodedWireTransaction(transaction);
  await chain.rpc
    .sendTransaction(bytes, { encoding: "base64", skipPreflight: true })
    .send()
    .catch(() => undefined);
}

export async function signPreparedTransaction(
  prepared: PreparedTransaction,
  signers: readonly Signer[],
): Promise<PreparedTransaction> {
  let { transaction } = prepared;
  for (const signer of signers) transaction = await signer.signTransaction(transaction);
  if (Object.values(transaction.signatures).includes(null)) {
    throw new Failure("NotSigned", "A required signature is missing after signing. The transaction was not sent.");
  }
  // A wallet that modified the message may have replaced the blockhash.
  const isUnmodified = bytesEqual(transaction.messageBytes, prepared.transaction.messageBytes);
  return { transaction, lastValidBlockHeight: isUnmodified ? prepared.lastValidBlockHeight : undefined };
}

/** The RPC responses that determine a sent transaction's status. */
export interface StatusObservation {
  /** The `getSignatureStatuses` result, which is null if the RPC node has not seen the transaction. */
  status: { confirmationStatus: string | null; err: unknown } | null;
  /** The context slot of `status`. */
  statusSlot: bigint;
  finalizedSlot: bigint;
  finalizedBlockHeight: bigint;
  lastValidBlockHeight?: bigint;
}

export function classifyTransactionStatus(
  observation: StatusObservation,
): "pending" | "confirmed" | "failed" | "expired" {
  const { status, statusSlot, finalizedSlot, finalizedBlockHeight, lastValidBlockHeight } = observation;
  if (status?.confirmationStatus === "processed") return "pending";
  if (status) return status.err ? "failed" : "confirmed";
  const isBlockhashExpired = lastValidBlockHeight !== undefined && finalizedBlockHeight > lastValidBlockHeight;
  // Behind a load balancer, a null status may come from an RPC node that lags behind the finalized slot.
  return isBlockhashExpired && statusSlot >= finalizedSlot ? "expired" : "pending";
}

/** Returns whether the transaction is confirmed. Throws if it failed or expired. */
async function checkConfirmation(
  chain: Chain,
  { transaction, lastValidBlockHeight }: PreparedTransaction,
): Promise<boolean> {
  const signature = getSignatureFromTransaction(transaction);
  const [finalized, { context, value }] = await Promise.all([
    chain.rpc.getEpochInfo({ commitment: "finalized" }).send(),
    chain.rpc.getSignatureStatuses([signature], { searchTransactionHistory: true }).send(),
  ]);
  const [status = null] = value;
  const outcome = classifyTransactionStatus({
    status,
    statusSlot: context.slot,
    finalizedSlot: finalized.absoluteSlot,
    finalizedBlockHeight: finalized.blockHeight,
    lastValidBlockHeight,
  });
  if (outcome === "failed" && status?.err) {
    throw classifyTransactionError(status.err, getInstructionPrograms(transaction), chain.programAddress);
  }
  if (outcome === "expired") {
    throw new Failure(
      "TransactionExpired",
      `Transaction ${signature} expired before confirmation. No funds were transferred.`,
    );
  }
  return outcome === "confirmed";
}

/** Resends `signed` until it is confirmed, fails or expires. Never signs again. */
export async function sendAndConfirm(chain: Chain, signed: PreparedTransaction): Promise<Signature> {
  const startTime = Date.now();
  let [nextSendTime, lastResponseTime, pollIntervalMs] = [startTime, startTime, 50];
  while (Date.now() - startTime < CONFIRMATION_TIMEOUT_MS && Date.now() - lastResponseTime < RPC_OUTAGE_TIMEOUT_MS) {
    if (Date.now() >= nextSendTime) {
      await sendTransactionWithoutConfirmation(chain, signed);
      nextSendTime = Date.now() + RESEND_INTERVAL_MS;
    }
    await sleep(pollIntervalMs);
    pollIntervalMs = Math.min(pollIntervalMs * 1.5, 1_000);
    try {
      if (await checkConfirmation(chain, signed)) return getSignatureFromTransaction(signed.transaction);
      lastResponseTime = Date.now();
    } catch (error) {
      if (error instanceof Failure && !hasErrorCode(error, "NodeUnavailable")) throw error;
    }
  }
  throw new OutcomeUnknown(signed);
}

/** Signs `instructions` with `signers`, sends them and waits for confirmation. `signers[0]` is the fee payer. */
export async function sendInstructions(
  chain: Chain,
  instructions: readonly Instruction[],
  signers: readonly [Signer, ...Signer[]],
): Promise<Signature> {
  return sendAndConfirm(
    chain,
    await signPreparedTransaction(await prepareTransaction(chain, signers[0].address, instructions), signers),
  );
}
