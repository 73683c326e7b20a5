import { writeFileSync } from "node:fs";
import { join } from "node:path";

import type { Address } from "@solana/kit";

import type { Localnet, TestKey } from "./localnet.ts";

interface TransferOptions {
  amount: string;
  /** Additional arguments for `desk build`. */
  extraArgs?: string[];
  /** A mint with 6 decimals to allow in the desk's config. Defaults to the localnet's test mint. */
  mint?: Address;
  useDurableNonce?: boolean;
}

/** Runs `tranchelock desk build`, and returns the unsigned transaction in base64. */
export async function buildDeskTransfer(
  localnet: Localnet,
  sender: TestKey,
  recipient: Address,
  options: TransferOptions,
): Promise<string> {
  const { processes, url } = localnet;
  const { amount, extraArgs = [], mint = localnet.mint, useDurableNonce } = options;
  const runDesk = <T>(...args: string[]) => processes.runCommand<T>("tranchelock", "desk", ...args, "--url", url);
  const settings = [`allow_recipients = "${recipient}"`, `caps = "SOL:10:9,${mint}:10:6"`];
  if (useDurableNonce) {
    const { account } = await runDesk<{ account: string }>("nonce", "--create", "--keypair", sender.file, "--yes");
    settings.push(`nonce_account = "${account}"`);
    // A nonce cannot be advanced in the slot in which it was created.
    await localnet.chain.waitForNextSlot();
  }
  const config = join(processes.directory, `${sender.address}.toml`);
  writeFileSync(config, settings.join("\n"));
  const transfer = ["--sender", sender.address, "--recipient", recipient, "--amount", amount, ...extraArgs];
  return (await runDesk<{ unsigned_transaction_base64: string }>("build", "--config", config, ...transfer))
    .unsigned_transaction_base64;
}
