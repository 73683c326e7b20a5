//! Tests the validation of unsupported or spoofed mints and token accounts.

use anchor_spl::token_2022::spl_token_2022::{error::TokenError, extension::ExtensionType};
use solana_account::Account;
use solana_signer::Signer;
use tranche_lock::{
    VaultError::*,
    custody::Custody,
    state::{SpendVault, TrancheVault},
};
use tranchelock_invariants::{
    AMOUNTS, AssetKind, EscrowFixture, RELAY_PROGRAM_ID, SpendVaultFixture, TestContext, UNIT, for_each_asset,
};
use tranchelock_sdk::{asset::build_custody, spend::SpendInstructionBuilder};
use tranchelock_types::{Asset, Mint};

use crate::replace_account;

fn for_each_token_program(test: impl Fn(&TestContext)) {
    AssetKind::TOKENS.map(TestContext::new).iter().for_each(test);
}

fn create_context_with_extensions(extensions: &[ExtensionType]) -> TestContext {
    let mut context = TestContext::new(AssetKind::Token2022);
    context.asset = context.create_mint(anchor_spl::token_2022::ID, extensions);
    context
}

#[track_caller]
fn assert_both_vaults_reject_asset(context: &TestContext, asset: Asset, error: tranche_lock::VaultError) {
    let (escrow, mut spend_vault) =
        (EscrowFixture::new_uninitialized(context), SpendVaultFixture::new_uninitialized(context));
    let initialize = context.program.build_initialize_vault(&escrow.sponsor.pubkey(), 1, &asset, &escrow.terms);
    context.assert_rejected(&[initialize], &[&escrow.sponsor], error);
    spend_vault.builder.asset = asset;
    context.assert_rejected(&[spend_vault.build_initialize()], &[&spend_vault.owner], error);
}

#[test]
fn initialize_rejects_each_unsafe_extension_with_specific_error() {
    for (extension, error) in [
        (ExtensionType::TransferFeeConfig, MintHasTransferFee),
        (ExtensionType::TransferHook, MintHasTransferHook),
        (ExtensionType::PermanentDelegate, MintHasPermanentDelegate),
        (ExtensionType::Pausable, MintIsPausable),
        (ExtensionType::DefaultAccountState, MintHasDefaultAccountState),
        (ExtensionType::NonTransferable, MintIsNonTransferable),
        (ExtensionType::MintCloseAuthority, MintHasCloseAuthority),
    ] {
        let context = create_context_with_extensions(&[ExtensionType::MetadataPointer, extension]);
        assert_both_vaults_reject_asset(&context, context.asset, error);
    }
}

#[test]
fn initialize_rejects_unsupported_extension() {
    const FIRST_EXTENSION_TYPE_OFFSET: usize = 166;
    let context = create_context_with_extensions(&[ExtensionType::MetadataPointer]);
    for kind in [ExtensionType::ConfidentialMintBurn as u8, 200] {
        let (mut mint, address) =
            (context.get_account(&context.asset.mint.unwrap().address).unwrap(), context.generate_keypair().pubkey());
        mint.data[FIRST_EXTENSION_TYPE_OFFSET] = kind;
        context.set_account(&address, mint);
        let asset = Asset { mint: Some(Mint { address, token_program: anchor_spl::token_2022::ID }), ..context.asset };
        assert_both_vaults_reject_asset(&context, asset, UnsupportedMintExtension);
    }
}

#[test]
fn payout_transfers_full_amount_with_supported_extensions() {
    use ExtensionType::*;
    for extensions in [
        &[MetadataPointer, GroupPointer, GroupMemberPointer, InterestBearingConfig][..],
        &[ScaledUiAmount, ConfidentialTransferMint],
    ] {
        let context = create_context_with_extensions(extensions);
        EscrowFixture::new_funded(&context).release_all_tranches();
        SpendVaultFixture::new_funded(&context).execute_payment(UNIT);
    }
}

#[test]
fn initialize_rejects_spoofed_mint() {
    for_each_token_program(|context| {
        let (mint, spoofed_mint) = (context.asset.mint.unwrap(), context.generate_keypair().pubkey());
        context.set_account(
            &spoofed_mint,
            Account { owner: RELAY_PROGRAM_ID, ..context.get_account(&mint.address).unwrap() },
        );
        let token_account = context.create_auxiliary_account(&spoofed_mint);
        for (address, token_program) in
            [(spoofed_mint, RELAY_PROGRAM_ID), (spoofed_mint, mint.token_program), (token_account, mint.token_program)]
        {
            assert_both_vaults_reject_asset(
                context,
                Asset { mint: Some(Mint { address, token_program }), ..context.asset },
                InvalidMint,
            );
        }
    });
}

/// The program rejects mints with a transfer fee, so the test overwrites `custody` in the account data.
#[test]
fn deposit_rejects_mismatched_balance_change() {
    let context = TestContext::new(AssetKind::Token2022);
    let (spend_vault, fee_asset) = (
        SpendVaultFixture::new_funded(&context),
        context.create_mint(anchor_spl::token_2022::ID, &[ExtensionType::TransferFeeConfig]),
    );
    let builder = SpendInstructionBuilder { asset: fee_asset, ..spend_vault.builder };
    context.mint_to(&fee_asset, &builder.owner, UNIT);
    context.mint_to(&fee_asset, &builder.address, 0);
    let mut account = context.get_account(&builder.address).unwrap();
    let vault = SpendVault {
        custody: build_custody(&fee_asset, fee_asset.derive_account_address(&builder.address)),
        ..spend_vault.read_state()
    };
    account.data[8..].copy_from_slice(bytemuck::bytes_of(&vault));
    context.set_account(&builder.address, account);

    context.assert_rejected(&[builder.build_deposit(UNIT)], &[&spend_vault.owner], DepositMismatch);
}

#[test]
fn instructions_reject_spoofed_vault_token_account() {
    for_each_token_program(|context| {
        let (escrow, uninitialized, spend_vault) = (
            EscrowFixture::new_funded(context),
            EscrowFixture::new_uninitialized(context),
            SpendVaultFixture::new_funded(context),
        );
        let create_spoofed_account = |vault| {
            let account = context.create_auxiliary_account(&vault);
            context.credit_account(&account, 100 * UNIT);
            account
        };
        let [proof, release] = escrow.build_release(0);
        context.assert_rejected(
            &[
                proof,
                replace_account(release, escrow.get_custody_account(), create_spoofed_account(escrow.derive_address())),
            ],
            &[],
            WrongTokenAccounts,
        );
        context.assert_rejected(
            &[replace_account(
                uninitialized.build_initialize(),
                uninitialized.get_custody_account(),
                create_spoofed_account(uninitialized.derive_address()),
            )],
            &[&uninitialized.sponsor],
            WrongTokenAccounts,
        );
        let spend = replace_account(
            spend_vault.build_spend(spend_vault.build_payment(UNIT)),
            spend_vault.get_custody_account(),
            create_spoofed_account(spend_vault.builder.address),
        );
        context.assert_rejected(&[spend], &[&spend_vault.agent], WrongTokenAccounts);
    });
}

#[test]
fn release_rejects_wrong_mint_or_token_program() {
    for_each_asset(|context| {
        let (escrow, other_asset) =
            (EscrowFixture::new_funded(context), context.create_mint(anchor_spl::token::ID, &[]));
        let (actual_custody, [proof, release]) = (escrow.read_state().custody, escrow.build_release(0));
        let mut spoofed_custodies = vec![Custody { mint: other_asset.mint.unwrap().address, ..actual_custody }];
        if context.kind != AssetKind::Sol {
            spoofed_custodies.extend([Custody::SOL, Custody { token_program: RELAY_PROGRAM_ID, ..actual_custody }]);
            context.assert_rejected(
                &[proof.clone(), replace_account(release, actual_custody.mint, context.program.0)],
                &[],
                WrongTokenAccounts,
            );
        }
        for custody in spoofed_custodies {
            let custody = if actual_custody.is_sol() {
                build_custody(&other_asset, other_asset.derive_account_address(&escrow.derive_address()))
            } else {
                custody
            };
            let release = context.program.build_release_tranche(
                &escrow.derive_address(),
                &TrancheVault { custody, ..escrow.read_state() },
                &escrow.build_payload(0),
            );
            context.assert_rejected(&[proof.clone(), release], &[], WrongTokenAccounts);
        }
    });
}

#[test]
fn payout_rejects_non_associated_destination() {
    for_each_token_program(|context| {
        let (escrow, spend_vault) = (EscrowFixture::new_funded(context), SpendVaultFixture::new_funded(context));
        let [proof, release] = escrow.build_release(0);
        context.assert_rejected(
            &[
                proof,
                replace_account(
                    release,
                    escrow.get_agent_account(),
                    context.create_auxiliary_account(&escrow.terms.agent),
                ),
            ],
            &[],
            AgentMismatch,
        );
        let spend = replace_account(
            spend_vault.build_spend(spend_vault.build_payment(UNIT)),
            spend_vault.get_payee_account(),
            context.create_auxiliary_account(&spend_vault.payee.pubkey()),
        );
        context.assert_rejected(&[spend], &[&spend_vault.agent], WrongDestination);
    });
}

#[test]
fn reassigned_token_account_blocks_only_its_own_payouts() {
    let context = TestContext::new(AssetKind::Token);
    let (escrow, spend_vault, third_party) = (
        EscrowFixture::new_funded(&context),
        SpendVaultFixture::new_funded(&context),
        context.generate_keypair().pubkey(),
    );
    context.reassign_account_owner(&escrow.sponsor, &third_party);
    escrow.release_tranche(0);

    context.reassign_account_owner(&escrow.agent, &third_party);
    context.reassign_account_owner(&spend_vault.payee, &third_party);
    context.assert_rejected(&escrow.build_release(1), &[], WrongDestination);
    spend_vault.assert_spend_rejected(UNIT, WrongDestination);

    escrow.advance_past_expiry();
    context.assert_rejected(&[escrow.build_clawback()], &[&escrow.sponsor], WrongDestination);
    let auxiliary_account = context.create_auxiliary_account(&escrow.sponsor.pubkey());
    let result = context.assert_succeeds(
        &[context.program.build_clawback(&escrow.derive_address(), &escrow.read_state(), auxiliary_account)],
        &[&escrow.sponsor],
    );
    assert_eq!(
        result.balance_changes,
        context.build_transfer_changes(escrow.get_custody_account(), auxiliary_account, AMOUNTS[1] + AMOUNTS[2])
    );
}

#[test]
fn release_succeeds_after_closed_token_account_is_recreated() {
    for_each_token_program(|context| {
        let escrow = EscrowFixture::new_funded(context);
        context.close_account(&escrow.sponsor);
        context.close_account(&escrow.agent);
        context.assert_rejected(&escrow.build_release(0), &[], WrongDestination);
        context.mint_to(&context.asset, &escrow.terms.agent, 0);
        escrow.release_all_tranches();
        context.advance_slot();
        context.assert_succeeds(&[escrow.build_close()], &[&escrow.sponsor]);
    });
}

#[test]
fn release_fails_while_frozen_and_succeeds_after_thaw() {
    for_each_token_program(|context| {
        let escrow = EscrowFixture::new_funded(context);
        context.set_account_frozen(&escrow.get_custody_account(), true);
        context.assert_rejected(&escrow.build_release(0), &[], TokenError::AccountFrozen as u32);
        context.set_account_frozen(&escrow.get_custody_account(), false);
        escrow.release_tranche(0);
    });
}
