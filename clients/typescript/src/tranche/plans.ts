import {
  AccountRole,
  type Address,
  createNoopSigner,
  getAddressEncoder,
  getProgramDerivedAddress,
  type Instruction,
} from "@solana/kit";

import { MAX_BASE_UNITS, sumAmounts } from "../amount.ts";
import {
  type Asset,
  describeAsset,
  fetchAsset,
  findAssetAccount,
  formatAssetAmount,
  getTokenAccountInputs,
  USDC_MINTS,
} from "../asset.ts";
import { decodeHex } from "../bytes.ts";
import type { Chain } from "../chain.ts";
import { createInputError } from "../failure.ts";
import {
  getClawbackInstruction,
  getCloseVaultInstruction,
  getInitializeVaultInstruction,
  getTrancheVaultSize,
} from "../generated/index.ts";
import { VAULT_TOKENS_SEED } from "../generated/tables.ts";
import { fetchPayoutWarnings, validateWallets } from "../payees.ts";
import {
  checkBalance,
  createRentFact,
  fetchProgramFact,
  type Plan,
  type PlanFact,
  planTokenAccountSetup,
  resolveRefundAccount,
  simulatePlan,
} from "../plan.ts";
import { formatDeadline } from "../text.ts";
import { decodeTokenAccountState, TOKEN_ACCOUNT_BYTES } from "../token.ts";
import {
  checkVaultAddressUnused,
  fetchVault,
  findVaultAddress,
  requireVault,
  type StoredTrancheVault,
} from "../vaults.ts";
import { decodePayload, getReleaseInstructions, type Proof } from "./proof.ts";
import { getLockedAmount, MAX_TRANCHES } from "./state.ts";

export interface Terms {
  vaultId: bigint;
  agent: Address;
  oracle: Address;
  asset: Asset;
  expiresAt: bigint;
  /** `specHash` is the packed suite's SHA-256, in hexadecimal. */
  milestones: { amount: bigint; specHash: string }[];
}

export async function fetchTrancheVaultRent(chain: Chain, asset: Asset): Promise<bigint> {
  const sizes = [getTrancheVaultSize(), ...(asset.token ? [TOKEN_ACCOUNT_BYTES] : [])];
  return sumAmounts(await Promise.all(sizes.map((size) => chain.fetchRentExemptMinimum(size))));
}

async function validateTerms(chain: Chain, { agent, asset, expiresAt, milestones }: Terms, now: bigint): Promise<void> {
  if (milestones.length < 1 || milestones.length > MAX_TRANCHES) {
    throw createInputError(
      "milestones",
      `The vault has ${milestones.length} milestones; expected 1 to ${MAX_TRANCHES}.`,
    );
  }
  if (expiresAt <= now)
    throw createInputError(
      "expires",
      `Expiry ${formatDeadline(expiresAt, now)} is not after the cluster's current time.`,
    );
  const minimumAmount = asset.token ? 1n : await chain.fetchRentExemptMinimum(0);
  for (const [index, { amount, specHash }] of milestones.entries()) {
    if (amount < minimumAmount)
      throw createInputError(
        `amount-${index}`,
        `The amount of milestone ${index} is below the minimum of ${formatAssetAmount(minimumAmount, asset)}.`,
      );
    if (!/^[0-9a-f]{64}$/.test(specHash))
      throw createInputError(
        `suite-${index}`,
        `Invalid spec hash for milestone ${index}: expected 64 lowercase hexadecimal digits.`,
      );
  }
  await validateWallets(chain, "agent", [agent]);
  const payee = await fetchVault(chain, agent);
  if (payee && payee.asset.token?.mint !== asset.token?.mint) {
    throw createInputError(
      "agent",
      `The agent is a spend vault for a different asset (${describeAsset(payee.asset)}), so it cannot spend the payout.`,
    );
  }
}

export async function planVault(chain: Chain, sponsor: Address, terms: Terms): Promise<Plan & { address: Address }> {
  const { vaultId, agent, oracle, asset, expiresAt, milestones } = terms;
  const { programAddress } = chain;
  const address = await findVaultAddress(chain, "tranche", sponsor, vaultId);
  const [now, rent, program, warnings] = await Promise.all([
    chain.fetchUnixTime(),
    fetchTrancheVaultRent(chain, asset),
    fetchProgramFact(chain),
    fetchPayoutWarnings(chain, asset, { payee: agent }),
    checkVaultAddressUnused(chain, address),
  ]);
  await validateTerms(chain, terms, now);
  const amounts = milestones.map(({ amount }) => amount);
  const total = sumAmounts(amounts);
  if (total > MAX_BASE_UNITS)
    throw createInputError("milestones", `The milestones total ${total} base units; the maximum is ${MAX_BASE_UNITS}.`);
  await checkBalance(chain, sponsor, asset, total, rent);
  if (agent === oracle) warnings.push("The agent is its own oracle, so it can pay itself without doing the work.");

  const seeds = [VAULT_TOKENS_SEED, getAddressEncoder().encode(address)];
  const [vaultTokens] = await getProgramDerivedAddress({ programAddress, seeds });
  const accounts = {
    sponsor: createNoopSigner(sponsor),
    vault: address,
    source: asset.token && (await findAssetAccount(asset, sponsor)),
    ...getTokenAccountInputs(asset, vaultTokens),
  };
  const specHashes = milestones.map(({ specHash }) => decodeHex(specHash));
  const input = { ...accounts, vaultId, agent, oracle, expiresAt, amounts, specHashes };
  const plan = await simulatePlan(chain, {
    title: "Fund this vault",
    summary: `Lock ${formatAssetAmount(total, asset)}. The terms cannot be changed or cancelled; what is unpaid at expiry is yours to claw back.`,
    facts: [
      ["Agent", agent],
      ["Oracle", oracle],
      ["Asset", describeAsset(asset)],
      ...milestones.map(({ amount, specHash }, index): PlanFact => [
        `Milestone ${index}`,
        `${formatAssetAmount(amount, asset)} for suite ${specHash}`,
      ]),
      ["Expires", formatDeadline(expiresAt, now)],
      program,
      createRentFact(rent),
    ],
    warnings,
    payer: sponsor,
    steps: [[getInitializeVaultInstruction(input, { programAddress })]],
  });
  return { ...plan, address };
}

/** `payer` can be any account. It pays the fee, and the rent of the agent's token account if that is missing. */
export async function planRelease(chain: Chain, payer: Address, proof: Proof): Promise<Plan> {
  const payload = decodePayload(proof);
  const vault = await requireVault(chain, "tranche", payload.vault);
  const accountSetup = await planTokenAccountSetup(chain, vault.asset, payer, vault.state.agent);
  return simulatePlan(chain, {
    title: `Release milestone ${payload.milestoneIdx}`,
    summary: `Pay ${formatAssetAmount(payload.amount, vault.asset)} to the vault's agent.`,
    facts: [["Vault", vault.address], ["Agent", vault.state.agent], ...accountSetup.facts],
    payer,
    steps: [[...accountSetup.instructions, ...getReleaseInstructions(vault, proof, chain.programAddress)]],
  });
}

/** Fetches the vault and the instruction accounts for a refund to `sponsor`. */
async function fetchRefundContext(chain: Chain, sponsor: Address, address: Address) {
  const vault = await requireVault(chain, "tranche", address);
  const { destination, instructions, facts } = await resolveRefundAccount(chain, vault.asset, sponsor);
  const tokens = getTokenAccountInputs(vault.asset, vault.state.custody.tokenAccount);
  const accounts = { sponsor: createNoopSigner(sponsor), vault: address, destination, ...tokens };
  return { vault, accounts, instructions, facts: [["Vault", address] as const, ...facts] };
}

export async function planClawback(chain: Chain, sponsor: Address, address: Address): Promise<Plan> {
  const { vault, accounts, instructions, facts } = await fetchRefundContext(chain, sponsor, address);
  return simulatePlan(chain, {
    title: "Claw back",
    summary: `Refund the unreleased ${formatAssetAmount(getLockedAmount(vault.state), vault.asset)} to your wallet. Released tranches are unaffected.`,
    facts,
    payer: sponsor,
    steps: [[...instructions, getClawbackInstruction(accounts, chain)]],
  });
}

/**
 * Returns the assets with a balance in an associated token account of the vault's address. Checks only the vault's mint
 * and USDC, because an untrusted mint could make `close_vault` fail.
 */
async function fetchExtraAssets(chain: Chain, { address, asset }: StoredTrancheVault): Promise<Asset[]> {
  const usdc = USDC_MINTS[(await chain.fetchNetwork()).cluster];
  const trustedAssets = [
    ...(asset.token ? [asset] : []),
    ...(usdc && asset.symbol !== "USDC" ? [await fetchAsset(chain, usdc)] : []),
  ];
  const accounts = await chain.fetchAccounts(
    await Promise.all(trustedAssets.map((extraAsset) => findAssetAccount(extraAsset, address))),
  );
  return trustedAssets.filter((_, index) => {
    const tokens = decodeTokenAccountState(accounts[index]);
    return tokens && tokens.amount > 0n && !tokens.isFrozen;
  });
}

export async function planCloseVault(chain: Chain, sponsor: Address, address: Address): Promise<Plan> {
  const { vault, accounts, instructions, facts } = await fetchRefundContext(chain, sponsor, address);
  const close = getCloseVaultInstruction(accounts, chain);
  const accountMetas: NonNullable<Instruction["accounts"]>[number][] = [...close.accounts];
  for (const extraAsset of await fetchExtraAssets(chain, vault)) {
    if (!extraAsset.token) continue;
    let { destination } = accounts;
    if (extraAsset !== vault.asset) {
      const refundAccount = await resolveRefundAccount(chain, extraAsset, sponsor);
      destination = refundAccount.destination;
      instructions.push(...refundAccount.instructions);
      facts.push(...refundAccount.facts);
    }
    accountMetas.push(
      { address: await findAssetAccount(extraAsset, address), role: AccountRole.WRITABLE },
      { address: extraAsset.token.mint, role: AccountRole.READONLY },
      { address: extraAsset.token.tokenProgram, role: AccountRole.READONLY },
      { address: destination, role: AccountRole.WRITABLE },
    );
  }
  return simulatePlan(chain, {
    title: "Close this vault",
    summary:
      "Reclaim the vault's rent and any extra deposits. A closed vault is no longer listed, so download its paid work first.",
    facts,
    payer: sponsor,
    steps: [[...instructions, { ...close, accounts: accountMetas }]],
  });
}
