//! Backward compatibility with vault accounts that a released version of the program created.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use solana_account::Account;
use tranche_lock::{VaultError, state::Payment};
use tranchelock_invariants::{
    AMOUNTS, DEPOSIT_AMOUNT, EscrowFixture, SpendVaultFixture, TestContext, UNIT, for_each_asset,
};

/// Each account's address, owner, lamports and data, keyed by `AssetKind`.
type StoredAccounts = BTreeMap<String, Vec<(String, String, u64, String)>>;

/// Keys are seeded, so the first fixtures created in `context` have the same parties as the stored vaults.
fn restore_vaults(context: &TestContext) -> (EscrowFixture<'_>, SpendVaultFixture<'_>) {
    let fixtures = (EscrowFixture::new_uninitialized(context), SpendVaultFixture::new_uninitialized(context));
    let stored: StoredAccounts = serde_json::from_str(include_str!("../../../released/0.1.0/accounts.json")).unwrap();
    for (address, owner, lamports, data) in &stored[&format!("{:?}", context.kind)] {
        let (owner, data) = (owner.parse().unwrap(), BASE64_STANDARD.decode(data).unwrap());
        context
            .set_account(&address.parse().unwrap(), Account { lamports: *lamports, data, owner, ..Account::default() });
    }
    fixtures
}

#[test]
fn tranche_vault_from_0_1_0_supports_release_and_clawback() {
    for_each_asset(|context| {
        let (escrow, _) = restore_vaults(context);
        context.assert_rejected(&escrow.build_release(0), &[], VaultError::ProofReplayDetected);
        escrow.release_tranche(1);
        escrow.advance_past_expiry();
        escrow.execute_clawback(AMOUNTS[2]);
    });
}

#[test]
fn spend_vault_from_0_1_0_preserves_policy_request_and_spent_totals() {
    for_each_asset(|context| {
        let (_, spend_vault) = restore_vaults(context);
        let approve_result = spend_vault.send_owner_instruction(
            spend_vault.builder.build_approve_request(Payment { sequence: 1, ..spend_vault.build_payment(10 * UNIT) }),
        );
        assert_eq!(
            approve_result.balance_changes,
            context.build_transfer_changes(
                spend_vault.get_custody_account(),
                spend_vault.get_payee_account(),
                10 * UNIT
            )
        );
        spend_vault.execute_payment(5 * UNIT);
        spend_vault.assert_spend_rejected(1, VaultError::DailyCapExceeded);
        let remaining_balance = DEPOSIT_AMOUNT - 20 * UNIT;
        let withdraw_result = spend_vault.send_owner_instruction(
            spend_vault.builder.build_withdraw(spend_vault.get_owner_account(), remaining_balance),
        );
        assert_eq!(
            withdraw_result.balance_changes,
            context.build_transfer_changes(
                spend_vault.get_custody_account(),
                spend_vault.get_owner_account(),
                remaining_balance
            )
        );
    });
}
