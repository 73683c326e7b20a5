// Decodes an unsigned transfer built by the desk. The bytes passed through a model, so they are untrusted.
import {
  getAdvanceNonceAccountInstruction,
  getTransferSolInstruction,
  getTransferSolInstructionDataDecoder,
  SYSTEM_PROGRAM_ADDRESS,
} from "@solana-program/system";
import {
  ASSOCIATED_TOKEN_PROGRAM_ADDRESS,
  getTransferCheckedInstruction,
  getTransferCheckedInstructionDataDecoder,
  getTransferCheckedWithFeeInstruction,
  getTransferCheckedWithFeeInstructionDataDecoder,
  TRANSFER_CHECKED_WITH_FEE_DISCRIMINATOR,
} from "@solana-program/token-2022";
import {
  type Address,
  type Blockhash,
  createNoopSigner,
  decompileTransactionMessage,
  getCompiledTransactionMessageDecoder,
  getCompiledTransactionMessageEncoder,
  getTransactionDecoder,
  type Instruction,
  type Transaction,
} from "@solana/kit";

import { type Asset, findAssetAccount, getCreateTokenAccountInstructions, SOL } from "../asset.ts";
import { decodeBase64, decodeUtf8, encodeHex } from "../bytes.ts";
import { Failure } from "../failure.ts";
import { buildTransaction } from "../send.ts";
import { addMemoAndReference, MEMO_PROGRAM } from "../solana-pay.ts";
import { isTokenProgram } from "../token.ts";

const MAX_TRANSACTION_BYTES = 1232;
/** The bytes before an unsigned transaction's message, in hexadecimal: a signature count of 1 and a zeroed signature. */
const UNSIGNED_PREFIX = `01${"00".repeat(64)}`;

export interface Transfer {
  sender: Address;
  recipient: Address;
  amount: bigint;
  /** The asset as encoded in the transaction. `planTransfer` verifies it against the mint. */
  asset: Asset;
  /** The Token-2022 transfer fee, which is deducted from `amount`. */
  fee?: bigint;
  memo?: string;
  reference?: Address;
  nonceAccount?: Address;
  /** The recent blockhash or, if `nonceAccount` is set, the nonce value. */
  blockhash: Blockhash;
  transaction: Transaction;
}

function decodeMessage(transaction: Transaction) {
  const compiled = getCompiledTransactionMessageDecoder().decode(transaction.messageBytes);
  const instructions: readonly Instruction[] = decompileTransactionMessage(compiled).instructions;
  return { compiled, instructions };
}

/** Serializes a message independently of the order of its account table, which Kit and the Rust SDK sort differently. */
function canonicalizeMessage(transaction: Transaction): string {
  const { compiled, instructions } = decodeMessage(transaction);
  const { version, header, lifetimeToken, staticAccounts } = compiled;
  const calls = instructions.map(({ programAddress, accounts = [], data }) => [
    programAddress,
    accounts,
    data && encodeHex(data),
  ]);
  return JSON.stringify([version, header, lifetimeToken, staticAccounts[0], staticAccounts.toSorted(), calls]);
}

function getAccountAddress(instruction: Instruction | undefined, index: number): Address {
  const account = instruction?.accounts?.[index];
  if (!account) throw new RangeError(`The instruction has no account at index ${index}.`);
  return account.address;
}

/** Reads the fields from their positions in a well-formed transfer, without validating the transaction. */
function extractTransferFields(transaction: Transaction): Transfer {
  const { compiled, instructions } = decodeMessage(transaction);
  const transfer = instructions.at(-1);
  const findPrecedingInstruction = (program: Address) =>
    instructions.slice(0, -1).find(({ programAddress }) => programAddress === program);
  const advanceNonce = findPrecedingInstruction(SYSTEM_PROGRAM_ADDRESS);
  const memo = findPrecedingInstruction(MEMO_PROGRAM)?.data;
  const commonFields = {
    memo: memo && decodeUtf8(memo),
    nonceAccount: advanceNonce && getAccountAddress(advanceNonce, 0),
    blockhash: compiled.lifetimeToken as Blockhash,
    transaction,
  };
  const data = transfer?.data ?? new Uint8Array();
  if (!transfer || !isTokenProgram(transfer.programAddress)) {
    return {
      ...commonFields,
      sender: getAccountAddress(transfer, 0),
      recipient: getAccountAddress(transfer, 1),
      reference: transfer?.accounts?.[2]?.address,
      asset: SOL,
      amount: getTransferSolInstructionDataDecoder().decode(data).amount,
    };
  }
  const { amount, decimals, fee } =
    data[0] === TRANSFER_CHECKED_WITH_FEE_DISCRIMINATOR
      ? getTransferCheckedWithFeeInstructionDataDecoder().decode(data)
      : { ...getTransferCheckedInstructionDataDecoder().decode(data), fee: undefined };
  return {
    ...commonFields,
    sender: getAccountAddress(transfer, 3),
    recipient: getAccountAddress(findPrecedingInstruction(ASSOCIATED_TOKEN_PROGRAM_ADDRESS), 2),
    reference: transfer.accounts?.[4]?.address,
    asset: { token: { mint: getAccountAddress(transfer, 1), tokenProgram: transfer.programAddress }, decimals },
    amount,
    fee,
  };
}

async function buildTransferInstruction({ sender, recipient, amount, asset, fee }: Transfer): Promise<Instruction> {
  const authority = createNoopSigner(sender);
  if (!asset.token) return getTransferSolInstruction({ source: authority, destination: recipient, amount });
  const [source, destination] = await Promise.all([
    findAssetAccount(asset, sender),
    findAssetAccount(asset, recipient),
  ]);
  const input = { source, destination, authority, amount, mint: asset.token.mint, decimals: asset.decimals };
  if (fee === undefined) return getTransferCheckedInstruction(input, { programAddress: asset.token.tokenProgram });
  // Only Token-2022 has this instruction, so the program is not taken from the transaction.
  return getTransferCheckedWithFeeInstruction({ ...input, fee });
}

async function rebuildTransaction(transfer: Transfer): Promise<Transaction> {
  const { sender, recipient, asset, memo, reference, nonceAccount, blockhash } = transfer;
  const nonceAuthority = createNoopSigner(sender);
  const instructions = [
    ...(nonceAccount ? [getAdvanceNonceAccountInstruction({ nonceAccount, nonceAuthority })] : []),
    ...(await getCreateTokenAccountInstructions(asset, sender, recipient)),
    ...addMemoAndReference(await buildTransferInstruction(transfer), memo, reference),
  ];
  const referenceUses = instructions
    .flatMap(({ programAddress, accounts = [] }) => [programAddress, ...accounts.map(({ address }) => address)])
    .filter((address) => address === reference);
  if (referenceUses.length > 1) throw new RangeError("The reference is also an account of the transfer.");
  return buildTransaction(sender, instructions, blockhash);
}

function extractTransactionBytes(text: string): Uint8Array {
  // Chat clients and terminals wrap long lines.
  const compactText = text.replace(/\s/g, "");
  const base64 = /"unsigned_transaction_base64":"([^"]*)"/.exec(compactText)?.[1] ?? compactText;
  try {
    if (base64) return decodeBase64(base64);
  } catch {
    // Invalid base64 and empty input share the error below.
  }
  throw new Failure(
    "NotBase64",
    "The input is empty or not base64. Paste the full value of unsigned_transaction_base64.",
    "transaction",
  );
}

/**
 * Decodes `text`, which is a base64 transaction or the desk's JSON response. The transaction is rebuilt from the decoded
 * fields and must match, so it can have no effect that the fields do not describe.
 */
export async function decodeTransfer(text: string): Promise<Transfer> {
  const bytes = extractTransactionBytes(text);
  try {
    if (bytes.length <= MAX_TRANSACTION_BYTES) {
      const transaction = getTransactionDecoder().decode(bytes);
      const messageBytes = getCompiledTransactionMessageEncoder().encode(decodeMessage(transaction).compiled);
      const isCanonical = encodeHex(bytes) === UNSIGNED_PREFIX + encodeHex(messageBytes);
      const transfer = extractTransferFields(transaction);
      if (isCanonical && canonicalizeMessage(await rebuildTransaction(transfer)) === canonicalizeMessage(transaction))
        return transfer;
    }
  } catch {
    // A malformed transaction and one with other instructions share the error below.
  }
  const message =
    "The transaction is not a single unsigned transfer in the desk's format. Do not sign it with any tool.";
  throw new Failure("NotAPlainTransfer", message, "transaction");
}
