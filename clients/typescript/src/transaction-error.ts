import { SYSTEM_ERROR__RESULT_WITH_NEGATIVE_LAMPORTS, SYSTEM_PROGRAM_ADDRESS } from "@solana-program/system";
import { ASSOCIATED_TOKEN_PROGRAM_ADDRESS, TOKEN_2022_ERROR__INSUFFICIENT_FUNDS } from "@solana-program/token-2022";
import {
  type Address,
  getCompiledTransactionMessageDecoder,
  type Transaction,
  type TransactionError,
} from "@solana/kit";

import { UPGRADEABLE_LOADER } from "./deployment.ts";
import { Failure } from "./failure.ts";
import { PROGRAM_ERRORS } from "./generated/tables.ts";
import { escapeText } from "./text.ts";
import { isTokenProgram } from "./token.ts";
import { ED25519_PROGRAM } from "./tranche/proof.ts";

/** Kit returns the numbers of an `InstructionError` as bigints from some RPC methods. */
type InstructionError = [index: number | bigint, cause: string | { Custom?: number | bigint }];

/** The System program, and programs whose only custom error 1 is the System program's, propagated from a CPI. */
const LAMPORT_TRANSFER_PROGRAMS: Address[] = [
  SYSTEM_PROGRAM_ADDRESS,
  ASSOCIATED_TOKEN_PROGRAM_ADDRESS,
  UPGRADEABLE_LOADER,
];

const createBalanceError = (balanceName: string) =>
  new Failure("InsufficientBalance", `The wallet has insufficient ${balanceName}.`);

const formatRpcError = (error: unknown) =>
  escapeText(JSON.stringify(error, (_, value: unknown) => (typeof value === "bigint" ? Number(value) : value)));

/** Returns the program of each top-level instruction of `transaction`. */
export function getInstructionPrograms(transaction: Transaction): (Address | undefined)[] {
  const message = getCompiledTransactionMessageDecoder().decode(transaction.messageBytes);
  const instructions = "instructions" in message ? message.instructions : [];
  return instructions.map(({ programAddressIndex }) => message.staticAccounts[programAddressIndex]);
}

function classifyCustomError(code: number, failedProgram: Address, programAddress: Address): Failure | undefined {
  const isLamportShortfall = code === SYSTEM_ERROR__RESULT_WITH_NEGATIVE_LAMPORTS;
  const isTokenShortfall = code === TOKEN_2022_ERROR__INSUFFICIENT_FUNDS;
  if (failedProgram === programAddress) {
    const programError = PROGRAM_ERRORS[code];
    if (programError) return new Failure(programError.name, `${programError.message}.`);
    // Anchor's error codes start at 100, so a lower code comes from a CPI to the System program or a token program.
    return isLamportShortfall ? createBalanceError("SOL or tokens") : undefined;
  }
  if (isLamportShortfall && LAMPORT_TRANSFER_PROGRAMS.includes(failedProgram)) return createBalanceError("SOL");
  return isTokenShortfall && isTokenProgram(failedProgram) ? createBalanceError("tokens") : undefined;
}

/**
 * Converts a runtime `error` to a `Failure`. The code depends only on `error` and on the failing instruction's entry in
 * `instructionPrograms`; `logs` adds diagnostic text to the message of an otherwise unclassified error.
 */
export function classifyTransactionError(
  error: TransactionError,
  instructionPrograms: readonly (Address | undefined)[],
  programAddress: Address,
  logs: readonly string[] = [],
): Failure {
  if (error === "AccountNotFound" || error === "InsufficientFundsForFee") return createBalanceError("SOL for the fee");
  if (error === "BlockhashNotFound") return new Failure("Expired", "The transaction's blockhash has expired.");
  if (error === "ProgramAccountNotFound") {
    return new Failure("ProgramNotDeployed", `Program ${programAddress} is not deployed on this cluster.`);
  }
  if (typeof error === "object" && "InsufficientFundsForRent" in error) {
    const accountIndex: number | bigint = error.InsufficientFundsForRent.account_index;
    if (BigInt(accountIndex) === 0n) return createBalanceError("SOL to remain rent-exempt");
    return new Failure("BelowRentMinimum", `Account ${accountIndex} of the transaction would not be rent-exempt.`);
  }
  if (typeof error === "string" || !("InstructionError" in error)) {
    return new Failure("TransactionRefused", `The transaction failed with ${formatRpcError(error)}.`);
  }

  const [index, cause] = error.InstructionError as InstructionError;
  const failedProgram = instructionPrograms[Number(index)];
  if (failedProgram === ED25519_PROGRAM) {
    return new Failure("InvalidProofSignature", "proof.signature is not valid for proof.payload and proof.oracle.");
  }
  const customCode = typeof cause === "object" ? Number(cause.Custom) : NaN;
  const classified = failedProgram && classifyCustomError(customCode, failedProgram, programAddress);
  if (classified) return classified;

  const errorLog = logs.findLast((line) => line.startsWith("Program log: ") && line.includes("Error"));
  const suffix = errorLog ? ` (${escapeText(errorLog)})` : "";
  const message = `Instruction ${index} (program ${failedProgram ?? "unknown"}) failed with ${formatRpcError(cause)}${suffix}.`;
  return new Failure("TransactionRefused", message);
}
