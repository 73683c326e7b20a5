//! Tests payment requests that require the owner's approval.

use solana_signer::Signer;
use tranche_lock::{
    VaultError::*,
    events::{Paid, PaymentRequested, RequestRejected},
    state::{MAX_MEMO_BYTES, MAX_REQUESTS, Payment, REQUEST_LIFETIME_SECONDS},
};
use tranchelock_invariants::{DEPOSIT_AMOUNT, LIMITS, START_TIME, SpendVaultFixture, UNIT, for_each_asset};

use crate::replace_account;

const LARGE_AMOUNT: u64 = 8 * UNIT;

#[test]
fn approve_pays_once_and_charges_caps() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        let request = spend_vault.submit_request(LARGE_AMOUNT);
        assert_eq!(spend_vault.read_state().next_sequence, 1);

        let result = spend_vault.send_owner_instruction(spend_vault.builder.build_approve_request(request));
        assert_eq!(
            result.balance_changes,
            context.build_transfer_changes(
                spend_vault.get_custody_account(),
                spend_vault.get_payee_account(),
                LARGE_AMOUNT
            )
        );
        assert_eq!((result.parse_event::<Paid>().payment, result.parse_event::<Paid>().approved), (request, true));
        assert_eq!(
            spend_vault
                .read_state()
                .compute_remaining_allowance(START_TIME)
                .map(|allowance| (allowance.spent_daily, allowance.spent_weekly)),
            Ok((LARGE_AMOUNT, LARGE_AMOUNT))
        );
        context.assert_rejected(
            &[spend_vault.builder.build_approve_request(request)],
            &[&spend_vault.owner],
            RequestNotFound,
        );
        context.assert_rejected(
            &[spend_vault.build_spend(Payment { amount: UNIT, ..request })],
            &[&spend_vault.agent],
            SequenceMismatch,
        );
    });
}

#[test]
fn request_stores_memo_and_reference() {
    for_each_asset(|context| {
        let (spend_vault, reference, memo) =
            (SpendVaultFixture::new_funded(context), context.generate_keypair().pubkey(), "m".repeat(MAX_MEMO_BYTES));
        let request = |memo: &str| {
            [spend_vault.builder.build_request_payment(
                spend_vault.agent.pubkey(),
                spend_vault.build_payment(LARGE_AMOUNT),
                Some(reference),
                memo,
            )]
        };
        context.assert_rejected(&request(&format!("{memo}!")), &[&spend_vault.agent], MemoTooLong);
        let event: PaymentRequested = context.assert_succeeds(&request(&memo), &[&spend_vault.agent]).parse_event();
        let stored = *spend_vault.read_state().find_request(0).unwrap();
        assert_eq!(
            (stored.memo(), stored.reference(), stored.expires_at),
            (memo.as_bytes(), Some(reference), event.expires_at)
        );
    });
}

#[test]
fn approve_requires_exact_payment_and_owner_signature() {
    for_each_asset(|context| {
        let (spend_vault, other_payee) =
            (SpendVaultFixture::new_funded(context), context.create_funded_wallet().pubkey());
        spend_vault.send_owner_instruction(spend_vault.builder.build_set_policy(None, &[], &[other_payee]));
        let request = spend_vault.submit_request(LARGE_AMOUNT);
        for (mismatched_payment, error) in [
            (Payment { amount: LARGE_AMOUNT - 1, ..request }, RequestMismatch),
            (Payment { payee: other_payee, ..request }, RequestMismatch),
            (Payment { sequence: 1, ..request }, RequestNotFound),
            (Payment { created_slot: request.created_slot + 1, ..request }, CreationSlotMismatch),
        ] {
            context.assert_rejected(
                &[spend_vault.builder.build_approve_request(mismatched_payment)],
                &[&spend_vault.owner],
                error,
            );
        }
        context.assert_rejected(
            &[replace_account(
                spend_vault.builder.build_approve_request(request),
                spend_vault.owner.pubkey(),
                spend_vault.agent.pubkey(),
            )],
            &[&spend_vault.agent],
            NotOwner,
        );
    });
}

#[test]
fn approve_bypasses_only_approval_threshold() {
    for_each_asset(|context| {
        let (spend_vault, payee) =
            (SpendVaultFixture::new_funded(context), |spend_vault: &SpendVaultFixture| [spend_vault.payee.pubkey()]);
        let approve = [spend_vault.builder.build_approve_request(spend_vault.submit_request(LARGE_AMOUNT))];

        spend_vault.send_owner_instruction(spend_vault.builder.build_set_policy(None, &payee(&spend_vault), &[]));
        context.assert_rejected(&approve, &[&spend_vault.owner], PayeeNotAllowed);
        spend_vault.send_owner_instruction(spend_vault.builder.build_set_policy(None, &[], &payee(&spend_vault)));

        spend_vault.send_owner_instruction(spend_vault.builder.build_set_paused(true));
        context.assert_rejected(&approve, &[&spend_vault.owner], VaultPaused);
        spend_vault.send_owner_instruction(spend_vault.builder.build_set_paused(false));

        spend_vault.execute_split_payment(15 * UNIT);
        context.assert_rejected(&approve, &[&spend_vault.owner], DailyCapExceeded);
    });
}

#[test]
fn request_rejects_amount_above_per_payment_cap() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        context.assert_rejected(
            &[spend_vault.build_request(spend_vault.build_payment(LIMITS.per_payment_cap + 1))],
            &[&spend_vault.agent],
            PerPaymentCapExceeded,
        );
    });
}

#[test]
fn request_queue_enforces_capacity_and_expiry() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        let requests: Vec<_> = (0..MAX_REQUESTS).map(|_| spend_vault.submit_request(LARGE_AMOUNT)).collect();
        context.set_time(START_TIME + REQUEST_LIFETIME_SECONDS);
        context.assert_rejected(
            &[spend_vault.build_request(spend_vault.build_payment(LARGE_AMOUNT))],
            &[&spend_vault.agent],
            RequestQueueFull,
        );
        spend_vault.send_owner_instruction(spend_vault.builder.build_approve_request(requests[0]));
        spend_vault.submit_request(LARGE_AMOUNT);

        context.set_time(START_TIME + REQUEST_LIFETIME_SECONDS + 1);
        context.assert_rejected(
            &[spend_vault.builder.build_approve_request(requests[1])],
            &[&spend_vault.owner],
            RequestExpired,
        );
        (1..MAX_REQUESTS).for_each(|_| assert_eq!(spend_vault.submit_request(LARGE_AMOUNT).amount, LARGE_AMOUNT));
    });
}

#[test]
fn reject_set_agent_and_close_cancel_requests() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        let (first, second) = (spend_vault.submit_request(LARGE_AMOUNT), spend_vault.submit_request(LARGE_AMOUNT));
        assert_eq!(
            spend_vault
                .send_owner_instruction(spend_vault.builder.build_reject_request(first))
                .parse_event::<RequestRejected>()
                .payment,
            first
        );
        context.assert_rejected(
            &[spend_vault.builder.build_approve_request(first)],
            &[&spend_vault.owner],
            RequestNotFound,
        );
        spend_vault.send_owner_instruction(spend_vault.builder.build_set_agent(context.generate_keypair().pubkey()));
        context.assert_rejected(
            &[spend_vault.builder.build_approve_request(second)],
            &[&spend_vault.owner],
            RequestNotFound,
        );

        context.advance_slot();
        context.assert_succeeds(
            &[
                spend_vault.build_close(),
                spend_vault.build_initialize(),
                spend_vault.builder.build_deposit(DEPOSIT_AMOUNT),
            ],
            &[&spend_vault.owner],
        );
        assert_eq!(spend_vault.submit_request(LARGE_AMOUNT).sequence, first.sequence);
        context.assert_rejected(
            &[spend_vault.builder.build_approve_request(first)],
            &[&spend_vault.owner],
            CreationSlotMismatch,
        );
    });
}
