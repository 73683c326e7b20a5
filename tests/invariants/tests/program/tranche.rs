//! Creation, settlement and closing of a tranche vault, including third-party interference.

use anchor_lang::error::ErrorCode::{
    AccountDiscriminatorMismatch, AccountNotSigner, AccountOwnedByWrongProgram, ConstraintSeeds,
};
use solana_account::Account;
use solana_pubkey::Pubkey;
use solana_signer::Signer;
use tranche_lock::{
    VaultError::{self, *},
    events::VaultClosed,
    state::{Terms, TrancheVault},
};
use tranchelock_invariants::{
    AMOUNTS, AssetKind, EscrowFixture, RELAY_PROGRAM_ID, START_TIME, SpendVaultFixture, TestContext, UNIT,
    for_each_asset,
};

use crate::{clear_signers, replace_account};

#[test]
fn initialize_rejects_invalid_terms_with_specific_error() {
    type TermsMutation = fn(&mut Terms, Pubkey);
    let cases: [(TermsMutation, VaultError); 9] = [
        (|terms, _| (terms.amounts, terms.spec_hashes) = (vec![], vec![]), InvalidTrancheCount),
        (|terms, _| (terms.amounts, terms.spec_hashes) = (vec![UNIT; 17], vec![[0; 32]; 17]), InvalidTrancheCount),
        (|terms, _| terms.spec_hashes.truncate(2), AmountsLengthMismatch),
        (|terms, _| terms.amounts.truncate(2), AmountsLengthMismatch),
        (|terms, _| terms.expires_at = START_TIME, ExpirationInPast),
        (|terms, _| terms.amounts[1] = 0, ZeroAmount),
        (|terms, _| terms.amounts[1] = u64::MAX, AmountOverflow),
        (|terms, _| terms.agent = Pubkey::default(), InvalidAgent),
        (|terms, vault| terms.agent = vault, InvalidAgent),
    ];
    for_each_asset(|context| {
        for (mutate_terms, error) in cases {
            let mut escrow = EscrowFixture::new_uninitialized(context);
            let vault = escrow.derive_address();
            mutate_terms(&mut escrow.terms, vault);
            context.assert_rejected(&[escrow.build_initialize()], &[&escrow.sponsor], error);
        }
    });
}

#[test]
fn release_completes_vault_with_1_or_16_tranches() {
    for_each_asset(|context| {
        for count in [1, 16] {
            let mut escrow = EscrowFixture::new_uninitialized(context);
            (escrow.terms.amounts, escrow.terms.spec_hashes) =
                (1..=count).map(|n| (UNIT * u64::from(n), [n; 32])).unzip();
            escrow.create_vault();
            escrow.release_all_tranches();
            assert!(escrow.read_state().is_complete());
        }
    });
}

#[test]
fn initialize_rejects_existing_vault_wrong_address_or_missing_signature() {
    const ACCOUNT_ALREADY_IN_USE: u32 = 0;
    for_each_asset(|context| {
        let (escrow, other_escrow) = (EscrowFixture::new_funded(context), EscrowFixture::new_uninitialized(context));
        context.assert_rejected(&[escrow.build_initialize()], &[&escrow.sponsor], ACCOUNT_ALREADY_IN_USE);
        context.assert_rejected(
            &[replace_account(
                other_escrow.build_initialize(),
                other_escrow.derive_address(),
                escrow.clone_with_next_id().derive_address(),
            )],
            &[&other_escrow.sponsor],
            ConstraintSeeds,
        );
        context.assert_rejected(&[clear_signers(other_escrow.build_initialize())], &[], AccountNotSigner);
    });
}

#[test]
fn initialize_succeeds_at_prefunded_address() {
    for_each_asset(|context| {
        for lamports in [1, 10 * UNIT] {
            let escrow = EscrowFixture::new_uninitialized(context);
            context.set_lamports(&escrow.derive_address(), lamports);
            context.set_lamports(&escrow.get_custody_account(), lamports);
            escrow.create_vault();
            escrow.release_all_tranches();
        }
    });
}

#[test]
fn close_refunds_rent_and_unsolicited_deposits_and_deletes_accounts() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_uninitialized(context);
        let read_balances = || {
            (
                context.get_account(&escrow.sponsor.pubkey()).unwrap().lamports,
                context.get_asset_balance(&escrow.get_sponsor_account()),
            )
        };
        let before = read_balances();
        escrow.create_vault();
        context.credit_account(&escrow.get_custody_account(), AMOUNTS[0]);
        escrow.release_tranche(0);
        escrow.advance_past_expiry();
        escrow.execute_clawback(AMOUNTS[1] + AMOUNTS[2]);
        context.advance_slot();

        let event: VaultClosed = context.assert_succeeds(&[escrow.build_close()], &[&escrow.sponsor]).parse_event();
        assert_eq!((event.vault, read_balances()), (escrow.derive_address(), before));
        assert_eq!(
            (context.get_account(&escrow.derive_address()), context.get_account(&escrow.get_custody_account())),
            (None, None)
        );
    });
}

#[test]
fn close_transfers_extra_tokens_only_to_sponsor() {
    for_each_asset(|context| {
        let (escrow, extra_asset) =
            (EscrowFixture::new_funded(context), context.create_mint(anchor_spl::token::ID, &[]));
        let (sponsor, agent) = (escrow.sponsor.pubkey(), escrow.agent.pubkey());
        [(escrow.derive_address(), 5), (sponsor, 0), (agent, 0)]
            .iter()
            .for_each(|(wallet, amount)| context.mint_to(&extra_asset, wallet, *amount));
        escrow.release_all_tranches();
        context.advance_slot();
        let extra_assets = [(extra_asset, extra_asset.derive_account_address(&escrow.sponsor.pubkey()))];
        let close = context.program.build_close_vault(
            &escrow.derive_address(),
            &escrow.read_state(),
            escrow.get_sponsor_account(),
            &extra_assets,
        );

        let mut incomplete = close.clone();
        incomplete.accounts.pop();
        context.assert_rejected(&[incomplete], &[&escrow.sponsor], WrongTokenAccounts);
        context.assert_rejected(
            &[replace_account(
                close.clone(),
                extra_asset.derive_account_address(&sponsor),
                extra_asset.derive_account_address(&agent),
            )],
            &[&escrow.sponsor],
            WrongDestination,
        );
        assert_eq!(
            context.assert_succeeds(&[close], &[&escrow.sponsor]).balance_changes
                [&extra_asset.derive_account_address(&sponsor)],
            (0, 5)
        );
    });
}

#[test]
fn close_requires_sponsor_signature_and_settled_vault() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        context.advance_slot();
        escrow.release_tranche(0);
        context.assert_rejected(&[escrow.build_close()], &[&escrow.sponsor], VaultNotSettled);
        escrow.advance_past_expiry();
        context.assert_rejected(&[escrow.build_close()], &[&escrow.sponsor], VaultNotSettled);
        escrow.execute_clawback(AMOUNTS[1] + AMOUNTS[2]);
        context.assert_rejected(
            &[replace_account(escrow.build_close(), escrow.sponsor.pubkey(), escrow.agent.pubkey())],
            &[&escrow.agent],
            NotSponsor,
        );
        context.assert_rejected(&[clear_signers(escrow.build_close())], &[], AccountNotSigner);
    });
}

#[test]
fn clawback_pays_only_sponsor_and_persists_when_clock_moves_backward() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        escrow.advance_past_expiry();
        let misdirected_clawback =
            context.program.build_clawback(&escrow.derive_address(), &escrow.read_state(), escrow.get_agent_account());
        context.assert_rejected(&[misdirected_clawback], &[&escrow.sponsor], WrongDestination);
        escrow.execute_clawback(AMOUNTS.iter().sum());
        context.credit_account(&escrow.get_custody_account(), AMOUNTS[0]);
        context.set_time(START_TIME);
        context.assert_rejected(&escrow.build_release(0), &[], VaultExpired);
    });
}

#[test]
fn release_rejects_spoofed_vault() {
    for_each_asset(|context| {
        let (escrow, spoofed_vault) = (EscrowFixture::new_funded(context), context.generate_keypair().pubkey());
        context.set_account(
            &spoofed_vault,
            Account { owner: RELAY_PROGRAM_ID, ..context.get_account(&escrow.derive_address()).unwrap() },
        );
        for (vault, error) in [
            (spoofed_vault, AccountOwnedByWrongProgram),
            (SpendVaultFixture::new_funded(context).builder.address, AccountDiscriminatorMismatch),
        ] {
            let [proof, release] = escrow.build_release(0);
            context.assert_rejected(&[proof, replace_account(release, escrow.derive_address(), vault)], &[], error);
        }
    });
}

#[test]
fn minimum_sol_tranche_equals_current_rent_minimum() {
    let context = TestContext::new(AssetKind::Sol);
    for lamports_per_byte in [6_960, 697, 10_007] {
        context.set_rent(lamports_per_byte);
        let mut escrow = EscrowFixture::new_uninitialized(&context);
        escrow.terms.agent = context.generate_keypair().pubkey();
        escrow.terms.amounts[0] = 128 * lamports_per_byte - 1;
        context.assert_rejected(&[escrow.build_initialize()], &[&escrow.sponsor], BelowRentMinimum);
        escrow.terms.amounts[0] += 1;
        let locked = escrow.create_vault().balance_changes[&escrow.derive_address()].0 as u64;
        assert_eq!(
            locked - escrow.terms.amounts.iter().sum::<u64>(),
            (128 + TrancheVault::SPACE as u64) * lamports_per_byte
        );
        assert_eq!(context.get_rent_minimum(0), escrow.terms.amounts[0]);
    }
}

#[test]
fn release_of_minimum_sol_tranche_creates_agent_account() {
    let context = TestContext::new(AssetKind::Sol);
    let mut escrow = EscrowFixture::new_uninitialized(&context);
    (escrow.terms.agent, escrow.terms.amounts[0]) = (context.generate_keypair().pubkey(), context.get_rent_minimum(0));
    escrow.create_vault();
    escrow.release_all_tranches();
}

#[test]
fn payout_succeeds_after_rent_increase_is_funded() {
    let context = TestContext::new(AssetKind::Sol);
    let (released, refunded, rent) = (
        EscrowFixture::new_funded(&context),
        EscrowFixture::new_funded(&context),
        context.get_rent_minimum(TrancheVault::SPACE),
    );
    context.set_rent(2 * 6_960);
    released.release_tranche(0);
    released.release_tranche(1);
    context.assert_rejected(&released.build_release(2), &[], InsufficientFunds);
    context.credit_account(&released.derive_address(), rent);
    released.release_tranche(2);
    refunded.advance_past_expiry();
    context.credit_account(&refunded.derive_address(), rent);
    refunded.execute_clawback(AMOUNTS.iter().sum());
}

#[test]
fn release_to_spend_vault_applies_spend_policy() {
    for_each_asset(|context| {
        let (spend_vault, mut escrow) =
            (SpendVaultFixture::new_uninitialized(context), EscrowFixture::new_uninitialized(context));
        spend_vault.send_owner_instruction(spend_vault.build_initialize());
        escrow.terms.agent = spend_vault.builder.address;
        escrow.create_vault();
        spend_vault.assert_spend_rejected(UNIT, InsufficientFunds);
        escrow.release_all_tranches();
        spend_vault.assert_spend_rejected(6 * UNIT, ApprovalRequired);
        spend_vault.execute_payment(5 * UNIT);
    });
}
