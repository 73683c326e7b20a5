//! Tests the spend vault instructions that require the owner's signature.

use anchor_lang::{
    error::ErrorCode::{AccountNotSigner, ConstraintSeeds, InvalidProgramId},
    system_program,
};
use anchor_spl::token_2022::spl_token_2022::extension::ExtensionType;
use solana_pubkey::Pubkey;
use solana_signer::Signer;
use tranche_lock::{
    VaultError::*,
    events::{
        AgentReplaced, Deposited, PauseChanged, PolicyChanged, SpendVaultClosed, SpendVaultInitialized, Withdrawn,
    },
    state::{Limits, MAX_PAYEES},
};
use tranchelock_invariants::{
    AssetKind, DEPOSIT_AMOUNT, EscrowFixture, LIMITS, RELAY_PROGRAM_ID, START_TIME, SpendVaultFixture, TestContext,
    UNIT, for_each_asset,
};
use tranchelock_sdk::{asset::build_custody, spend::SpendInstructionBuilder};
use tranchelock_types::Asset;

use crate::{clear_signers, replace_account};

#[test]
fn initialize_stores_policy_at_prefunded_address() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_uninitialized(context);
        let (address, bump) = Pubkey::find_program_address(
            &[b"spend_vault", spend_vault.owner.pubkey().as_ref(), &3_u64.to_le_bytes()],
            &context.program.0,
        );
        context.set_lamports(&address, 1);
        context.mint_to(&context.asset, &address, 1);
        let event: SpendVaultInitialized =
            spend_vault.send_owner_instruction(spend_vault.build_initialize()).parse_event();

        let vault = spend_vault.read_state();
        assert_eq!(
            (event.vault, vault.version, vault.bump, vault.created_slot),
            (address, 1, bump, context.get_clock().slot)
        );
        assert_eq!(
            (vault.owner, vault.agent, vault.limits),
            (spend_vault.owner.pubkey(), spend_vault.agent.pubkey(), LIMITS)
        );
        assert_eq!(
            (vault.allowlist(), vault.custody),
            (&[spend_vault.payee.pubkey()][..], build_custody(&context.asset, spend_vault.get_custody_account()))
        );
    });
}

#[test]
fn invalid_agent_or_expiry_returns_specific_error() {
    for_each_asset(|context| {
        let (uninitialized, funded, expired_limits) = (
            SpendVaultFixture::new_uninitialized(context),
            SpendVaultFixture::new_funded(context),
            Limits { expires_at: START_TIME, ..LIMITS },
        );
        for agent in [uninitialized.owner.pubkey(), uninitialized.builder.address, Pubkey::default()] {
            context.assert_rejected(
                &[uninitialized.builder.build_initialize(agent, LIMITS, vec![])],
                &[&uninitialized.owner],
                InvalidAgent,
            );
        }
        context.assert_rejected(
            &[uninitialized.builder.build_initialize(uninitialized.agent.pubkey(), expired_limits, vec![])],
            &[&uninitialized.owner],
            ExpirationInPast,
        );
        context.assert_rejected(
            &[funded.builder.build_set_agent(funded.owner.pubkey())],
            &[&funded.owner],
            InvalidAgent,
        );
        context.assert_rejected(
            &[funded.builder.build_set_policy(Some(expired_limits), &[], &[])],
            &[&funded.owner],
            ExpirationInPast,
        );
    });
}

#[test]
fn owner_instructions_reject_agent_signature() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        let (builder, owner, agent, request) = (
            spend_vault.builder,
            spend_vault.owner.pubkey(),
            spend_vault.agent.pubkey(),
            spend_vault.submit_request(8 * UNIT),
        );
        let agent_account = context.asset.derive_account_address(&agent);
        context.advance_slot();
        for (instruction, error) in [
            (builder.build_set_policy(Some(LIMITS), &[], &[agent]), u32::from(NotOwner)),
            (builder.build_set_agent(spend_vault.payee.pubkey()), NotOwner.into()),
            (builder.build_set_paused(false), NotOwner.into()),
            (builder.build_approve_request(request), NotOwner.into()),
            (builder.build_reject_request(request), NotOwner.into()),
            (builder.build_deposit(UNIT), NotOwner.into()),
            (builder.build_close(agent_account), NotOwner.into()),
            (builder.build_withdraw(agent_account, UNIT), ConstraintSeeds.into()),
        ] {
            context.assert_rejected(
                &[replace_account(instruction.clone(), owner, agent)],
                &[&spend_vault.agent],
                error,
            );
            context.assert_rejected(&[clear_signers(instruction)], &[], AccountNotSigner);
        }
    });
}

#[test]
fn policy_changes_preserve_spent_totals() {
    for_each_asset(|context| {
        let mut spend_vault = SpendVaultFixture::new_funded(context);
        spend_vault.execute_split_payment(LIMITS.daily_cap);
        let (old_agent, raised_limits) = (
            std::mem::replace(&mut spend_vault.agent, context.create_funded_wallet()),
            Limits { daily_cap: 21 * UNIT, ..LIMITS },
        );
        assert_eq!(
            spend_vault
                .send_owner_instruction(spend_vault.builder.build_set_agent(spend_vault.agent.pubkey()))
                .parse_event::<AgentReplaced>()
                .agent,
            spend_vault.agent.pubkey()
        );
        assert!(
            spend_vault
                .send_owner_instruction(spend_vault.builder.build_set_paused(true))
                .parse_event::<PauseChanged>()
                .paused
        );
        spend_vault.send_owner_instruction(spend_vault.builder.build_set_paused(false));
        spend_vault.send_owner_instruction(spend_vault.builder.build_set_policy(
            Some(Limits { daily_cap: UNIT, ..LIMITS }),
            &[],
            &[],
        ));
        spend_vault.assert_spend_rejected(1, DailyCapExceeded);
        assert_eq!(
            spend_vault
                .send_owner_instruction(spend_vault.builder.build_set_policy(Some(raised_limits), &[], &[]))
                .parse_event::<PolicyChanged>()
                .limits,
            raised_limits
        );

        spend_vault.assert_spend_rejected(UNIT + 1, DailyCapExceeded);
        context.assert_rejected(
            &[spend_vault.builder.build_spend(old_agent.pubkey(), spend_vault.build_payment(UNIT))],
            &[&old_agent],
            NotAgent,
        );
        spend_vault.execute_payment(UNIT);
    });
}

#[test]
fn set_policy_limits_allowlist_to_32_and_removes_before_adding() {
    let context = TestContext::new(AssetKind::Sol);
    let (spend_vault, keys) = (
        SpendVaultFixture::new_funded(&context),
        Vec::from_iter((0..MAX_PAYEES).map(|_| context.generate_keypair().pubkey())),
    );
    for batch in [&keys[..16], &keys[..16], &keys[16..31]] {
        spend_vault.send_owner_instruction(spend_vault.builder.build_set_policy(None, &[], batch));
    }
    context.assert_rejected(
        &[spend_vault.builder.build_set_policy(None, &[], &keys[31..])],
        &[&spend_vault.owner],
        AllowlistFull,
    );
    spend_vault.send_owner_instruction(spend_vault.builder.build_set_policy(
        None,
        &[spend_vault.payee.pubkey()],
        &keys[31..],
    ));
    assert_eq!(spend_vault.read_state().allowlist(), keys);
}

#[test]
fn withdraw_and_close_refund_owner_while_paused_and_expired() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_uninitialized(context);
        let (builder, account) = (spend_vault.builder, spend_vault.get_owner_account());
        let read_balances =
            || (context.get_account(&builder.owner).unwrap().lamports, context.get_asset_balance(&account));
        let before = read_balances();
        spend_vault.send_owner_instruction(spend_vault.build_initialize());
        let result = spend_vault.send_owner_instruction(builder.build_deposit(DEPOSIT_AMOUNT));
        assert_eq!(
            (result.parse_event::<Deposited>().amount, result.balance_changes),
            (
                DEPOSIT_AMOUNT,
                context.build_transfer_changes(account, spend_vault.get_custody_account(), DEPOSIT_AMOUNT)
            )
        );

        spend_vault.send_owner_instruction(builder.build_set_paused(true));
        context.set_time(LIMITS.expires_at + 1);
        context.assert_rejected(&[builder.build_deposit(0)], &[&spend_vault.owner], ZeroAmount);
        context.assert_rejected(&[builder.build_withdraw(account, 0)], &[&spend_vault.owner], ZeroAmount);
        context.assert_rejected(
            &[builder.build_withdraw(account, DEPOSIT_AMOUNT + 1)],
            &[&spend_vault.owner],
            InsufficientFunds,
        );
        context.assert_rejected(
            &[builder.build_withdraw(spend_vault.get_payee_account(), UNIT)],
            &[&spend_vault.owner],
            WrongDestination,
        );
        let result = spend_vault.send_owner_instruction(builder.build_withdraw(account, UNIT));
        assert_eq!(
            (result.parse_event::<Withdrawn>().amount, result.balance_changes),
            (UNIT, context.build_transfer_changes(spend_vault.get_custody_account(), account, UNIT))
        );

        context.advance_slot();
        assert_eq!(
            spend_vault.send_owner_instruction(spend_vault.build_close()).parse_event::<SpendVaultClosed>().vault,
            builder.address
        );
        assert_eq!(
            (
                read_balances(),
                context.get_account(&builder.address),
                context.get_account(&spend_vault.get_custody_account())
            ),
            (before, None, None)
        );
    });
}

#[test]
fn withdraw_recovers_any_asset_before_and_after_close() {
    for_each_asset(|context| {
        let spend_vault = SpendVaultFixture::new_funded(context);
        let unsupported_asset = context
            .create_mint(anchor_spl::token_2022::ID, &[ExtensionType::TransferHook, ExtensionType::PermanentDelegate]);
        let assets = [Asset::SOL, context.asset, context.create_mint(anchor_spl::token::ID, &[]), unsupported_asset];
        let assert_recoverable = |asset: Asset| {
            let (builder, account) = (
                SpendInstructionBuilder { asset, ..spend_vault.builder },
                asset.derive_account_address(&spend_vault.builder.owner),
            );
            let lamports = context.get_account(&builder.address).map_or(0, |vault| vault.lamports);
            context.set_lamports(&builder.address, lamports + if asset.mint.is_none() { UNIT } else { 0 });
            context.mint_to(&asset, &builder.address, UNIT);
            context.mint_to(&asset, &builder.owner, 0);
            let (lamports, tokens) =
                spend_vault.send_owner_instruction(builder.build_withdraw(account, UNIT)).balance_changes[&account];
            assert_eq!(lamports + tokens, UNIT.into());
        };
        assets.into_iter().for_each(assert_recoverable);
        context.advance_slot();
        spend_vault.send_owner_instruction(spend_vault.build_close());
        assets.into_iter().for_each(assert_recoverable);
        context.assert_rejected(
            &[spend_vault.builder.build_withdraw(spend_vault.get_owner_account(), 1)],
            &[&spend_vault.owner],
            InsufficientFunds,
        );
    });
}

#[test]
fn initialize_and_funding_reject_missing_signature_or_wrong_program() {
    for_each_asset(|context| {
        let (uninitialized, funded, escrow) = (
            SpendVaultFixture::new_uninitialized(context),
            SpendVaultFixture::new_funded(context),
            EscrowFixture::new_uninitialized(context),
        );
        context.assert_rejected(&[clear_signers(uninitialized.build_initialize())], &[], AccountNotSigner);
        for (instruction, signer, program) in [
            (uninitialized.build_initialize(), &uninitialized.owner, anchor_spl::associated_token::ID),
            (uninitialized.build_initialize(), &uninitialized.owner, system_program::ID),
            (funded.builder.build_deposit(UNIT), &funded.owner, system_program::ID),
            (funded.builder.build_withdraw(funded.get_owner_account(), UNIT), &funded.owner, system_program::ID),
            (escrow.build_initialize(), &escrow.sponsor, system_program::ID),
        ] {
            context.assert_rejected(
                &[replace_account(instruction, program, RELAY_PROGRAM_ID)],
                &[signer],
                InvalidProgramId,
            );
        }
    });
}
