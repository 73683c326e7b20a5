// A plan describes an operation's transactions. It is validated and simulated before a signature is requested.
import { type Address, bytesEqual, type Instruction, parseBase64RpcAccount, type Signature } from "@solana/kit";

import {
  type Asset,
  fetchMissingAccountRent,
  findAssetAccount,
  formatAssetAmount,
  getAccountBalance,
  getCreateTokenAccountInstructions,
  SOL,
} from "./asset.ts";
import type { Chain } from "./chain.ts";
import { describeDeployment, fetchDeployment } from "./deployment.ts";
import { Failure } from "./failure.ts";
import {
  LAMPORTS_PER_SIGNATURE,
  MAX_PRIORITY_FEE,
  type PreparedTransaction,
  prepareTransaction,
  sendAndConfirm,
  signPreparedTransaction,
  simulateInstructions,
} from "./send.ts";
import type { Signer } from "./signer.ts";
import { decodeTokenAccountState, type TokenAccountState } from "./token.ts";

/** A label and its display value. Untrusted text in `value` is already escaped. */
export type PlanFact = readonly [label: string, value: string];

/** The instructions of one transaction, or a compiled transaction that must be signed unmodified. */
export type PlanStep = readonly Instruction[] | PreparedTransaction;

export interface Plan {
  title: string;
  /** One or two sentences describing the effect of signing. */
  summary: string;
  facts: PlanFact[];
  warnings: string[];
  payer: Address;
  /** Sent in order. The first has passed simulation; each later step is simulated just before it is signed. */
  steps: PlanStep[];
}

/** Instructions that must precede a transfer, and their description for the signer. */
interface AccountSetup {
  instructions: Instruction[];
  facts: PlanFact[];
}

type PlanDraft = Omit<Plan, "steps" | "facts" | "warnings"> &
  Partial<Pick<Plan, "facts" | "warnings">> & { steps: [Instruction[], ...Instruction[][]] };

export async function simulatePlan(chain: Chain, { facts = [], warnings = [], ...draft }: PlanDraft): Promise<Plan> {
  await simulateInstructions(chain, draft.payer, draft.steps[0]);
  // Two signature fees, because a release also pays for the Ed25519 precompile's signature.
  const fee = BigInt(draft.steps.length) * (2n * LAMPORTS_PER_SIGNATURE + MAX_PRIORITY_FEE);
  return { ...draft, warnings, facts: [...facts, ["Network fee", `At most ${formatAssetAmount(fee, SOL)}`]] };
}

export async function signStep(chain: Chain, plan: Plan, step: PlanStep, signer: Signer): Promise<PreparedTransaction> {
  if (signer.address !== plan.payer) {
    throw new Failure("WrongSigner", `The signer is ${signer.address}; expected ${plan.payer}.`);
  }
  if (!("transaction" in step)) {
    return signPreparedTransaction(await prepareTransaction(chain, plan.payer, step), [signer]);
  }
  const signed = await signPreparedTransaction(step, [signer]);
  // A modified message has a different signature, so it could execute in addition to the original.
  if (!bytesEqual(signed.transaction.messageBytes, step.transaction.messageBytes)) {
    throw new Failure(
      "TransactionChanged",
      "The wallet modified the transaction message, so the transaction was not sent.",
    );
  }
  return signed;
}

/** Signs, sends and confirms each step of `plan` in order. Returns the transaction signatures. */
export async function executePlan(chain: Chain, plan: Plan, signer: Signer): Promise<Signature[]> {
  const signatures = [];
  for (const step of plan.steps)
    signatures.push(await sendAndConfirm(chain, await signStep(chain, plan, step, signer)));
  return signatures;
}

export async function fetchProgramFact(chain: Chain): Promise<PlanFact> {
  return ["Program", `${chain.programAddress}. ${describeDeployment(await fetchDeployment(chain))}`];
}

export const createRentFact = (rent: bigint): PlanFact => [
  "Rent",
  `${formatAssetAmount(rent, SOL)}, returned when you close the vault`,
];

/** Throws `InsufficientBalance` unless `wallet` holds `amount` of `asset`, plus `lamports` and one signature fee. */
export async function checkBalance(
  chain: Chain,
  wallet: Address,
  asset: Asset,
  amount: bigint,
  lamports = 0n,
): Promise<void> {
  const [walletAccount, assetAccount] = await chain.fetchAccounts([wallet, await findAssetAccount(asset, wallet)]);
  const requiredLamports = lamports + LAMPORTS_PER_SIGNATURE + (asset.token ? 0n : amount);
  const requirements = [
    {
      asset: SOL,
      balance: getAccountBalance(SOL, walletAccount),
      required: requiredLamports,
      suffix: ", including rent and fees",
    },
    { asset, balance: getAccountBalance(asset, assetAccount), required: amount, suffix: "" },
  ];
  const shortfall = requirements.find(({ balance, required }) => balance < required);
  if (!shortfall) return;
  const [balance, required] = [
    formatAssetAmount(shortfall.balance, shortfall.asset),
    formatAssetAmount(shortfall.required, shortfall.asset),
  ];
  throw new Failure(
    "InsufficientBalance",
    `Insufficient balance: the wallet has ${balance} and requires ${required}${shortfall.suffix}.`,
  );
}

/**
 * Returns the instruction that creates `wallet`'s associated token account if it is missing, and `payer`'s rent cost.
 */
export async function planTokenAccountSetup(
  chain: Chain,
  asset: Asset,
  payer: Address,
  wallet: Address,
): Promise<AccountSetup> {
  const rent = await fetchMissingAccountRent(chain, asset, wallet);
  if (rent === 0n) return { instructions: [], facts: [] };
  await checkBalance(chain, payer, SOL, 0n, rent);
  const fact: PlanFact = ["Token account", `You also pay ${formatAssetAmount(rent, SOL)} to create one for ${wallet}`];
  return { instructions: await getCreateTokenAccountInstructions(asset, payer, wallet), facts: [fact] };
}

/**
 * Returns the destination for a refund to `wallet`: its associated token account or, if that is frozen, requires memos
 * or has a different owner, another token account that `wallet` owns.
 */
export async function resolveRefundAccount(
  chain: Chain,
  asset: Asset,
  wallet: Address,
): Promise<AccountSetup & { destination: Address }> {
  const associated = await findAssetAccount(asset, wallet);
  const isUsableAccount = (tokenAccount?: TokenAccountState) =>
    tokenAccount?.owner === wallet && !tokenAccount.isFrozen && !tokenAccount.requiresMemo;
  const tokenAccount = asset.token && decodeTokenAccountState((await chain.fetchAccounts([associated]))[0]);
  if (!asset.token || !tokenAccount || isUsableAccount(tokenAccount)) {
    return { destination: associated, ...(await planTokenAccountSetup(chain, asset, wallet, wallet)) };
  }
  const ownedAccounts = await chain.rpc
    .getTokenAccountsByOwner(wallet, { mint: asset.token.mint }, { encoding: "base64" })
    .send();
  const fallback = ownedAccounts.value.find(({ pubkey, account }) =>
    isUsableAccount(decodeTokenAccountState(parseBase64RpcAccount(pubkey, account))),
  );
  // Without a usable account the simulation fails, unless the amount to transfer is zero.
  if (!fallback) return { destination: associated, instructions: [], facts: [] };
  const fact: PlanFact = [
    "Destination",
    `${fallback.pubkey}, because your associated token account cannot receive transfers`,
  ];
  return { destination: fallback.pubkey, instructions: [], facts: [fact] };
}
