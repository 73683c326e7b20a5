// Creates sample vaults through the client, for the demo and as test fixtures.
import { readFileSync } from "node:fs";

import type { Address } from "@solana/kit";
import {
  type Asset,
  type Chain,
  executePlan,
  generateVaultId,
  getPayInstructions,
  type Invoice,
  parseAmount,
  planSpendVault,
  planVault,
  requireVault,
  sendInstructions,
  type Signer,
  SOL,
} from "@tranchelock/client";

import type { TestKey } from "./localnet.ts";
import type { TestWalletKey } from "./wallet.ts";

export const SECONDS_PER_DAY = 86_400n;

export const parseUnits = (text: string, asset = SOL): bigint => parseAmount("amount", text, asset.decimals);

export const readTestWalletKey = ({ address, file }: TestKey): TestWalletKey => ({
  address,
  secret: JSON.parse(readFileSync(file, "utf8")) as number[],
});

interface SampleTerms {
  agent: Address;
  oracle: Address;
  asset?: Asset;
  days: bigint;
  milestones: { amount: bigint; specHash: string }[];
}

export async function fundTrancheVault(
  chain: Chain,
  sponsor: Signer,
  { days, asset = SOL, ...terms }: SampleTerms,
): Promise<Address> {
  const expiresAt = (await chain.fetchUnixTime()) + days * SECONDS_PER_DAY;
  const plan = await planVault(chain, sponsor.address, { ...terms, asset, expiresAt, vaultId: generateVaultId() });
  await executePlan(chain, plan, sponsor);
  return plan.address;
}

/**
 * Creates a spend vault with a balance of 20, caps of 3 per payment, 4 per day and 12 per week, and an approval
 * threshold of 1.
 */
export async function fundSpendVault(
  chain: Chain,
  owner: Signer,
  agent: Address,
  allowlist: Address[],
  asset = SOL,
): Promise<Address> {
  const limits = {
    perPaymentCap: parseUnits("3", asset),
    dailyCap: parseUnits("4", asset),
    weeklyCap: parseUnits("12", asset),
    approvalThreshold: parseUnits("1", asset),
    expiresAt: (await chain.fetchUnixTime()) + 90n * SECONDS_PER_DAY,
  };
  const funds = { asset, deposit: parseUnits("20", asset), agentLamports: 0n };
  const plan = await planSpendVault(chain, owner.address, {
    ...funds,
    vaultId: generateVaultId(),
    agent,
    limits,
    allowlist,
  });
  await executePlan(chain, plan, owner);
  return plan.address;
}

/** Sends a payment or, above the approval threshold, a payment request. */
export async function payInvoice(chain: Chain, agent: Signer, vault: Address, invoice: Invoice): Promise<void> {
  await sendInstructions(chain, await getPayInstructions(chain, await requireVault(chain, "spend", vault), invoice), [
    agent,
  ]);
}
