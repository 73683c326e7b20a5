// Creates test mints of both token programs. Only the mint account is written directly; balances use real instructions.
import {
  type ExtensionArgs,
  getMintEncoder,
  getMintToInstruction,
  TOKEN_2022_PROGRAM_ADDRESS,
  TOKEN_PROGRAM_ADDRESS,
} from "@solana-program/token-2022";
import { type Address, createNoopSigner } from "@solana/kit";
import {
  type Asset,
  findAssetAccount,
  getCreateTokenAccountInstructions,
  sendInstructions,
  type Signer,
  ZERO_ADDRESS,
} from "@tranchelock/client";

import type { Localnet } from "./localnet.ts";
import { generateAddress, setAccount } from "./mocks.ts";
import { parseUnits } from "./samples.ts";

const ZERO_FEE = { epoch: 0n, maximumFee: 0n, transferFeeBasisPoints: 0 };

export const TRANSFER_FEE: ExtensionArgs = {
  __kind: "TransferFeeConfig",
  transferFeeConfigAuthority: ZERO_ADDRESS,
  withdrawWithheldAuthority: ZERO_ADDRESS,
  withheldAmount: 0n,
  olderTransferFee: ZERO_FEE,
  newerTransferFee: ZERO_FEE,
};
export const METADATA_POINTER: ExtensionArgs = { __kind: "MetadataPointer", authority: null, metadataAddress: null };

interface MintOptions {
  mint?: Address;
  decimals?: number;
  /** If set, the mint is a Token-2022 mint with this extension. */
  extension?: ExtensionArgs;
}

/** Creates a mint whose mint and freeze authority is `holder`, and mints 1000 tokens to `holder`. */
export async function createToken(
  localnet: Localnet,
  holder: Signer,
  { mint = generateAddress(), decimals = 6, extension }: MintOptions,
): Promise<Asset & Required<Pick<Asset, "token">>> {
  const authorities = { mintAuthority: holder.address, freezeAuthority: holder.address };
  const extensions = extension ? [extension] : null;
  const data = getMintEncoder().encode({ ...authorities, supply: 0n, decimals, isInitialized: true, extensions });
  const tokenProgram = extension ? TOKEN_2022_PROGRAM_ADDRESS : TOKEN_PROGRAM_ADDRESS;
  await setAccount(localnet, mint, tokenProgram, data);

  const asset = { token: { mint, tokenProgram }, decimals };
  const accounts = {
    mint,
    token: await findAssetAccount(asset, holder.address),
    mintAuthority: createNoopSigner(holder.address),
  };
  const mintTo = getMintToInstruction(
    { ...accounts, amount: parseUnits("1000", asset) },
    { programAddress: tokenProgram },
  );
  await sendInstructions(
    localnet.chain,
    [...(await getCreateTokenAccountInstructions(asset, holder.address, holder.address)), mintTo],
    [holder],
  );
  return asset;
}
