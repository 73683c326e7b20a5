use anchor_lang::prelude::*;

/// Codes are assigned from 6000 in declaration order, so append new variants at the end.
#[error_code]
#[derive(PartialEq, Eq)]
pub enum VaultError {
    #[msg("The tranche count must be between 1 and 16")]
    InvalidTrancheCount,
    #[msg("amounts and spec_hashes must have the same length")]
    AmountsLengthMismatch,
    #[msg("expires_at must be later than the current on-chain time; choose a later expiry")]
    ExpirationInPast,
    #[msg("All tranches are already released; the sponsor can close the vault")]
    VaultAlreadyCompleted,
    #[msg("milestone_idx must be the next unreleased milestone; release the earlier milestone first")]
    MilestoneMismatch,
    #[msg("The vault has expired and payments are disabled; only its sponsor or owner can transfer the funds")]
    VaultExpired,
    #[msg("The vault has not expired; clawback requires an on-chain time after expires_at")]
    VaultNotExpired,
    #[msg("No instruction precedes the release; insert the oracle's Ed25519 instruction immediately before it")]
    MissingEd25519Instruction,
    #[msg("The instruction preceding the release must invoke the Ed25519 program with the oracle's proof")]
    InvalidEd25519ProgramId,
    #[msg("The Ed25519 instruction data is malformed; rebuild it from the proof")]
    InvalidEd25519InstructionData,
    #[msg("The Ed25519 instruction must contain exactly one signature")]
    MultipleSignaturesNotAllowed,
    #[msg("The proof's signer is not vault.oracle; request a proof from that oracle")]
    WrongOraclePublicKey,
    #[msg("The signed message must be the 153-byte payload")]
    WrongMessageLength,
    #[msg("The Ed25519 instruction must contain its own key, signature and message (instruction indexes 0xFFFF)")]
    InvalidInstructionIndexOffset,
    #[msg("The signed payload does not match the vault's next tranche; request a proof for this milestone")]
    InvalidMessageBytes,
    #[msg("The proof's milestone is already released, or its nonce is for an earlier vault at this address")]
    ProofReplayDetected,
    #[msg("The vault has no locked funds to claw back; close the vault to reclaim its rent")]
    NoFundsToClawback,
    #[msg("The destination must be the agent's address or associated token account")]
    AgentMismatch,

    #[msg("release_tranche must be a top-level instruction, not a cross-program invocation")]
    CrossProgramCall,
    #[msg("The instructions account must be the Instructions sysvar")]
    WrongInstructionsSysvar,
    #[msg("The oracle public key is off the curve or has small order; request a valid key from the operator")]
    InvalidOracleKey,
    #[msg("The agent must not be the all-zero address, the vault address or a spend vault's owner")]
    InvalidAgent,
    #[msg("The amount must be greater than zero")]
    ZeroAmount,
    #[msg("The total amount overflows a 64-bit unsigned integer")]
    AmountOverflow,
    #[msg("The SOL amount is below the rent-exempt minimum for a new payee account; increase the amount")]
    BelowRentMinimum,
    #[msg("The signer is not the vault's sponsor; sign with the sponsor's key")]
    NotSponsor,
    #[msg("The vault has unreleased tranches; close it after the last release or a clawback")]
    VaultNotSettled,
    #[msg("A vault cannot be closed in its creation slot; retry in a second")]
    ClosedInCreationSlot,

    #[msg("vault_tokens, mint and token_program must match the vault's custody, or all be omitted for SOL")]
    WrongTokenAccounts,
    #[msg("The destination account does not exist or is not the recipient's")]
    WrongDestination,
    #[msg("The vault's balance increase differs from the deposit amount; use another asset")]
    DepositMismatch,
    #[msg("The amount exceeds the vault's available balance; its owner can deposit more")]
    InsufficientFunds,
    #[msg("The mint account is not a valid SPL Token or Token-2022 mint")]
    InvalidMint,
    #[msg("The mint has a transfer fee extension, which could reduce payouts; use another asset")]
    MintHasTransferFee,
    #[msg("The mint has a transfer hook extension, which could block payouts; use another asset")]
    MintHasTransferHook,
    #[msg("The mint has a permanent delegate, which could transfer the vault's tokens; use another asset")]
    MintHasPermanentDelegate,
    #[msg("The mint has the pausable extension, which could block payouts; use another asset")]
    MintIsPausable,
    #[msg("The mint can freeze new accounts by default, which would block payouts; use another asset")]
    MintHasDefaultAccountState,
    #[msg("The mint is non-transferable; use another asset")]
    MintIsNonTransferable,
    #[msg("The mint has a close authority, so it could be recreated with other extensions; use another asset")]
    MintHasCloseAuthority,
    #[msg("The mint has an unsupported Token-2022 extension; use another asset")]
    UnsupportedMintExtension,

    #[msg("The signer is not the vault's owner; sign with the owner's key")]
    NotOwner,
    #[msg("The signer is not the vault's agent; sign with the agent's key")]
    NotAgent,
    #[msg("The vault is paused; its owner can resume it")]
    VaultPaused,
    #[msg("payment.created_slot differs from the vault's; it was signed for an earlier vault at this address")]
    CreationSlotMismatch,
    #[msg("payment.sequence is not the vault's next sequence number; check whether it was already executed")]
    SequenceMismatch,
    #[msg("The payee is not on the allowlist; the owner can add it")]
    PayeeNotAllowed,
    #[msg("The amount exceeds the per-payment cap")]
    PerPaymentCapExceeded,
    #[msg("The amount plus the total spent in the last 24 hours exceeds the daily cap")]
    DailyCapExceeded,
    #[msg("The amount plus the total spent in the last 7 days exceeds the weekly cap")]
    WeeklyCapExceeded,
    #[msg("The amount exceeds the approval threshold; submit a payment request to the owner")]
    ApprovalRequired,
    #[msg("The on-chain time is earlier than the vault's last payment; retry after that time")]
    ClockWentBack,
    #[msg("The allowlist would exceed the limit of 32 payees; remove a payee first")]
    AllowlistFull,
    #[msg("The request queue is full (8 open requests); wait until one is approved, rejected or expired")]
    RequestQueueFull,
    #[msg("No open request has this sequence number; it may already be approved or rejected")]
    RequestNotFound,
    #[msg("The payee or amount does not match the request with this sequence number")]
    RequestMismatch,
    #[msg("The request has expired; the agent can submit a new request")]
    RequestExpired,
    #[msg("The memo exceeds the limit of 128 bytes")]
    MemoTooLong,
}

/// The result of a pure validation function, which off-chain previews can also call.
pub type VaultResult<T = ()> = core::result::Result<T, VaultError>;

pub(crate) fn ensure(condition: bool, error: VaultError) -> VaultResult {
    if condition { Ok(()) } else { Err(error) }
}
