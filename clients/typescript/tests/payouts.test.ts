import { readFileSync } from "node:fs";

import { getCreateAccountWithSeedInstruction } from "@solana-program/system";
import {
  getFreezeAccountInstruction,
  getInitializeAccount3Instruction,
  getTransferInstruction,
} from "@solana-program/token-2022";
import { expect } from "@playwright/test";
import { createAddressWithSeed, createNoopSigner } from "@solana/kit";
import {
  executePlan,
  fetchHistory,
  findAssetAccount,
  findRelease,
  getCreateTokenAccountInstructions,
  getReleaseInstructions,
  planClawback,
  planCloseVault,
  requireVault,
  sendInstructions,
} from "@tranchelock/client";

import { test } from "../../../app/local/fixtures.ts";
import { packWork } from "../../../app/local/localnet.ts";
import { generateAddress } from "../../../app/local/mocks.ts";
import { fundTrancheVault, parseUnits } from "../../../app/local/samples.ts";
import { createToken } from "../../../app/local/tokens.ts";
import { TOKEN_ACCOUNT_BYTES } from "../src/token.ts";

test("findRelease finds a release whose log is truncated", async ({ localnet, oracle, suites, token }) => {
  const [{ chain }, sponsor, agent] = [localnet, await localnet.createFundedKey(), await localnet.createFundedKey()];
  const { spec_hash: specHash } = await oracle.uploadSuite(sponsor, readFileSync(suites[0]));
  const terms = { agent: agent.address, oracle: oracle.address, days: 1n };
  const address = await fundTrancheVault(chain, sponsor, {
    ...terms,
    milestones: [{ amount: parseUnits("1"), specHash }],
  });
  const [vault, work] = [
    await requireVault(chain, "tranche", address),
    readFileSync(packWork(localnet.processes, "right")),
  ];
  const { proof } = await oracle.submitWork(agent, vault, work);
  if (!proof) throw new Error("Expected a proof for the passing submission.");
  const noisyInstructions = await getCreateTokenAccountInstructions(token, agent.address, agent.address);
  const logPadding = Array.from({ length: 42 }, () => noisyInstructions).flat();
  const signature = await sendInstructions(chain, [...logPadding, ...getReleaseInstructions(vault, proof)], [agent]);

  const { entries } = await fetchHistory(chain, address);
  expect(entries.map(({ isLogTruncated }) => isLogTruncated)).toEqual([true, false]);
  const release = await findRelease(chain, address, vault.state.nonce, 0);
  expect(release).toMatchObject({ signature, amount: parseUnits("1") });
  expect(work.equals(await oracle.collectWork(sponsor, release))).toBe(true);
});

test("refunds use another token account if the sponsor's associated account is frozen", async ({ localnet }) => {
  const [{ chain }, sponsor] = [localnet, await localnet.createFundedKey()];
  const asset = await createToken(localnet, sponsor, {});
  const terms = { agent: generateAddress(), oracle: sponsor.address, asset, days: 1n };
  const vault = await fundTrancheVault(chain, sponsor, {
    ...terms,
    milestones: [{ amount: 5n, specHash: "ab".repeat(32) }],
  });

  const [{ mint, tokenProgram }, signer, associatedAccount] = [
    asset.token,
    createNoopSigner(sponsor.address),
    await findAssetAccount(asset, sponsor.address),
  ];
  const programConfig = { programAddress: tokenProgram };
  const seeds = { seed: "spare", programAddress: tokenProgram };
  const fallbackAccount = await createAddressWithSeed({ ...seeds, baseAddress: sponsor.address });
  const space = { space: TOKEN_ACCOUNT_BYTES, amount: await chain.fetchRentExemptMinimum(TOKEN_ACCOUNT_BYTES) };
  const instructions = [
    ...(await getCreateTokenAccountInstructions(asset, sponsor.address, vault)),
    getTransferInstruction(
      { source: associatedAccount, destination: await findAssetAccount(asset, vault), authority: signer, amount: 2n },
      programConfig,
    ),
    getCreateAccountWithSeedInstruction({
      ...seeds,
      ...space,
      payer: signer,
      baseAccount: signer,
      base: sponsor.address,
      newAccount: fallbackAccount,
    }),
    getInitializeAccount3Instruction({ account: fallbackAccount, mint, owner: sponsor.address }, programConfig),
    getFreezeAccountInstruction({ account: associatedAccount, mint, owner: signer }, programConfig),
  ];
  await sendInstructions(chain, instructions, [sponsor]);

  await localnet.advanceClock("2d");
  for (const createPlan of [planClawback, planCloseVault])
    await executePlan(chain, await createPlan(chain, sponsor.address, vault), sponsor);
  expect((await chain.rpc.getTokenAccountBalance(fallbackAccount).send()).value.amount).toBe("7");
});
