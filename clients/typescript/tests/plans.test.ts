import { getTransferSolInstruction } from "@solana-program/system";
import { expect } from "@playwright/test";
import { createNoopSigner, type Instruction } from "@solana/kit";
import {
  Chain,
  executePlan,
  fetchVault,
  findAssetAccount,
  getAllowlist,
  getUsage,
  planSetPolicy,
  prepareTransaction,
  requireVault,
  sendAndConfirm,
  sendInstructions,
  signPreparedTransaction,
  SOL,
} from "@tranchelock/client";

import { test } from "../../../app/local/fixtures.ts";
import { generateAddress, postJson, setAccount, withMockServer, withRpcProxy } from "../../../app/local/mocks.ts";
import { fundSpendVault, fundTrancheVault, parseUnits, payInvoice } from "../../../app/local/samples.ts";
import { buildDepositInstruction } from "../src/spend/policy.ts";

const generateAddresses = (length: number) => Array.from({ length }, generateAddress);

test("plans for maximum-size vaults fit the transaction size limit", async ({
  localnet,
  token,
  fetchWalletBalance,
}) => {
  const [{ chain }, owner] = [localnet, await localnet.createFundedKey()];
  const milestones = Array.from({ length: 16 }, () => ({ amount: 1n, specHash: "ab".repeat(32) }));
  await fundTrancheVault(chain, owner, {
    agent: generateAddress(),
    oracle: owner.address,
    asset: token,
    days: 1n,
    milestones,
  });
  expect(await fetchWalletBalance(owner.address, token)).toBe(parseUnits("1000", token) - 16n);

  const [oldAllowlist, newAllowlist] = [generateAddresses(32), generateAddresses(32)];
  const vault = await fundSpendVault(chain, owner, generateAddress(), oldAllowlist, token);
  const { state } = await requireVault(chain, "spend", vault);
  expect(getAllowlist(state)).toEqual(oldAllowlist);
  const policy = { agent: generateAddress(), limits: { ...state.limits, dailyCap: 1n }, allowlist: newAllowlist };
  const plan = await planSetPolicy(chain, owner.address, vault, policy);
  for (const step of plan.steps) {
    await executePlan(chain, { ...plan, steps: [step] }, owner);
    // An owner may stop after any step, so each intermediate state must be a subset of the old or the new policy.
    const intermediateState = (await requireVault(chain, "spend", vault)).state;
    const [limits, payees] =
      intermediateState.agent === state.agent ? [state.limits, oldAllowlist] : [policy.limits, newAllowlist];
    expect([intermediateState.limits, payees]).toEqual([
      limits,
      expect.arrayContaining(getAllowlist(intermediateState)),
    ]);
  }
  const finalState = (await requireVault(chain, "spend", vault)).state;
  expect({ agent: finalState.agent, limits: finalState.limits, allowlist: getAllowlist(finalState) }).toEqual(policy);
});

test("plans reject a payee that is not a wallet", async ({ localnet, token }) => {
  const [{ chain, mint }, owner] = [localnet, await localnet.createFundedKey()];
  const terms = {
    oracle: owner.address,
    days: 1n,
    milestones: [{ amount: parseUnits("1"), specHash: "ab".repeat(32) }],
  };
  const vault = await fundTrancheVault(chain, owner, { ...terms, agent: generateAddress() });
  for (const agent of [await findAssetAccount(token, owner.address), mint, chain.programAddress, vault]) {
    await expect(fundTrancheVault(chain, owner, { ...terms, agent })).rejects.toThrow("not a wallet");
    await expect(fundSpendVault(chain, owner, generateAddress(), [agent])).rejects.toThrow("not a wallet");
  }
});

test("fetchVault ignores vault data in an account owned by another program", async ({ localnet }) => {
  const [{ chain }, copy] = [localnet, generateAddress()];
  const [account] = await chain.fetchAccounts([
    await fundSpendVault(chain, await localnet.createFundedKey(), generateAddress(), []),
  ]);
  await setAccount(localnet, copy, generateAddress(), account?.data ?? new Uint8Array());
  expect((await chain.fetchAccounts([copy]))[0]?.data).toHaveLength(3472);
  expect(await fetchVault(chain, copy)).toBeUndefined();
});

test("getUsage returns the remaining allowance that the program enforces", async ({ localnet }) => {
  const [{ chain }, owner, agent, payee] = [
    localnet,
    await localnet.createFundedKey(),
    await localnet.createFundedKey(),
    generateAddress(),
  ];
  const vault = await fundSpendVault(chain, owner, agent.address, [payee]);
  for (const delay of ["1h", "12h", "1h", "1h", "13h"]) {
    await localnet.advanceClock(delay);
    await payInvoice(chain, agent, vault, { payee, amount: parseUnits("0.9") });
  }
  await localnet.advanceClock("3h");
  const { state, now } = await requireVault(chain, "spend", vault);
  const { remaining } = getUsage(state, "daily", now);
  expect([remaining, getUsage(state, "weekly", now).spent]).toEqual([parseUnits("0.4"), parseUnits("4.5")]);
  await expect(payInvoice(chain, agent, vault, { payee, amount: remaining + 1n })).rejects.toMatchObject({
    code: "DailyCapExceeded",
  });
  await payInvoice(chain, agent, vault, { payee, amount: remaining });
});

test("sendInstructions resends identical bytes after a dropped request or response", async ({
  localnet,
  fetchWalletBalance,
}) => {
  const [payer, destination, sentTransactions] = [await localnet.createFundedKey(), generateAddress(), [] as unknown[]];
  const dropResponses = async (method: string, params: unknown[]) => {
    if (method !== "sendTransaction") return undefined;
    if (sentTransactions.push(params[0]) > 1)
      await postJson(localnet.url, JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }));
    return new Response(null, { status: 502 });
  };
  const transfer = getTransferSolInstruction({
    source: createNoopSigner(payer.address),
    destination,
    amount: parseUnits("1"),
  });
  await withRpcProxy(localnet, dropResponses, (url) => sendInstructions(new Chain(url), [transfer], [payer]));
  expect([sentTransactions.length > 1, new Set(sentTransactions).size, await fetchWalletBalance(destination)]).toEqual([
    true,
    1,
    parseUnits("1"),
  ]);
});

test("sendAndConfirm reports expiry only if the RPC node is not lagging", async ({ localnet }) => {
  const payer = await localnet.createFundedKey();
  const signed = await signPreparedTransaction(await prepareTransaction(localnet.chain, payer.address, []), [payer]);
  let lookupCount = 0;
  const reportNoStatus = (_: string, body: string) => {
    const { id, method } = JSON.parse(body) as { id: unknown; method: string };
    const getStatusResponse = () => ({ context: { slot: ++lookupCount < 3 ? 99 : 100 }, value: [null] });
    const result = method === "getSignatureStatuses" ? getStatusResponse() : { absoluteSlot: 100, blockHeight: 1e15 };
    return Promise.resolve(Response.json({ jsonrpc: "2.0", id, result }));
  };
  await withMockServer(reportNoStatus, (url) =>
    expect(sendAndConfirm(new Chain(url), signed)).rejects.toMatchObject({ code: "TransactionExpired" }),
  );
  expect(lookupCount).toBe(3);
});

test("an RPC error names the host and omits the API key", async () => {
  await withMockServer(
    () => Promise.resolve(new Response(null, { status: 500 })),
    async (url) => {
      const message = `RPC node ${new URL(url).host} returned HTTP status 500. Retry, or use another RPC node.`;
      await expect(new Chain(`${url}/?api-key=secret`).fetchUnixTime()).rejects.toMatchObject({ message });
    },
  );
});

test("a failed transfer is classified as InsufficientBalance, at the top level and in a CPI", async ({
  localnet,
  token,
}) => {
  const [{ chain }, owner] = [localnet, await localnet.createFundedKey()];
  const amount = parseUnits("10000");
  const instructions: Instruction[] = [
    getTransferSolInstruction({ source: createNoopSigner(owner.address), destination: generateAddress(), amount }),
  ];
  for (const asset of [SOL, token]) {
    const vault = await fundSpendVault(chain, owner, generateAddress(), [], asset);
    instructions.push(await buildDepositInstruction(chain, owner.address, vault, asset, amount));
  }
  for (const instruction of instructions) {
    await expect(sendInstructions(chain, [instruction], [owner])).rejects.toMatchObject({
      code: "InsufficientBalance",
    });
  }
});

test("an RPC error omits an API key that the RPC node echoes", async () => {
  const echoPath = (path: string) =>
    Promise.resolve(Response.json({ jsonrpc: "2.0", id: 1, error: { code: 1, message: `invalid key in ${path}` } }));
  await withMockServer(echoPath, (url) =>
    expect(new Chain(`${url}/?key=abcdef123`).fetchUnixTime()).rejects.toThrow("(invalid key in /?key=…)"),
  );
});
