import { type Address, createNoopSigner, type Instruction } from "@solana/kit";

import { findAssetAccountWithBump, getCreateTokenAccountInstructions, getTokenAccountInputs } from "../asset.ts";
import { encodeUtf8 } from "../bytes.ts";
import type { Chain } from "../chain.ts";
import { createInputError } from "../failure.ts";
import { getRequestPaymentInstruction, getSpendInstruction, type Payment } from "../generated/index.ts";
import { addMemoAndReference } from "../solana-pay.ts";
import type { StoredSpendVault } from "../vaults.ts";

const MAX_MEMO_BYTES = 128;

export interface Invoice {
  payee: Address;
  amount: bigint;
  memo?: string;
  reference?: Address;
}

/** Returns the accounts and arguments common to the `spend` and `approve_request` instructions. */
export async function getPaymentInput(
  { address, asset, state }: StoredSpendVault,
  authority: Address,
  payment: Payment,
) {
  const [destination, destinationBump] = await findAssetAccountWithBump(asset, payment.payee);
  const accounts = { authority: createNoopSigner(authority), vault: address, destination };
  return { ...accounts, ...getTokenAccountInputs(asset, state.custody.tokenAccount), payment, destinationBump };
}

/**
 * Returns a `spend` instruction or, above the approval threshold, `request_payment`. The instruction uses `vault`'s
 * sequence number, so a retry with the same `vault` value executes at most once.
 */
export async function getPayInstructions(
  chain: Chain,
  vault: StoredSpendVault,
  invoice: Invoice,
): Promise<Instruction[]> {
  const { payee, amount, memo = "", reference } = invoice;
  const memoBytes = encodeUtf8(memo).length;
  if (memoBytes > MAX_MEMO_BYTES)
    throw createInputError("memo", `The memo is ${memoBytes} bytes; the maximum is ${MAX_MEMO_BYTES}.`);
  const { agent, createdSlot, nextSequence, limits } = vault.state;
  const payment = { createdSlot, sequence: nextSequence, payee, amount };
  if (amount > limits.approvalThreshold) {
    const input = { agent: createNoopSigner(agent), vault: vault.address, payment, memo, reference: reference ?? null };
    return [getRequestPaymentInstruction(input, chain)];
  }
  const spend = getSpendInstruction(await getPaymentInput(vault, agent, payment), chain);
  return [
    ...(await getCreateTokenAccountInstructions(vault.asset, agent, payee)),
    ...addMemoAndReference(spend, memo, reference),
  ];
}
