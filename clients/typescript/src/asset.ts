import {
  findAssociatedTokenPda,
  getCreateAssociatedTokenIdempotentInstruction,
  TOKEN_2022_PROGRAM_ADDRESS,
} from "@solana-program/token-2022";
import { type Address, createNoopSigner, type EncodedAccount, type Instruction, isAddress } from "@solana/kit";

import { formatAmount } from "./amount.ts";
import type { Chain, Cluster } from "./chain.ts";
import { createInputError } from "./failure.ts";
import type { Custody } from "./generated/index.ts";
import { decodeMintState, decodeTokenAccountState, TOKEN_ACCOUNT_BYTES } from "./token.ts";

export interface Token {
  mint: Address;
  tokenProgram: Address;
}

export interface Asset {
  /** The token that the asset refers to, or undefined for SOL. */
  token?: Token;
  decimals: number;
  /** Set only for SOL and the cluster's canonical USDC mint. Token metadata is untrusted and never read. */
  symbol?: "SOL" | "USDC";
}

export const SOL: Asset = { decimals: 9, symbol: "SOL" };
/** The all-zero address, which the program stores in an unset address field. */
export const ZERO_ADDRESS = "11111111111111111111111111111111" as Address;
/** Circle's canonical USDC mint on each cluster that has one. */
export const USDC_MINTS: Partial<Record<Cluster, Address>> = {
  "mainnet-beta": "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v" as Address,
  devnet: "4zMMC9srt5Ri5X14GAgXhaHii3GnPAEERYPJgZJDncDU" as Address,
};
/** The size of the ImmutableOwner extension, which every Token-2022 associated token account has. */
const IMMUTABLE_OWNER_BYTES = 5;

export const getUnitLabel = (asset: Asset): string => asset.symbol ?? "tokens";
export const formatAssetAmount = (units: bigint, asset: Asset): string =>
  `${formatAmount(units, asset.decimals)} ${getUnitLabel(asset)}`;
export const describeAsset = ({ token, symbol }: Asset): string =>
  token ? `${symbol ?? "An unrecognised token"}, mint ${token.mint}` : "SOL";

export function getCustodyAsset(
  { mint, tokenProgram, decimals }: Omit<Custody, "tokenAccount">,
  cluster: Cluster,
): Asset {
  if (mint === ZERO_ADDRESS) return SOL;
  return { token: { mint, tokenProgram }, decimals, symbol: USDC_MINTS[cluster] === mint ? "USDC" : undefined };
}

/** Resolves `text`, which is `SOL`, `USDC` or a mint address. */
export async function fetchAsset(chain: Chain, text: string): Promise<Asset> {
  const name = text.trim().toUpperCase();
  if (name === "SOL") return SOL;
  const { cluster } = await chain.fetchNetwork();
  const mint = name === "USDC" ? USDC_MINTS[cluster] : text.trim();
  if (mint === undefined)
    throw createInputError("asset", `Cluster ${cluster} has no canonical USDC mint. Specify a mint address.`);
  if (!isAddress(mint)) throw createInputError("asset", "Invalid asset: expected SOL, USDC or a base58 mint address.");
  const [account] = await chain.fetchAccounts([mint]);
  const state = decodeMintState(account);
  if (!account || !state) throw createInputError("asset", `Account ${mint} is not a token mint on ${cluster}.`);
  return getCustodyAsset({ mint, tokenProgram: account.programAddress, decimals: state.decimals }, cluster);
}

/**
 * Returns the account that holds `wallet`'s balance, and its bump: `wallet` for SOL, else its associated token account.
 */
export async function findAssetAccountWithBump({ token }: Asset, wallet: Address): Promise<readonly [Address, number]> {
  return token ? findAssociatedTokenPda({ ...token, owner: wallet }) : [wallet, 0];
}

export const findAssetAccount = async (asset: Asset, wallet: Address): Promise<Address> =>
  (await findAssetAccountWithBump(asset, wallet))[0];

export function getAccountBalance(asset: Asset, account: EncodedAccount | undefined): bigint {
  return (asset.token ? decodeTokenAccountState(account)?.amount : account?.lamports) ?? 0n;
}

export async function fetchBalance(chain: Chain, asset: Asset, wallet: Address): Promise<bigint> {
  const [account] = await chain.fetchAccounts([await findAssetAccount(asset, wallet)]);
  return getAccountBalance(asset, account);
}

/** Returns the rent for creating `wallet`'s associated token account, or 0 if it exists or `asset` is SOL. */
export async function fetchMissingAccountRent(chain: Chain, asset: Asset, wallet: Address): Promise<bigint> {
  if (!asset.token) return 0n;
  const [account] = await chain.fetchAccounts([await findAssetAccount(asset, wallet)]);
  if (decodeTokenAccountState(account)) return 0n;
  return chain.fetchRentExemptMinimum(
    TOKEN_ACCOUNT_BYTES + (asset.token.tokenProgram === TOKEN_2022_PROGRAM_ADDRESS ? IMMUTABLE_OWNER_BYTES : 0),
  );
}

/** Returns the idempotent instruction that creates `wallet`'s associated token account. Empty for SOL. */
export async function getCreateTokenAccountInstructions(
  asset: Asset,
  payer: Address,
  wallet: Address,
): Promise<Instruction[]> {
  if (!asset.token) return [];
  const accounts = { payer: createNoopSigner(payer), ata: await findAssetAccount(asset, wallet), owner: wallet };
  return [getCreateAssociatedTokenIdempotentInstruction({ ...accounts, ...asset.token })];
}

/** Returns the optional `mint`, `tokenProgram` and `vaultTokens` instruction accounts. Empty for SOL. */
export function getTokenAccountInputs(
  { token }: Asset,
  vaultTokens: Address,
): Partial<Token & { vaultTokens: Address }> {
  return token ? { ...token, vaultTokens } : {};
}
