// An agent that submits work for one milestone and, if it passes, releases the payment.
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";

import {
  Chain,
  createKeyFileSigner,
  executePlan,
  getTrancheStatus,
  Oracle,
  parseAddress,
  planRelease,
  requireVault,
} from "@tranchelock/client";

const USAGE = "agent.ts VAULT MILESTONE WORK.tar --url NODE --oracle URL --keypair FILE [--program-id ADDRESS]";

async function main(): Promise<number> {
  const stringOption = { type: "string" } as const;
  const options = { url: stringOption, oracle: stringOption, keypair: stringOption, "program-id": stringOption };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const [address, milestone, workPath] = positionals;
  if (!address || !milestone || !workPath || !values.url || !values.oracle || !values.keypair) throw new Error(USAGE);

  const programId = values["program-id"];
  const chain = new Chain(values.url, programId ? parseAddress("--program-id", programId) : undefined);
  const agent = await createKeyFileSigner(readFileSync(values.keypair, "utf8"));

  // The explicit milestone index makes a rerun safe: it cannot consume an attempt of the next milestone.
  const vault = await requireVault(chain, "tranche", parseAddress("VAULT", address));
  const status = getTrancheStatus(vault.state, Number(milestone), vault.now);
  if (status !== "current") throw new Error(`Milestone ${milestone} has status "${status}"; expected "current".`);

  // The sponsor chose the vault's oracle. Pass the URL of an oracle that you trust: this throws if the addresses
  // differ.
  const oracle = await Oracle.connect(chain, values.oracle, vault.state.oracle);
  const { verdict, proof, attempts_left } = await oracle.submitWork(agent, vault, readFileSync(workPath));
  if (!proof) {
    console.log(JSON.stringify({ verdict, attempts_left }));
    return 1;
  }

  const [signature] = await executePlan(chain, await planRelease(chain, agent.address, proof), agent);
  console.log(JSON.stringify({ verdict, signature }));
  return 0;
}

process.exitCode = await main().catch((error: unknown) => {
  console.error(`error: ${(error as Error).message}`);
  return 2;
});
