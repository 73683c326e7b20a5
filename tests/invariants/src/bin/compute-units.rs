//! Prints each instruction's compute units as JSON: the median over 31 seeded sets of keys.

use std::collections::BTreeMap;

use solana_signer::Signer;
use tranche_lock::state::{MAX_PAYEES, WEEKLY_BUCKET_SECONDS};
use tranchelock_invariants::{
    AssetKind, DEPOSIT_AMOUNT, EscrowFixture, LIMITS, START_TIME, SpendVaultFixture, TestContext, TransactionResult,
    UNIT,
};

const KEY_SET_COUNT: usize = 31;

fn measure_tranche_vault(context: &TestContext, mut record: impl FnMut(&str, TransactionResult)) {
    let mut escrow = EscrowFixture::new_uninitialized(context);
    escrow.terms.amounts.push(UNIT);
    escrow.terms.spec_hashes.push([4; 32]);
    record("initialize_vault", escrow.create_vault());
    record("release_tranche", escrow.release_tranche(0));
    escrow.advance_past_expiry();
    record("clawback", escrow.execute_clawback(escrow.terms.amounts[1..].iter().sum()));
    context.advance_slot();
    record("close_vault", context.assert_succeeds(&[escrow.build_close()], &[&escrow.sponsor]));
}

/// Measures the worst case: the payee is last in a full allowlist, and both windows advance by a bucket.
fn measure_spend_vault(context: &TestContext, mut record: impl FnMut(&str, TransactionResult)) {
    let fixture = SpendVaultFixture::new_uninitialized(context);
    let (builder, payee) = (fixture.builder, fixture.payee.pubkey());
    record("initialize_spend_vault", fixture.send_owner_instruction(fixture.build_initialize()));
    record("deposit", fixture.send_owner_instruction(builder.build_deposit(DEPOSIT_AMOUNT)));
    let other_payees: Vec<_> = (1..MAX_PAYEES).map(|_| context.generate_keypair().pubkey()).collect();
    fixture.send_owner_instruction(builder.build_set_policy(None, &[payee], &other_payees[..16]));
    fixture.send_owner_instruction(builder.build_set_policy(None, &[], &other_payees[16..]));
    record("set_policy", fixture.send_owner_instruction(builder.build_set_policy(Some(LIMITS), &[], &[payee])));
    fixture.execute_payment(UNIT);
    context.set_time(START_TIME + WEEKLY_BUCKET_SECONDS as i64);
    record("spend", fixture.execute_payment(UNIT));

    let request = fixture.build_payment(6 * UNIT);
    record("request_payment", context.assert_succeeds(&[fixture.build_request(request)], &[&fixture.agent]));
    record("approve_request", fixture.send_owner_instruction(builder.build_approve_request(request)));
    record(
        "reject_request",
        fixture.send_owner_instruction(builder.build_reject_request(fixture.submit_request(6 * UNIT))),
    );
    record("set_paused", fixture.send_owner_instruction(builder.build_set_paused(true)));
    record("set_agent", fixture.send_owner_instruction(builder.build_set_agent(payee)));
    record("withdraw", fixture.send_owner_instruction(builder.build_withdraw(fixture.get_owner_account(), UNIT)));
    context.advance_slot();
    record("close_spend_vault", fixture.send_owner_instruction(fixture.build_close()));
}

fn main() {
    let mut samples = BTreeMap::<String, Vec<u64>>::new();
    for kind in AssetKind::ALL {
        let context = TestContext::new(kind);
        for _ in 0..KEY_SET_COUNT {
            let mut record = |name: &str, result: TransactionResult| {
                samples.entry(format!("{name}.{kind:?}").to_lowercase()).or_default().push(result.compute_units);
            };
            context.set_time(START_TIME);
            measure_tranche_vault(&context, &mut record);
            measure_spend_vault(&context, &mut record);
        }
    }
    let mut measurements = BTreeMap::new();
    for (name, mut units) in samples {
        units.sort_unstable();
        if name.starts_with("release_tranche") || name.starts_with("spend.") {
            measurements.insert(format!("{name}.spread"), units[KEY_SET_COUNT - 1] - units[0]);
        }
        measurements.insert(name, units[KEY_SET_COUNT / 2]);
    }
    println!("{:#}", serde_json::json!(measurements));
}
