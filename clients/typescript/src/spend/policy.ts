// Plans that create a spend vault and change its policy.
import { getTransferSolInstruction } from "@solana-program/system";
import { type Address, createNoopSigner, type Instruction } from "@solana/kit";

import {
  type Asset,
  describeAsset,
  fetchMissingAccountRent,
  findAssetAccount,
  formatAssetAmount,
  getTokenAccountInputs,
  SOL,
} from "../asset.ts";
import type { Chain } from "../chain.ts";
import { createInputError, Failure } from "../failure.ts";
import {
  getDepositInstruction,
  getInitializeSpendVaultInstruction,
  getSetAgentInstruction,
  getSetPolicyInstruction,
  getSpendVaultSize,
  type Limits,
  type SpendVault,
} from "../generated/index.ts";
import { fetchPayoutWarnings, validateWallets } from "../payees.ts";
import { checkBalance, createRentFact, fetchProgramFact, type Plan, type PlanFact, simulatePlan } from "../plan.ts";
import { formatDeadline } from "../text.ts";
import { checkVaultAddressUnused, findVaultAddress, requireVault } from "../vaults.ts";
import { splitInitialAllowlist, splitPolicyChange } from "./policy-steps.ts";
import { getAllowlist, MAX_PAYEES } from "./state.ts";

export interface Policy {
  agent: Address;
  limits: Limits;
  allowlist: Address[];
}

export interface NewSpendVault extends Policy {
  vaultId: bigint;
  asset: Asset;
  deposit: bigint;
  /** The lamports transferred to the agent's address to pay its transaction fees. */
  agentLamports: bigint;
}

export function describeLimits(limits: Limits, asset: Asset, now: bigint): PlanFact[] {
  return [
    ["Per payment", formatAssetAmount(limits.perPaymentCap, asset)],
    ["In any 24 hours", formatAssetAmount(limits.dailyCap, asset)],
    ["In any 7 days", formatAssetAmount(limits.weeklyCap, asset)],
    ["Asks the owner above", formatAssetAmount(limits.approvalThreshold, asset)],
    ["Expires", formatDeadline(limits.expiresAt, now)],
  ];
}

async function validatePolicy(
  chain: Chain,
  owner: Address,
  { agent, limits, allowlist }: Policy,
  now: bigint,
): Promise<void> {
  if (agent === owner)
    throw createInputError(
      "agent",
      `The agent must differ from the owner, ${owner}, whose withdrawals the policy does not limit.`,
    );
  if (limits.expiresAt <= now)
    throw createInputError(
      "expires",
      `Expiry ${formatDeadline(limits.expiresAt, now)} is not after the cluster's current time.`,
    );
  if (new Set(allowlist).size > MAX_PAYEES)
    throw createInputError(
      "allowlist",
      `The allowlist has ${new Set(allowlist).size} payees; the maximum is ${MAX_PAYEES}.`,
    );
  await Promise.all([validateWallets(chain, "agent", [agent]), validateWallets(chain, "allowlist", allowlist)]);
}

export async function buildDepositInstruction(
  chain: Chain,
  owner: Address,
  vault: Address,
  asset: Asset,
  amount: bigint,
): Promise<Instruction> {
  const [source, vaultTokens] = await Promise.all([findAssetAccount(asset, owner), findAssetAccount(asset, vault)]);
  const accounts = { owner: createNoopSigner(owner), vault, source: asset.token && source };
  return getDepositInstruction({ ...accounts, ...getTokenAccountInputs(asset, vaultTokens), amount }, chain);
}

export async function planSpendVault(
  chain: Chain,
  owner: Address,
  vault: NewSpendVault,
): Promise<Plan & { address: Address }> {
  const { vaultId, agent, limits, asset, deposit, agentLamports } = vault;
  const address = await findVaultAddress(chain, "spend", owner, vaultId);
  const [now, accountRent, tokenRent, program, warnings] = await Promise.all([
    chain.fetchUnixTime(),
    chain.fetchRentExemptMinimum(getSpendVaultSize()),
    fetchMissingAccountRent(chain, asset, address),
    fetchProgramFact(chain),
    fetchPayoutWarnings(chain, asset, {}),
    checkVaultAddressUnused(chain, address),
  ]);
  await validatePolicy(chain, owner, vault, now);
  await checkBalance(chain, owner, asset, deposit, accountRent + tokenRent + agentLamports);

  const payees = [...new Set(vault.allowlist)];
  const accounts = { owner: createNoopSigner(owner), vault: address };
  const tokenInputs = getTokenAccountInputs(asset, await findAssetAccount(asset, address));
  const { initial: allowlist, steps: additions } = splitInitialAllowlist(payees);
  const firstStep: Instruction[] = [
    getInitializeSpendVaultInstruction({ ...accounts, ...tokenInputs, vaultId, agent, limits, allowlist }, chain),
  ];
  const facts: PlanFact[] = [["Agent", agent], ["Asset", describeAsset(asset)], ...describeLimits(limits, asset, now)];
  facts.push(...payees.map((payee): PlanFact => ["May pay", payee]), program, createRentFact(accountRent + tokenRent));
  if (payees.length === 0) warnings.push("The allowlist is empty, so every payment will be rejected.");
  if (deposit > 0n) firstStep.push(await buildDepositInstruction(chain, owner, address, asset, deposit));
  if (agentLamports > 0n) {
    firstStep.push(getTransferSolInstruction({ source: accounts.owner, destination: agent, amount: agentLamports }));
    facts.push(["Agent's fees", `You also transfer ${formatAssetAmount(agentLamports, SOL)} to the agent's address`]);
  }
  const laterSteps = additions.map(({ add }) => [
    getSetPolicyInstruction({ ...accounts, limits: null, remove: [], add }, chain),
  ]);
  const plan = await simulatePlan(chain, {
    title: "Create this spend vault",
    summary: `Deposit ${formatAssetAmount(deposit, asset)} for the agent to spend within these limits. You can pause or withdraw at any time.`,
    facts,
    warnings,
    payer: owner,
    steps: [firstStep, ...laterSteps],
  });
  return { ...plan, address };
}

function describePolicyChange(vault: SpendVault, policy: Policy, asset: Asset, now: bigint): PlanFact[] {
  const previousLimits = describeLimits(vault.limits, asset, now);
  const facts = describeLimits(policy.limits, asset, now).flatMap(([label, value], index): PlanFact[] => {
    const previousValue = previousLimits[index]?.[1] ?? "";
    return previousValue === value ? [] : [[label, `${value}, instead of ${previousValue}`]];
  });
  return policy.agent === vault.agent ? facts : [["New agent", `${policy.agent}. Open requests are voided.`], ...facts];
}

/** Plans the change from the vault's current policy to `policy`. `splitPolicyChange` defines the order of the steps. */
export async function planSetPolicy(chain: Chain, owner: Address, address: Address, policy: Policy): Promise<Plan> {
  const { state, asset, now } = await requireVault(chain, "spend", address);
  await validatePolicy(chain, owner, policy, now);
  const policySteps = splitPolicyChange(getAllowlist(state), policy.allowlist);
  const facts = [
    ...describePolicyChange(state, policy, asset, now),
    ...policySteps.flatMap(({ remove }) => remove).map((payee): PlanFact => ["Remove payee", payee]),
    ...policySteps.flatMap(({ add }) => add).map((payee): PlanFact => ["Add payee", payee]),
  ];
  if (facts.length === 0)
    throw new Failure("NothingToChange", "The new policy is identical to the vault's current policy.");

  const accounts = { owner: createNoopSigner(owner), vault: address };
  const [firstStep = [], ...laterSteps] = policySteps.map(({ setsLimits, remove, add }): Instruction[] => [
    ...(setsLimits && policy.agent !== state.agent
      ? [getSetAgentInstruction({ ...accounts, agent: policy.agent }, chain)]
      : []),
    getSetPolicyInstruction({ ...accounts, limits: setsLimits ? policy.limits : null, remove, add }, chain),
  ]);
  return simulatePlan(chain, {
    title: "Change the policy",
    summary: "Apply only these changes. Past payments still count against the caps.",
    facts: [["Vault", address], ...facts],
    warnings: policy.allowlist.length === 0 ? ["The new allowlist is empty, so every payment will be rejected."] : [],
    payer: owner,
    steps: [firstStep, ...laterSteps],
  });
}
