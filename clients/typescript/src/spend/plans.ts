// Plans for a spend vault's owner. Creation and policy changes are in policy.ts.
import { type Address, createNoopSigner } from "@solana/kit";

import { formatAssetAmount, getTokenAccountInputs, ZERO_ADDRESS } from "../asset.ts";
import type { Chain } from "../chain.ts";
import { createInputError } from "../failure.ts";
import {
  getApproveRequestInstruction,
  getCloseSpendVaultInstruction,
  getRejectRequestInstruction,
  getSetPausedInstruction,
  getWithdrawInstruction,
  type Payment,
  type Request,
} from "../generated/index.ts";
import {
  checkBalance,
  type Plan,
  type PlanFact,
  planTokenAccountSetup,
  resolveRefundAccount,
  simulatePlan,
} from "../plan.ts";
import { addMemoAndReference } from "../solana-pay.ts";
import { escapeText } from "../text.ts";
import { requireVault, type StoredSpendVault } from "../vaults.ts";
import { getPaymentInput } from "./instructions.ts";
import { buildDepositInstruction } from "./policy.ts";
import { decodeRequestMemo, fetchSpendBalances } from "./state.ts";

export async function planDeposit(chain: Chain, owner: Address, address: Address, amount: bigint): Promise<Plan> {
  const { asset } = await requireVault(chain, "spend", address);
  await checkBalance(chain, owner, asset, amount);
  return simulatePlan(chain, {
    title: "Deposit",
    summary: `Move ${formatAssetAmount(amount, asset)} from your wallet into the vault.`,
    facts: [["Vault", address]],
    payer: owner,
    steps: [[await buildDepositInstruction(chain, owner, address, asset, amount)]],
  });
}

/** Fetches the vault, its balance and the instruction accounts for a transfer to `owner`. */
async function fetchWithdrawalContext(chain: Chain, owner: Address, address: Address) {
  const vault = await requireVault(chain, "spend", address);
  const [[balance = 0n], { destination, instructions, facts }] = await Promise.all([
    fetchSpendBalances(chain, [vault]),
    resolveRefundAccount(chain, vault.asset, owner),
  ]);
  const tokenInputs = getTokenAccountInputs(vault.asset, vault.state.custody.tokenAccount);
  const accounts = { owner: createNoopSigner(owner), vault: address, destination, ...tokenInputs };
  return { ...vault, balance, accounts, instructions, facts: [["Vault", address] as const, ...facts] };
}

export async function planWithdraw(chain: Chain, owner: Address, address: Address, amount: bigint): Promise<Plan> {
  const { asset, state, balance, accounts, instructions, facts } = await fetchWithdrawalContext(chain, owner, address);
  if (amount > balance)
    throw createInputError(
      "amount",
      `Amount ${formatAssetAmount(amount, asset)} exceeds the vault's balance of ${formatAssetAmount(balance, asset)}.`,
    );
  return simulatePlan(chain, {
    title: "Withdraw",
    summary: `Move ${formatAssetAmount(amount, asset)} from the vault to your wallet.`,
    facts,
    payer: owner,
    steps: [[...instructions, getWithdrawInstruction({ ...accounts, vaultId: state.vaultId, amount }, chain)]],
  });
}

export async function planCloseSpendVault(chain: Chain, owner: Address, address: Address): Promise<Plan> {
  const { asset, balance, accounts, instructions, facts } = await fetchWithdrawalContext(chain, owner, address);
  return simulatePlan(chain, {
    title: "Close this spend vault",
    summary: `Withdraw the remaining ${formatAssetAmount(balance, asset)} and reclaim the rent. The agent can no longer spend.`,
    facts,
    payer: owner,
    steps: [[...instructions, getCloseSpendVaultInstruction(accounts, chain)]],
  });
}

export function planSetPaused(chain: Chain, owner: Address, vault: Address, paused: boolean): Promise<Plan> {
  return simulatePlan(chain, {
    title: paused ? "Pause payments" : "Resume payments",
    summary: paused
      ? "Stop every payment from this vault until you resume. You can still withdraw."
      : "Let the agent pay again, within the policy.",
    facts: [["Vault", vault]],
    payer: owner,
    steps: [[getSetPausedInstruction({ owner: createNoopSigner(owner), vault, paused }, chain)]],
  });
}

/**
 * Uses the `request` that the owner reviewed. The program rejects a payee or amount that differs from its own record.
 */
function getRequestedPayment({ state }: StoredSpendVault, { sequence, payee, amount }: Request): Payment {
  return { createdSlot: state.createdSlot, sequence, payee, amount };
}

export async function planApprove(
  chain: Chain,
  owner: Address,
  vault: StoredSpendVault,
  request: Request,
): Promise<Plan> {
  const [memo, reference] = [
    decodeRequestMemo(request),
    request.reference === ZERO_ADDRESS ? undefined : request.reference,
  ];
  const accountSetup = await planTokenAccountSetup(chain, vault.asset, owner, request.payee);
  const approve = getApproveRequestInstruction(
    await getPaymentInput(vault, owner, getRequestedPayment(vault, request)),
    chain,
  );
  const memoFacts: PlanFact[] = memo ? [["Agent's memo, unchecked", `“${escapeText(memo)}”`]] : [];
  return simulatePlan(chain, {
    title: `Approve request ${request.sequence}`,
    summary: `Pay ${formatAssetAmount(request.amount, vault.asset)} from the vault. The payment is irreversible.`,
    facts: [["Payee", request.payee], ...memoFacts, ["Vault", vault.address], ...accountSetup.facts],
    payer: owner,
    steps: [[...accountSetup.instructions, ...addMemoAndReference(approve, memo, reference)]],
  });
}

export function planReject(chain: Chain, owner: Address, vault: StoredSpendVault, request: Request): Promise<Plan> {
  const input = { owner: createNoopSigner(owner), vault: vault.address, payment: getRequestedPayment(vault, request) };
  return simulatePlan(chain, {
    title: `Reject request ${request.sequence}`,
    summary: `Reject the payment of ${formatAssetAmount(request.amount, vault.asset)}. No funds are transferred.`,
    facts: [
      ["Payee", request.payee],
      ["Vault", vault.address],
    ],
    payer: owner,
    steps: [[getRejectRequestInstruction(input, chain)]],
  });
}
