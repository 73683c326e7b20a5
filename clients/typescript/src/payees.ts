// Checks that a payee can receive and spend a payment.
import type { Address, EncodedAccount } from "@solana/kit";

import { type Asset, findAssetAccount } from "./asset.ts";
import type { Chain } from "./chain.ts";
import { createInputError } from "./failure.ts";
import { decodeMintState, decodeTokenAccountState, isTokenProgram } from "./token.ts";
import { getVaultKind } from "./vaults.ts";

const SYSVAR_OWNER = "Sysvar1111111111111111111111111111111111111";

function describeNonWallet(chain: Chain, account: EncodedAccount): string | undefined {
  const tokenAccount = decodeTokenAccountState(account);
  if (tokenAccount) return `a token account of ${tokenAccount.owner}`;
  if (isTokenProgram(account.programAddress)) return "a mint";
  if (getVaultKind(chain, account) === "tranche") return "a tranche vault";
  return account.executable || account.programAddress === SYSVAR_OWNER ? "a program or sysvar" : undefined;
}

/**
 * Throws if an address is a token account, mint, tranche vault, program or sysvar: funds sent there are unrecoverable.
 */
export async function validateWallets(chain: Chain, field: string, addresses: readonly Address[]): Promise<void> {
  for (const account of await chain.fetchAccounts(addresses)) {
    const kind = account && describeNonWallet(chain, account);
    if (kind)
      throw createInputError(field, `Account ${account.address} is ${kind}, not a wallet. Specify a wallet address.`);
  }
}

/** Returns warnings about the mint, the vault's token account `vaultTokens` and `payee`'s token account. */
export async function fetchPayoutWarnings(
  chain: Chain,
  asset: Asset,
  { vaultTokens, payee }: { vaultTokens?: Address; payee?: Address },
): Promise<string[]> {
  if (!asset.token) return [];
  const { mint: address } = asset.token;
  const accounts = await chain.fetchAccounts([
    address,
    vaultTokens ?? address,
    payee ? await findAssetAccount(asset, payee) : address,
  ]);
  const [mint, source, destination] = [
    decodeMintState(accounts[0]),
    decodeTokenAccountState(accounts[1]),
    decodeTokenAccountState(accounts[2]),
  ];
  const warnings = [
    !asset.symbol && "The mint is unrecognised: its name and symbol are unverified, and it may have no value.",
    mint?.freezeAuthority &&
      `The mint's freeze authority, ${mint.freezeAuthority}, can stop payouts by freezing a token account.`,
    mint?.isScaled &&
      "Wallets multiply this token's amounts by an issuer-defined factor. The amounts shown here are unscaled.",
    source?.isFrozen && "The vault's token account is frozen. Transfers from it fail until it is thawed.",
    destination?.isFrozen && "The payee's token account is frozen. Transfers to it fail until it is thawed.",
    destination &&
      destination.owner !== payee &&
      "The payee's associated token account has a different owner, so it cannot be paid.",
    destination?.requiresMemo && "The payee's token account requires memos, so a payment without one fails.",
  ];
  return warnings.filter((warning) => typeof warning === "string");
}
