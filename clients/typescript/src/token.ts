// Decodes the fields of SPL Token and Token-2022 accounts that determine whether a transfer succeeds.
import {
  AccountState,
  type Extension,
  getExtensionDecoder,
  getMintDecoder,
  getTokenDecoder,
  TOKEN_2022_PROGRAM_ADDRESS,
  TOKEN_PROGRAM_ADDRESS,
} from "@solana-program/token-2022";
import { type Address, type EncodedAccount, getU16Decoder, type ReadonlyUint8Array, unwrapOption } from "@solana/kit";

// Constants, because the library's size functions would add every extension's encoder to a browser bundle.
export const TOKEN_ACCOUNT_BYTES = 165;
const MINT_BYTES = 82;

/** Values of the byte at offset `TOKEN_ACCOUNT_BYTES`, which exists only in an account with extensions. */
const ACCOUNT_TYPE = { mint: 1, token: 2 };
const EXTENSION_HEADER_BYTES = 4;
const UNSET_ADDRESS = "11111111111111111111111111111111";

export interface MintState {
  decimals: number;
  freezeAuthority: Address | null;
  hasTransferFee: boolean;
  /** Set if an extension prevents an ordinary transfer. */
  transferRestriction?: "is non-transferable" | "is paused" | "has a transfer hook";
  /** Whether wallets multiply amounts by an issuer-defined factor for display. */
  isScaled: boolean;
}

export interface TokenAccountState {
  owner: Address;
  amount: bigint;
  isFrozen: boolean;
  requiresMemo: boolean;
}

type ExtensionsByKind = { [Kind in Extension["__kind"]]?: Extract<Extension, { __kind: Kind }> };

export const isTokenProgram = (program: Address): boolean =>
  program === TOKEN_PROGRAM_ADDRESS || program === TOKEN_2022_PROGRAM_ADDRESS;

function hasAccountType({ programAddress, data }: EncodedAccount, baseSize: number, accountType: number): boolean {
  if (isTokenProgram(programAddress) && data.length === baseSize) return true;
  return programAddress === TOKEN_2022_PROGRAM_ADDRESS && data[TOKEN_ACCOUNT_BYTES] === accountType;
}

/** Decodes each extension separately, because the library's list decoder throws on a type that it does not know. */
function decodeExtensions(data: ReadonlyUint8Array): ExtensionsByKind {
  const extensions: Extension[] = [];
  for (let offset = TOKEN_ACCOUNT_BYTES + 1; offset + EXTENSION_HEADER_BYTES <= data.length;) {
    try {
      extensions.push(getExtensionDecoder().decode(data, offset));
    } catch {
      // The extension is newer than the library, and is skipped by its length.
    }
    offset += EXTENSION_HEADER_BYTES + getU16Decoder().decode(data, offset + 2);
  }
  return Object.fromEntries(extensions.map((extension) => [extension.__kind, extension]));
}

function findTransferRestriction(extensions: ExtensionsByKind): MintState["transferRestriction"] {
  if (extensions.NonTransferable) return "is non-transferable";
  if (extensions.PausableConfig?.paused) return "is paused";
  return extensions.TransferHook && extensions.TransferHook.programId !== UNSET_ADDRESS
    ? "has a transfer hook"
    : undefined;
}

/** Returns undefined unless `account` is an initialized mint. */
export function decodeMintState(account: EncodedAccount | undefined): MintState | undefined {
  if (!account || !hasAccountType(account, MINT_BYTES, ACCOUNT_TYPE.mint)) return undefined;
  const { isInitialized, decimals, freezeAuthority } = getMintDecoder().decode(account.data.slice(0, MINT_BYTES));
  if (!isInitialized) return undefined;
  const extensions = decodeExtensions(account.data);
  return {
    decimals,
    freezeAuthority: unwrapOption(freezeAuthority),
    hasTransferFee: extensions.TransferFeeConfig !== undefined,
    transferRestriction: findTransferRestriction(extensions),
    isScaled: (extensions.InterestBearingConfig ?? extensions.ScaledUiAmountConfig) !== undefined,
  };
}

/** Returns undefined unless `account` is an initialized token account. */
export function decodeTokenAccountState(account: EncodedAccount | undefined): TokenAccountState | undefined {
  if (!account || !hasAccountType(account, TOKEN_ACCOUNT_BYTES, ACCOUNT_TYPE.token)) return undefined;
  const { owner, amount, state } = getTokenDecoder().decode(account.data.slice(0, TOKEN_ACCOUNT_BYTES));
  if (state === AccountState.Uninitialized) return undefined;
  const requiresMemo = decodeExtensions(account.data).MemoTransfer?.requireIncomingTransferMemos ?? false;
  return { owner, amount, isFrozen: state === AccountState.Frozen, requiresMemo };
}
