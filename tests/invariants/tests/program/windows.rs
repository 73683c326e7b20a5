//! Compares the rolling caps with a reference list of past payments, on seeded random histories.

use fastrand::Rng;
use solana_instruction_error::InstructionError;
use solana_transaction_error::TransactionError;
use tranche_lock::{
    VaultError::{self, DailyCapExceeded, WeeklyCapExceeded},
    state::Limits,
};
use tranchelock_invariants::{AssetKind, LIMITS, START_TIME, SpendVaultFixture, TestContext, UNIT};

use crate::spend::{DAY, HOUR};

/// Returns the counts of accepted payments, daily cap rejections and weekly cap rejections.
fn check_history(
    seed: u64,
    step_count: usize,
    mut attempt_payment: impl FnMut(i64, u64) -> Result<(), VaultError>,
) -> [usize; 3] {
    let (mut rng, mut now, mut past_payments, mut counts) =
        (Rng::with_seed(seed), START_TIME, Vec::<(i64, u64)>::new(), [0; 3]);
    for _ in 0..step_count {
        now += match rng.u8(..10) {
            0..3 => rng.i64(0..2),
            3..6 => rng.i64(0..2 * HOUR),
            // Advance to within a second of a bucket boundary, or of the end of the last payment's 24-hour window.
            6 => HOUR - now % HOUR - rng.i64(0..2),
            7 => past_payments.last().map_or(0, |(time, _)| (time + DAY + rng.i64(-1..2) - now).max(0)),
            8 => rng.i64(0..DAY),
            _ => rng.i64(0..3) * rng.i64(0..2) * rng.i64(0..4 * DAY),
        };
        let amount = rng.u64(1..=LIMITS.approval_threshold);
        let sum_within_window = |window_seconds: i64| {
            amount
                + past_payments
                    .iter()
                    .rev()
                    .take_while(|(time, _)| now - time <= window_seconds)
                    .map(|(_, paid)| paid)
                    .sum::<u64>()
        };
        let description = format!("seed {seed}, time {now}, amount {amount}");
        match attempt_payment(now, amount) {
            Ok(()) => {
                assert!(
                    sum_within_window(DAY) <= LIMITS.daily_cap && sum_within_window(7 * DAY) <= LIMITS.weekly_cap,
                    "{description}"
                );
                past_payments.push((now, amount));
                counts[0] += 1;
            }
            Err(DailyCapExceeded) => {
                assert!(sum_within_window(DAY + HOUR - 1) > LIMITS.daily_cap, "{description}");
                counts[1] += 1;
            }
            Err(WeeklyCapExceeded) => {
                assert!(sum_within_window(7 * (DAY + HOUR) - 1) > LIMITS.weekly_cap, "{description}");
                counts[2] += 1;
            }
            Err(other) => panic!("{other}: {description}"),
        }
    }
    counts
}

#[test]
fn spend_enforces_rolling_caps_within_one_bucket_tolerance() {
    for (seed, kind) in AssetKind::ALL.into_iter().enumerate() {
        let context = TestContext::new(kind);
        let spend_vault = SpendVaultFixture::new_funded(&context);
        spend_vault.send_owner_instruction(spend_vault.builder.build_deposit(10_000 * UNIT));
        spend_vault.send_owner_instruction(spend_vault.builder.build_set_policy(
            Some(Limits { expires_at: i64::MAX, ..LIMITS }),
            &[],
            &[],
        ));
        let counts = check_history(seed as u64, 500, |now, amount| {
            context.set_time(now);
            let payment = spend_vault.build_payment(amount);
            let preview = spend_vault.read_state().check_payment(&payment.payee, amount, now);
            let expected = preview
                .err()
                .map(|error| TransactionError::InstructionError(0, InstructionError::Custom(error.into())));
            assert_eq!(
                context.send_transaction(&[spend_vault.build_spend(payment)], &[&spend_vault.agent]).err(),
                expected
            );
            preview
        });
        assert!(counts.iter().all(|&count| count > 0), "{counts:?}");
    }
}

#[test]
fn charge_payment_enforces_rolling_caps_over_long_histories() {
    let context = TestContext::new(AssetKind::Sol);
    let spend_vault = SpendVaultFixture::new_funded(&context);
    let (mut initial_state, payment) = (spend_vault.read_state(), spend_vault.build_payment(0));
    initial_state.limits.expires_at = i64::MAX;
    for seed in 100..150 {
        let mut vault = initial_state;
        let counts = check_history(seed, 5_000, |now, amount| {
            vault.charge_payment(&tranche_lock::state::Payment { amount, ..payment }, now)
        });
        assert!(counts.iter().all(|&count| count > 0), "{counts:?}");
    }
}
