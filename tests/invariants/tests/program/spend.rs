//! Tests policy enforcement on transactions that the agent builds itself.

use anchor_lang::error::ErrorCode::AccountNotSigner;
use solana_signer::Signer;
use tranche_lock::{
    VaultError::*,
    events::Paid,
    state::{Limits, Payment},
};
use tranchelock_invariants::{
    AssetKind, DEPOSIT_AMOUNT, LIMITS, START_TIME, SpendVaultFixture, TestContext, UNIT, for_each_asset,
};
use tranchelock_sdk::spend::attach_memo_and_reference;

use crate::{clear_signers, replace_account};

pub const HOUR: i64 = 3_600;
pub const DAY: i64 = 24 * HOUR;

#[test]
fn spend_within_policy_succeeds_with_memo_and_reference() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        let payment = spend_vault.build_payment(LIMITS.approval_threshold);
        let result = context.assert_succeeds(
            &attach_memo_and_reference(
                spend_vault.build_spend(payment),
                "invoice 7",
                Some(context.generate_keypair().pubkey()),
            ),
            &[&spend_vault.agent],
        );
        assert_eq!(
            result.balance_changes,
            context.build_transfer_changes(
                spend_vault.get_custody_account(),
                spend_vault.get_payee_account(),
                payment.amount
            )
        );
        let event: Paid = result.parse_event();
        assert_eq!((event.vault, event.payment, event.approved), (spend_vault.builder.address, payment, false));
    });
}

#[test]
fn spend_returns_specific_error_for_each_amount_limit() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        spend_vault.assert_spend_rejected(0, ZeroAmount);
        spend_vault.assert_spend_rejected(LIMITS.approval_threshold + 1, ApprovalRequired);
        spend_vault.assert_spend_rejected(LIMITS.per_payment_cap, ApprovalRequired);
        spend_vault.assert_spend_rejected(LIMITS.per_payment_cap + 1, PerPaymentCapExceeded);
        spend_vault.assert_spend_rejected(u64::MAX, PerPaymentCapExceeded);
    });
}

#[test]
fn spend_and_request_require_agent_signature() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        let payment = spend_vault.build_payment(UNIT);
        for instruction in [spend_vault.build_spend(payment), spend_vault.build_request(payment)] {
            for other_signer in [&spend_vault.owner, &context.create_funded_wallet()] {
                context.assert_rejected(
                    &[replace_account(instruction.clone(), spend_vault.agent.pubkey(), other_signer.pubkey())],
                    &[other_signer],
                    NotAgent,
                );
            }
            context.assert_rejected(&[clear_signers(instruction)], &[], AccountNotSigner);
        }
    });
}

#[test]
fn spend_requires_allowlisted_payee() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        let build_spend_to = |payee| spend_vault.build_spend(Payment { payee, ..spend_vault.build_payment(UNIT) });
        let agent_account = context.asset.derive_account_address(&spend_vault.agent.pubkey());
        context.assert_rejected(&[build_spend_to(spend_vault.agent.pubkey())], &[&spend_vault.agent], PayeeNotAllowed);
        context.assert_rejected(
            &[replace_account(
                build_spend_to(spend_vault.payee.pubkey()),
                spend_vault.get_payee_account(),
                agent_account,
            )],
            &[&spend_vault.agent],
            WrongDestination,
        );

        spend_vault.send_owner_instruction(spend_vault.builder.build_set_policy(
            None,
            &[spend_vault.payee.pubkey()],
            &[],
        ));
        spend_vault.assert_spend_rejected(UNIT, PayeeNotAllowed);
        // Unused allowlist entries contain the all-zero address.
        context.assert_rejected(
            &[spend_vault.build_request(Payment { payee: Default::default(), ..spend_vault.build_payment(UNIT) })],
            &[&spend_vault.agent],
            PayeeNotAllowed,
        );
    });
}

#[test]
fn spend_rejects_cumulative_total_above_daily_cap() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        (0..6).for_each(|_| drop(spend_vault.execute_payment(3 * UNIT)));
        (6..10).for_each(|_| spend_vault.assert_spend_rejected(3 * UNIT, DailyCapExceeded));
        spend_vault.execute_payment(2 * UNIT);
        spend_vault.assert_spend_rejected(1, DailyCapExceeded);
    });
}

#[test]
fn spend_enforces_daily_cap_within_one_transaction() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        let spends = [0, 1, 2, 3, 4]
            .map(|sequence| spend_vault.build_spend(Payment { sequence, ..spend_vault.build_payment(5 * UNIT) }));
        context.assert_rejected(&spends, &[&spend_vault.agent], DailyCapExceeded);
        assert_eq!(
            context.assert_succeeds(&spends[..4], &[&spend_vault.agent]).balance_changes,
            context.build_transfer_changes(
                spend_vault.get_custody_account(),
                spend_vault.get_payee_account(),
                LIMITS.daily_cap
            )
        );
    });
}

#[test]
fn daily_cap_persists_across_bucket_boundary() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        context.set_time(START_TIME + 7 * HOUR - 1);
        spend_vault.execute_split_payment(LIMITS.daily_cap);
        for elapsed_seconds in [1, HOUR, 17 * HOUR + 1, DAY] {
            context.set_time(START_TIME + 7 * HOUR - 1 + elapsed_seconds);
            spend_vault.assert_spend_rejected(1, DailyCapExceeded);
        }
        context.set_time(START_TIME + 7 * HOUR + DAY);
        spend_vault.execute_split_payment(LIMITS.daily_cap);
    });
}

#[test]
fn weekly_cap_persists_across_days() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        for (day, amount) in [(0, 20), (2, 20), (4, 10)] {
            context.set_time(START_TIME + day * DAY);
            spend_vault.execute_split_payment(amount * UNIT);
        }
        for now in [START_TIME + 4 * DAY, START_TIME + 7 * DAY, START_TIME + 7 * DAY + 7 * HOUR - 1] {
            context.set_time(now);
            spend_vault.assert_spend_rejected(1, WeeklyCapExceeded);
            assert_eq!(
                spend_vault.read_state().find_next_allowance_increase(now),
                Some((START_TIME + 7 * DAY + 7 * HOUR, 20 * UNIT))
            );
        }
        context.set_time(START_TIME + 7 * DAY + 7 * HOUR);
        spend_vault.execute_split_payment(20 * UNIT);
    });
}

#[test]
fn daily_cap_persists_when_clock_moves_backward() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        spend_vault.execute_split_payment(LIMITS.daily_cap);
        context.set_time(START_TIME + 2 * DAY + 30);
        spend_vault.execute_split_payment(LIMITS.daily_cap);
        context.set_time(START_TIME + 2 * DAY);
        spend_vault.assert_spend_rejected(1, DailyCapExceeded);
        for now in [START_TIME + 2 * DAY - 1, START_TIME + HOUR, -1] {
            context.set_time(now);
            spend_vault.assert_spend_rejected(1, ClockWentBack);
        }
    });
}

#[test]
fn spend_rejects_replayed_payment() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        let payment = spend_vault.build_payment(UNIT);
        context.assert_rejected(
            &[spend_vault.build_spend(Payment { sequence: 1, ..payment })],
            &[&spend_vault.agent],
            SequenceMismatch,
        );
        spend_vault.execute_payment(UNIT);
        context.assert_rejected(&[spend_vault.build_spend(payment)], &[&spend_vault.agent], SequenceMismatch);

        context.assert_rejected(&[spend_vault.build_close()], &[&spend_vault.owner], ClosedInCreationSlot);
        context.advance_slot();
        context.assert_succeeds(
            &[
                spend_vault.build_close(),
                spend_vault.build_initialize(),
                spend_vault.builder.build_deposit(DEPOSIT_AMOUNT),
            ],
            &[&spend_vault.owner],
        );
        context.assert_rejected(&[spend_vault.build_spend(payment)], &[&spend_vault.agent], CreationSlotMismatch);
    });
}

#[test]
fn spend_rejects_paused_or_expired_vault() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        spend_vault.send_owner_instruction(spend_vault.builder.build_set_paused(true));
        spend_vault.assert_spend_rejected(UNIT, VaultPaused);
        spend_vault.send_owner_instruction(spend_vault.builder.build_set_paused(false));
        context.set_time(LIMITS.expires_at);
        spend_vault.execute_payment(UNIT);
        context.set_time(LIMITS.expires_at + 1);
        spend_vault.assert_spend_rejected(UNIT, VaultExpired);
        spend_vault.send_owner_instruction(spend_vault.builder.build_set_policy(
            Some(Limits { expires_at: i64::MAX, ..LIMITS }),
            &[],
            &[],
        ));
        spend_vault.execute_payment(UNIT);
    });
}

#[test]
fn spend_preserves_vault_rent_minimum() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        spend_vault.send_owner_instruction(
            spend_vault.builder.build_withdraw(spend_vault.get_owner_account(), DEPOSIT_AMOUNT - UNIT),
        );
        spend_vault.assert_spend_rejected(UNIT + 1, InsufficientFunds);
        spend_vault.execute_payment(UNIT);
        if context.kind == AssetKind::Sol {
            spend_vault.assert_spend_rejected(
                context.get_asset_balance(&spend_vault.get_custody_account()),
                InsufficientFunds,
            );
        }
    });
}

#[test]
fn spend_rejects_amount_below_rent_minimum_for_new_account() {
    let context = TestContext::new(AssetKind::Sol);
    let spend_vault = SpendVaultFixture::new_funded(&context);
    context.set_lamports(&spend_vault.payee.pubkey(), 0);
    spend_vault.assert_spend_rejected(context.get_rent_minimum(0) - 1, BelowRentMinimum);
    spend_vault.execute_payment(context.get_rent_minimum(0));
    spend_vault.execute_payment(1);
}
