// Generated from the IDL by `npm run generate`. Do not edit.

import {
  getAgentReplacedDecoder,
  getClawedBackDecoder,
  getDepositedDecoder,
  getPaidDecoder,
  getPauseChangedDecoder,
  getPaymentRequestedDecoder,
  getPolicyChangedDecoder,
  getRequestRejectedDecoder,
  getSpendVaultClosedDecoder,
  getSpendVaultInitializedDecoder,
  getTrancheReleasedDecoder,
  getVaultClosedDecoder,
  getVaultInitializedDecoder,
  getWithdrawnDecoder,
} from "./types/index.ts";

export const ACCOUNT_VERSION = 1;
export const REQUEST_LIFETIME_SECONDS = 259200;
export const SPEND_VAULT_SEED = Uint8Array.from([
  115, 112, 101, 110, 100, 95, 118, 97, 117, 108, 116,
]);
export const TRANCHE_VAULT_SEED = Uint8Array.from([
  116, 114, 97, 110, 99, 104, 101, 95, 118, 97, 117, 108, 116,
]);
export const VAULT_TOKENS_SEED = Uint8Array.from([
  118, 97, 117, 108, 116, 95, 116, 111, 107, 101, 110, 115,
]);

export const PROGRAM_ERRORS: Partial<
  Record<number, { name: string; message: string }>
> = {
  6000: {
    name: "InvalidTrancheCount",
    message: "A vault has 1 to 16 tranches",
  },
  6001: {
    name: "AmountsLengthMismatch",
    message: "Give exactly one spec hash for each amount",
  },
  6002: {
    name: "ExpirationInPast",
    message: "The expiry has already passed on chain; choose a later one",
  },
  6003: {
    name: "VaultAlreadyCompleted",
    message: "Every tranche has been paid; the sponsor can close the vault",
  },
  6004: {
    name: "MilestoneMismatch",
    message:
      "Tranches are released in order; release the earlier milestone first",
  },
  6005: {
    name: "VaultExpired",
    message:
      "The vault has expired and pays no more; only its sponsor or owner can move the funds",
  },
  6006: {
    name: "VaultNotExpired",
    message: "The vault has not expired; claw back after its expiry",
  },
  6007: {
    name: "MissingEd25519Instruction",
    message: "Put the oracle's Ed25519 instruction just before the release",
  },
  6008: {
    name: "InvalidEd25519ProgramId",
    message:
      "The instruction just before the release must be the oracle's Ed25519 instruction",
  },
  6009: {
    name: "InvalidEd25519InstructionData",
    message:
      "The Ed25519 instruction is malformed; build it again from the proof",
  },
  6010: {
    name: "MultipleSignaturesNotAllowed",
    message: "The Ed25519 instruction must hold exactly one signature",
  },
  6011: {
    name: "WrongOraclePublicKey",
    message:
      "The proof is not signed by this vault's oracle; get one from the oracle that the vault names",
  },
  6012: {
    name: "WrongMessageLength",
    message: "The signed message must be the 153-byte payload",
  },
  6013: {
    name: "InvalidInstructionIndexOffset",
    message:
      "The Ed25519 instruction must hold its own key, signature and message (indexes 0xFFFF)",
  },
  6014: {
    name: "InvalidMessageBytes",
    message:
      "The proof is for other terms than this vault's next tranche; get a proof for this milestone",
  },
  6015: {
    name: "ProofReplayDetected",
    message:
      "This proof has been paid already, or was made for an earlier vault at this address",
  },
  6016: {
    name: "NoFundsToClawback",
    message:
      "Nothing is left to claw back; close the vault to get its rent back",
  },
  6017: {
    name: "AgentMismatch",
    message:
      "A tranche is paid only to the agent's own address or associated token account",
  },
  6018: {
    name: "CrossProgramCall",
    message:
      "Send the release as an instruction of the transaction, not from another program",
  },
  6019: {
    name: "WrongInstructionsSysvar",
    message: "Pass the instructions sysvar",
  },
  6020: {
    name: "InvalidOracleKey",
    message:
      "No one can sign for this oracle key, or anyone can; ask the operator for the right key",
  },
  6021: {
    name: "InvalidAgent",
    message:
      "The agent cannot be the all-zero address, the vault itself or a spend vault's owner",
  },
  6022: { name: "ZeroAmount", message: "An amount must be more than zero" },
  6023: {
    name: "AmountOverflow",
    message: "The amounts add up to more than any balance can be",
  },
  6024: {
    name: "BelowRentMinimum",
    message:
      "A SOL payment must be able to leave its payee with the rent minimum; raise the amount",
  },
  6025: {
    name: "NotSponsor",
    message:
      "Only the vault's sponsor can do this; sign with the sponsor's key",
  },
  6026: {
    name: "VaultNotSettled",
    message:
      "The vault still holds tranches; close it after the last release or a clawback",
  },
  6027: {
    name: "ClosedInCreationSlot",
    message:
      "A vault cannot be closed in the slot that created it; try again in a second",
  },
  6028: {
    name: "WrongTokenAccounts",
    message:
      "Pass the vault's own token account, mint and token program, or none of them for SOL",
  },
  6029: {
    name: "WrongDestination",
    message:
      "The receiving token account is missing, or belongs to someone else",
  },
  6030: {
    name: "DepositMismatch",
    message:
      "The vault received another amount than was sent; use another asset",
  },
  6031: {
    name: "InsufficientFunds",
    message: "The vault holds too little; its owner can deposit more",
  },
  6032: {
    name: "InvalidMint",
    message: "The mint is not one of the SPL Token or Token-2022 program",
  },
  6033: {
    name: "MintHasTransferFee",
    message:
      "The mint can charge a transfer fee, which would cut payouts; use another asset",
  },
  6034: {
    name: "MintHasTransferHook",
    message:
      "The mint can have a transfer hook, which could block payouts; use another asset",
  },
  6035: {
    name: "MintHasPermanentDelegate",
    message:
      "The mint has a permanent delegate, who could empty the vault; use another asset",
  },
  6036: {
    name: "MintIsPausable",
    message:
      "The mint can be paused, which would block payouts; use another asset",
  },
  6037: {
    name: "MintHasDefaultAccountState",
    message:
      "The mint can freeze new accounts by default, which would block payouts; use another asset",
  },
  6038: {
    name: "MintIsNonTransferable",
    message: "The mint is non-transferable; use another asset",
  },
  6039: {
    name: "MintHasCloseAuthority",
    message:
      "The mint can be closed and made again with other rules; use another asset",
  },
  6040: {
    name: "UnsupportedMintExtension",
    message:
      "The mint has an extension that is not known to be harmless; use another asset",
  },
  6041: {
    name: "NotOwner",
    message: "Only the vault's owner can do this; sign with the owner's key",
  },
  6042: {
    name: "NotAgent",
    message: "Only the vault's agent can do this; sign with the agent's key",
  },
  6043: {
    name: "VaultPaused",
    message: "The vault is paused; its owner can resume it",
  },
  6044: {
    name: "CreationSlotMismatch",
    message: "The payment was signed for an earlier vault at this address",
  },
  6045: {
    name: "SequenceMismatch",
    message:
      "The payment does not carry the vault's next sequence number; check whether it was already made",
  },
  6046: {
    name: "PayeeNotAllowed",
    message: "The payee is not on the allowlist; the owner can add it",
  },
  6047: {
    name: "PerPaymentCapExceeded",
    message: "The amount is over the per-payment cap",
  },
  6048: {
    name: "DailyCapExceeded",
    message: "The payment would take the last 24 hours over the daily cap",
  },
  6049: {
    name: "WeeklyCapExceeded",
    message: "The payment would take the last 7 days over the weekly cap",
  },
  6050: {
    name: "ApprovalRequired",
    message:
      "The amount is over the approval threshold; file a request for the owner",
  },
  6051: {
    name: "ClockWentBack",
    message:
      "The chain's clock is behind the vault's last payment; try again once it has caught up",
  },
  6052: {
    name: "AllowlistFull",
    message: "An allowlist holds at most 32 payees; remove one first",
  },
  6053: {
    name: "RequestQueueFull",
    message:
      "8 requests are open; wait for the owner to decide one, or for one to expire",
  },
  6054: {
    name: "RequestNotFound",
    message:
      "No open request has this sequence number; it may have been decided already",
  },
  6055: {
    name: "RequestMismatch",
    message:
      "The request with this sequence number has another payee or amount",
  },
  6056: {
    name: "RequestExpired",
    message: "The request has expired; the agent can file a new one",
  },
  6057: { name: "MemoTooLong", message: "A memo is at most 128 bytes" },
};

export const PROGRAM_EVENTS = {
  AgentReplaced: {
    discriminator: [37, 155, 161, 186, 236, 71, 205, 107],
    decoder: getAgentReplacedDecoder,
  },
  ClawedBack: {
    discriminator: [128, 17, 202, 207, 94, 191, 64, 83],
    decoder: getClawedBackDecoder,
  },
  Deposited: {
    discriminator: [111, 141, 26, 45, 161, 35, 100, 57],
    decoder: getDepositedDecoder,
  },
  Paid: {
    discriminator: [240, 193, 17, 238, 238, 210, 129, 235],
    decoder: getPaidDecoder,
  },
  PauseChanged: {
    discriminator: [238, 188, 213, 78, 134, 209, 178, 218],
    decoder: getPauseChangedDecoder,
  },
  PaymentRequested: {
    discriminator: [128, 118, 126, 1, 220, 196, 38, 63],
    decoder: getPaymentRequestedDecoder,
  },
  PolicyChanged: {
    discriminator: [248, 184, 113, 45, 123, 255, 43, 248],
    decoder: getPolicyChangedDecoder,
  },
  RequestRejected: {
    discriminator: [92, 222, 126, 51, 111, 175, 57, 199],
    decoder: getRequestRejectedDecoder,
  },
  SpendVaultClosed: {
    discriminator: [215, 190, 195, 134, 224, 84, 139, 254],
    decoder: getSpendVaultClosedDecoder,
  },
  SpendVaultInitialized: {
    discriminator: [246, 72, 231, 172, 158, 130, 252, 102],
    decoder: getSpendVaultInitializedDecoder,
  },
  TrancheReleased: {
    discriminator: [225, 25, 37, 246, 224, 183, 193, 249],
    decoder: getTrancheReleasedDecoder,
  },
  VaultClosed: {
    discriminator: [238, 129, 38, 228, 227, 118, 249, 215],
    decoder: getVaultClosedDecoder,
  },
  VaultInitialized: {
    discriminator: [180, 43, 207, 2, 18, 71, 3, 75],
    decoder: getVaultInitializedDecoder,
  },
  Withdrawn: {
    discriminator: [20, 89, 223, 198, 194, 124, 219, 13],
    decoder: getWithdrawnDecoder,
  },
};
