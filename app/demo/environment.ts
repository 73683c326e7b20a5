// Creates the demo's sample vaults, and implements the sample agent.
import { readFileSync } from "node:fs";

import { getTransferSolInstruction } from "@solana-program/system";
import { type Address, createNoopSigner, getBase64EncodedWireTransaction } from "@solana/kit";
import {
  buildTransaction,
  executePlan,
  fetchAsset,
  fetchVault,
  formatAssetAmount,
  getAllowlist,
  type Oracle,
  planRelease,
  requireVault,
} from "@tranchelock/client";

import { type Localnet, packSuites, packWork, type TestKey } from "../local/localnet.ts";
import { fundSpendVault, fundTrancheVault, parseUnits, payInvoice } from "../local/samples.ts";

/** Each payment's delay in hours, and its amount in SOL. */
const SAMPLE_PAYMENTS = [
  [1, "0.8"],
  [27, "1"],
  [22, "0.6"],
  [30, "0.9"],
  [26, "0.75"],
  [21, "0.4"],
  [5, "0.9"],
  [6, "0.25"],
  [7, "0.7"],
] as const;

export interface DemoEnvironment {
  localnet: Localnet;
  oracle: Oracle;
  user: TestKey;
  agent: TestKey;
  payee: Address;
  suites: string[];
}

async function submitSampleWork(
  { localnet: { chain, processes }, oracle, agent }: DemoEnvironment,
  address: Address,
): Promise<string> {
  const vault = await requireVault(chain, "tranche", address);
  const { proof, verdict, attempts_left } = await oracle.submitWork(
    agent,
    vault,
    readFileSync(packWork(processes, "right")),
  );
  if (!proof) return `The verdict is "${verdict}", so nothing is paid. The agent has ${attempts_left} attempts left.`;
  await executePlan(chain, await planRelease(chain, agent.address, proof), agent);
  return `The work passed, and milestone ${vault.state.releasedCount} is paid.`;
}

/** Submits work if `address` is a tranche vault, or makes a small payment if it is a spend vault. */
export async function runAgent(environment: DemoEnvironment, address: Address): Promise<string> {
  const { chain } = environment.localnet;
  const vault = await fetchVault(chain, address);
  if (!vault) return "Open a vault first.";
  if (vault.kind === "tranche") return submitSampleWork(environment, address);
  const { approvalThreshold, perPaymentCap } = vault.state.limits;
  const amount = (approvalThreshold < perPaymentCap ? approvalThreshold : perPaymentCap) / 2n;
  await payInvoice(chain, environment.agent, address, {
    payee: getAllowlist(vault.state)[0] ?? environment.payee,
    amount,
  });
  return `The agent paid ${formatAssetAmount(amount, vault.asset)}.`;
}

export async function buildSampleTransfer({ localnet, user, payee }: DemoEnvironment): Promise<string> {
  const { blockhash } = (await localnet.chain.rpc.getLatestBlockhash().send()).value;
  const transfer = { source: createNoopSigner(user.address), destination: payee, amount: parseUnits("0.25") };
  return getBase64EncodedWireTransaction(
    buildTransaction(user.address, [getTransferSolInstruction(transfer)], blockhash),
  );
}

export async function createDemoEnvironment(localnet: Localnet): Promise<DemoEnvironment> {
  const { chain } = localnet;
  const [oracle, suites, user, agent, { address: payee }, { address: otherPayee }] = await Promise.all([
    localnet.startOracle(),
    packSuites(localnet.processes),
    localnet.createFundedKey(),
    localnet.createFundedKey(),
    localnet.createKey(),
    localnet.createKey(),
  ]);
  const environment = { localnet, oracle, user, agent, payee, suites };
  const reports = await Promise.all(suites.map((suite) => oracle.uploadSuite(user, readFileSync(suite))));
  const createMilestones = (...amounts: bigint[]) =>
    reports.flatMap(({ spec_hash }, index) =>
      amounts[index] ? [{ amount: amounts[index], specHash: spec_hash }] : [],
    );
  const parties = { agent: agent.address, oracle: oracle.address };

  const asset = await fetchAsset(chain, localnet.mint);
  await fundTrancheVault(chain, user, {
    ...parties,
    asset,
    days: 2n,
    milestones: createMilestones(parseUnits("150", asset), parseUnits("250", asset)),
  });
  const spendVault = await fundSpendVault(chain, user, agent.address, [payee, otherPayee]);
  const liveVault = await fundTrancheVault(chain, user, {
    ...parties,
    days: 20n,
    milestones: createMilestones(parseUnits("1.5"), parseUnits("2.5"), parseUnits("4")),
  });
  for (const [hours, amount] of SAMPLE_PAYMENTS) {
    await localnet.advanceClock(`${hours}h`);
    await payInvoice(chain, agent, spendVault, { payee, amount: parseUnits(amount) });
  }
  await payInvoice(chain, agent, spendVault, {
    payee: otherPayee,
    amount: parseUnits("1.5"),
    memo: "GPU hours for the nightly evaluation",
  });
  await submitSampleWork(environment, liveVault);
  return environment;
}
