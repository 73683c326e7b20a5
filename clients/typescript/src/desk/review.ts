import { getNonceDecoder, getNonceSize, SYSTEM_PROGRAM_ADDRESS } from "@solana-program/system";
import { isOffCurveAddress } from "@solana/kit";

import { saturatingSubtract } from "../amount.ts";
import { type Asset, describeAsset, fetchAsset, formatAssetAmount, SOL } from "../asset.ts";
import type { Chain } from "../chain.ts";
import { Failure } from "../failure.ts";
import { fetchPayoutWarnings, validateWallets } from "../payees.ts";
import { checkBalance, type Plan, type PlanFact, planTokenAccountSetup } from "../plan.ts";
import { LAMPORTS_PER_SIGNATURE, simulateTransaction } from "../send.ts";
import { escapeText } from "../text.ts";
import { decodeMintState } from "../token.ts";
import type { Transfer } from "./transfer.ts";

async function fetchVerifiedAsset(chain: Chain, { asset: { token, decimals }, fee }: Transfer): Promise<Asset> {
  if (!token) return SOL;
  const [asset, [account]] = await Promise.all([fetchAsset(chain, token.mint), chain.fetchAccounts([token.mint])]);
  const mint = decodeMintState(account);
  if (mint?.transferRestriction) {
    throw new Failure("MintNotTransferable", `Mint ${token.mint} ${mint.transferRestriction}.`);
  }
  // Token-2022 verifies the fee of TransferCheckedWithFee, but deducts it unchecked for TransferChecked.
  const isFeeConsistent = mint?.hasTransferFee === (fee !== undefined);
  if (asset.token?.tokenProgram === token.tokenProgram && asset.decimals === decimals && isFeeConsistent) return asset;
  throw new Failure(
    "MintMismatch",
    `The transaction's token program, decimals or transfer fee does not match mint ${token.mint}. Rebuild the transfer.`,
  );
}

async function validateRecipient(chain: Chain, { recipient }: Transfer): Promise<void> {
  await validateWallets(chain, "transaction", [recipient]);
  if (isOffCurveAddress(recipient) && !(await chain.fetchAccounts([recipient]))[0]) {
    throw new Failure(
      "RecipientNotAWallet",
      `Recipient ${recipient} is off-curve and has no account, so funds sent to it may be unrecoverable.`,
    );
  }
}

/**
 * Throws if the blockhash or nonce has expired. Returns an upper bound on the last valid block height, or undefined for
 * a durable nonce.
 */
async function checkLifetime(chain: Chain, { nonceAccount, blockhash }: Transfer): Promise<bigint | undefined> {
  const createExpiredError = (reason: string) =>
    new Failure("Expired", `${reason} Check whether the transfer was already executed before rebuilding it.`);
  if (!nonceAccount) {
    if (!(await chain.rpc.isBlockhashValid(blockhash).send()).value) {
      throw createExpiredError(`Blockhash ${blockhash} has expired or belongs to another cluster.`);
    }
    return (await chain.rpc.getLatestBlockhash().send()).value.lastValidBlockHeight;
  }
  const [nonce] = await chain.fetchAccounts([nonceAccount]);
  if (nonce?.programAddress !== SYSTEM_PROGRAM_ADDRESS || nonce.data.length !== getNonceSize()) {
    throw new Failure("NotANonceAccount", `Account ${nonceAccount} is not a nonce account on this cluster.`);
  }
  if ((getNonceDecoder().decode(nonce.data).blockhash as string) !== blockhash)
    throw createExpiredError(`The nonce in account ${nonceAccount} has advanced.`);
  return undefined;
}

/** Validates `transfer` against on-chain state. Does not check the desk's allowlist or caps. */
export async function planTransfer(chain: Chain, transfer: Transfer): Promise<Plan> {
  const { sender, recipient, amount, fee, memo, reference, nonceAccount, transaction } = transfer;
  const [lastValidBlockHeight, asset] = await Promise.all([
    checkLifetime(chain, transfer),
    fetchVerifiedAsset(chain, transfer),
    validateRecipient(chain, transfer),
  ]);
  await checkBalance(chain, sender, asset, amount);
  const [account, warnings] = await Promise.all([
    planTokenAccountSetup(chain, asset, sender, recipient),
    fetchPayoutWarnings(chain, asset, { payee: recipient }),
    simulateTransaction(chain, transaction, nonceAccount !== undefined),
  ]);

  const facts: PlanFact[] = [
    ["To", recipient],
    ["From", sender],
    ["Asset", describeAsset(asset)],
  ];
  if (fee)
    facts.push([
      "Mint's fee",
      `${formatAssetAmount(fee, asset)}; the recipient receives ${formatAssetAmount(saturatingSubtract(amount, fee), asset)}`,
    ]);
  if (memo) facts.push(["Memo, unchecked", `“${escapeText(memo)}”`]);
  if (reference) facts.push(["Reference", reference]);
  if (nonceAccount) facts.push(["Durable nonce", nonceAccount]);
  return {
    title: "Sign this transfer",
    summary: `Send ${formatAssetAmount(amount, asset)} from your wallet. The transaction has no other effect, and is irreversible.`,
    facts: [...facts, ...account.facts, ["Network fee", formatAssetAmount(LAMPORTS_PER_SIGNATURE, SOL)]],
    warnings,
    payer: sender,
    steps: [{ transaction, lastValidBlockHeight }],
  };
}
