use anchor_lang::error::ErrorCode::AccountNotSigner;
use solana_instruction::Instruction;
use solana_instruction_error::InstructionError;
use solana_pubkey::Pubkey;
use solana_signer::Signer;
use tranche_lock::{
    Payload,
    VaultError::*,
    events::{ClawedBack, TrancheReleased, VaultInitialized},
    state::{Tranche, TrancheVault},
};
use tranchelock_invariants::{
    AMOUNTS, AssetKind, EscrowFixture, SUBMISSION_HASH, TestContext, build_proof, for_each_asset,
};
use tranchelock_sdk::asset::build_custody;

use crate::{clear_signers, replace_account};

const TOTAL_AMOUNT: u64 = AMOUNTS[0] + AMOUNTS[1] + AMOUNTS[2];
/// Byte offsets of the header fields, key, signature and message in a standard Ed25519 instruction.
pub const INDEX_FIELD_OFFSETS: [usize; 3] = [4, 8, 14];
pub const KEY_OFFSET: usize = 16;
const SIGNATURE_OFFSET: usize = 48;
pub const MESSAGE_OFFSET: usize = 112;

/// Asserts that a release fails if the oracle signs the valid payload as modified by `mutate_payload`.
fn assert_mutated_payload_rejected(mutate_payload: impl Fn(&TestContext, &EscrowFixture, &mut Payload)) {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        let mut payload = escrow.build_payload(0);
        mutate_payload(context, &escrow, &mut payload);
        context.assert_rejected(&escrow.build_release_with_payload(&payload, 0), &[], InvalidMessageBytes);
        escrow.release_tranche(0);
    });
}

#[test]
fn inv_01_initialize_stores_exact_tranches_and_bumps() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_uninitialized(context);
        let result = escrow.create_vault();
        let (vault, sponsor, program) = (escrow.read_state(), escrow.sponsor.pubkey(), context.program.0);

        let (address, bump) =
            Pubkey::find_program_address(&[b"tranche_vault", sponsor.as_ref(), &7_u64.to_le_bytes()], &program);
        let (tokens, tokens_bump) = Pubkey::find_program_address(&[b"vault_tokens", address.as_ref()], &program);
        let tokens_bump = if context.kind == AssetKind::Sol { 0 } else { tokens_bump };
        assert_eq!((escrow.derive_address(), vault.bump, vault.tokens_bump), (address, bump, tokens_bump));
        let tranches =
            [0, 1, 2].map(|index| Tranche { amount: AMOUNTS[index], milestone_spec_hash: [index as u8 + 1; 32] });
        assert_eq!(vault.tranches(), tranches);
        assert_eq!((vault.version, vault.vault_id, vault.released_count, vault.clawed_back), (1, 7, 0, 0));
        assert_eq!(
            (vault.sponsor, vault.agent, vault.oracle),
            (sponsor, escrow.agent.pubkey(), escrow.oracle.pubkey())
        );
        assert_eq!((vault.nonce, vault.expires_at), (context.get_clock().slot, escrow.terms.expires_at));
        assert_eq!(
            (vault.custody, vault.destination),
            (build_custody(&context.asset, tokens), escrow.get_agent_account())
        );

        let mut expected_changes =
            context.build_transfer_changes(escrow.get_sponsor_account(), escrow.get_custody_account(), TOTAL_AMOUNT);
        let accounts = [(address, TrancheVault::SPACE), (tokens, 165)];
        for (account, space) in accounts.into_iter().take(if context.kind == AssetKind::Sol { 1 } else { 2 }) {
            expected_changes.entry(account).or_default().0 += i128::from(context.get_rent_minimum(space));
            expected_changes.entry(sponsor).or_default().0 -= i128::from(context.get_rent_minimum(space));
        }
        assert_eq!(result.balance_changes, expected_changes);
        let event: VaultInitialized = result.parse_event();
        assert_eq!((event.vault, event.total, event.nonce), (address, TOTAL_AMOUNT, vault.nonce));
    });
}

#[test]
fn inv_02_release_with_valid_proof_pays_agent() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        for (index, amount) in AMOUNTS.into_iter().enumerate() {
            let event: TrancheReleased = escrow.release_tranche(index).parse_event();
            assert_eq!((event.vault, event.nonce), (escrow.derive_address(), escrow.read_state().nonce));
            assert_eq!(
                (event.milestone_idx, event.amount, event.submission_hash),
                (index as u8, amount, SUBMISSION_HASH)
            );
            assert_eq!(usize::from(escrow.read_state().released_count), index + 1);
        }
    });
}

#[test]
fn inv_03_precompile_rejects_forged_or_altered_signature() {
    const INVALID_SIGNATURE: InstructionError = InstructionError::Custom(2);
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        let [proof, release] = escrow.build_release(0);
        let mut forged = build_proof(&context.generate_keypair(), &escrow.build_payload(0).to_bytes());
        forged.data[KEY_OFFSET..SIGNATURE_OFFSET].copy_from_slice(escrow.oracle.pubkey().as_ref());
        context.assert_rejected_at(0, &[forged, release.clone()], &[], INVALID_SIGNATURE);
        for offset in [SIGNATURE_OFFSET, SIGNATURE_OFFSET + 40, MESSAGE_OFFSET + 129] {
            let mut altered = proof.clone();
            altered.data[offset] ^= 1;
            context.assert_rejected_at(0, &[altered, release.clone()], &[], INVALID_SIGNATURE);
        }
    });
}

#[test]
fn inv_04_release_rejects_proof_for_other_vault() {
    assert_mutated_payload_rejected(|_, escrow, payload| {
        let other_escrow = escrow.clone_with_next_id();
        other_escrow.create_vault();
        assert_eq!(other_escrow.build_payload(0), Payload { vault: other_escrow.derive_address(), ..*payload });
        *payload = other_escrow.build_payload(0);
    });
}

#[test]
fn inv_05_release_rejects_other_agent() {
    assert_mutated_payload_rejected(|context, escrow, payload| {
        let other = context.create_funded_wallet().pubkey();
        let [proof, release] = escrow.build_release(0);
        context.assert_rejected(
            &[
                proof,
                replace_account(release, escrow.get_agent_account(), context.asset.derive_account_address(&other)),
            ],
            &[],
            AgentMismatch,
        );
        payload.agent = other;
    });
}

#[test]
fn inv_06_release_rejects_proof_for_other_milestone() {
    assert_mutated_payload_rejected(|context, escrow, payload| {
        context.assert_rejected(&escrow.build_release(1), &[], MilestoneMismatch);
        context.assert_rejected(
            &escrow.build_release_with_payload(&escrow.build_payload(1), 0),
            &[],
            InvalidMessageBytes,
        );
        payload.milestone_idx = 1;
    });
}

#[test]
fn inv_07_release_rejects_altered_amount() {
    assert_mutated_payload_rejected(|_, _, payload| payload.amount += 1);
    assert_mutated_payload_rejected(|_, _, payload| payload.amount -= 1);
}

#[test]
fn inv_08_release_rejects_altered_spec_hash() {
    assert_mutated_payload_rejected(|_, _, payload| payload.milestone_spec_hash[31] ^= 1);
}

#[test]
fn inv_09_release_rejects_proof_replayed_in_new_transaction() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        escrow.release_tranche(0);
        context.advance_slot();
        context.assert_rejected(&escrow.build_release(0), &[], ProofReplayDetected);
        context.assert_rejected(
            &escrow.build_release_with_payload(&escrow.build_payload(0), 1),
            &[],
            InvalidMessageBytes,
        );
    });
}

#[test]
fn inv_10_release_rejects_completed_vault() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        escrow.release_all_tranches();
        context.credit_account(&escrow.get_custody_account(), TOTAL_AMOUNT);
        for milestone_idx in [0, 2, 3, u8::MAX] {
            let payload = Payload { milestone_idx, ..escrow.build_payload(2) };
            let release =
                context.program.build_release_tranche(&escrow.derive_address(), &escrow.read_state(), &payload);
            context.assert_rejected(
                &[build_proof(&escrow.oracle, &payload.to_bytes()), release],
                &[],
                VaultAlreadyCompleted,
            );
        }
    });
}

#[test]
fn inv_11_clawback_fails_before_or_at_expiry() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        for now in [context.get_clock().unix_timestamp, escrow.terms.expires_at - 1, escrow.terms.expires_at] {
            context.set_time(now);
            context.assert_rejected(&[escrow.build_clawback()], &[&escrow.sponsor], VaultNotExpired);
        }
        escrow.release_tranche(0);
    });
}

#[test]
fn inv_12_clawback_succeeds_strictly_after_expiry() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        context.set_time(escrow.terms.expires_at + 1);
        context.assert_rejected(&escrow.build_release(0), &[], VaultExpired);
        let event: ClawedBack = escrow.execute_clawback(TOTAL_AMOUNT).parse_event();
        assert_eq!((event.vault, event.amount), (escrow.derive_address(), TOTAL_AMOUNT));
    });
}

#[test]
fn inv_13_clawback_excludes_released_funds() {
    for_each_asset(|context| {
        let (partially_released, fully_released) =
            (EscrowFixture::new_funded(context), EscrowFixture::new_funded(context));
        partially_released.release_tranche(0);
        fully_released.release_all_tranches();
        partially_released.advance_past_expiry();
        partially_released.execute_clawback(TOTAL_AMOUNT - AMOUNTS[0]);
        for escrow in [partially_released, fully_released] {
            context.credit_account(&escrow.get_custody_account(), TOTAL_AMOUNT);
            context.assert_rejected(&[escrow.build_clawback()], &[&escrow.sponsor], NoFundsToClawback);
        }
    });
}

#[test]
fn inv_14_clawback_requires_sponsor_signature() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        escrow.advance_past_expiry();
        for attacker in [&escrow.agent, &escrow.oracle, &context.create_funded_wallet()] {
            let vault = TrancheVault { sponsor: attacker.pubkey(), ..escrow.read_state() };
            let clawback = context.program.build_clawback(
                &escrow.derive_address(),
                &vault,
                context.asset.derive_account_address(&attacker.pubkey()),
            );
            context.assert_rejected(&[clawback], &[attacker], NotSponsor);
        }
        context.assert_rejected(&[clear_signers(escrow.build_clawback())], &[], AccountNotSigner);
    });
}

#[test]
fn inv_15_release_rejects_valid_signature_by_non_oracle_key() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        let [_, release] = escrow.build_release(0);
        for key in [&escrow.agent, &escrow.sponsor, &context.generate_keypair()] {
            context.assert_rejected(
                &[build_proof(key, &escrow.build_payload(0).to_bytes()), release.clone()],
                &[],
                WrongOraclePublicKey,
            );
        }
    });
}

#[test]
fn inv_16_payload_matches_independent_153_byte_vector() {
    let vector: serde_json::Value = serde_json::from_str(include_str!("../../payload-vector.json")).unwrap();
    let get_string = |name: &str| vector[name].as_str().unwrap();
    let payload = Payload {
        vault: get_string("vault").parse().unwrap(),
        milestone_idx: vector["milestone_idx"].as_u64().unwrap() as u8,
        agent: get_string("agent").parse().unwrap(),
        submission_hash: hex::FromHex::from_hex(get_string("submission_hash")).unwrap(),
        milestone_spec_hash: hex::FromHex::from_hex(get_string("milestone_spec_hash")).unwrap(),
        amount: get_string("amount").parse().unwrap(),
        expires_at: get_string("expires_at").parse().unwrap(),
        nonce: get_string("nonce").parse().unwrap(),
    };
    let bytes = hex::decode(get_string("payload")).unwrap();
    assert_eq!((bytes.len(), payload.to_bytes().as_slice()), (153, bytes.as_slice()));
    assert_eq!(Payload::from_bytes(&bytes), Some(payload));

    // The binary also accepts a message that is serialized without `Payload`.
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        let integer_fields =
            [AMOUNTS[0].to_le_bytes(), escrow.terms.expires_at.to_le_bytes(), context.get_clock().slot.to_le_bytes()];
        let message = [
            escrow.derive_address().as_ref(),
            &[0],
            escrow.terms.agent.as_ref(),
            &SUBMISSION_HASH,
            &[1; 32],
            integer_fields.as_flattened(),
        ]
        .concat();
        let [_, release] = escrow.build_release(0);
        let result = context.assert_succeeds(&[build_proof(&escrow.oracle, &message), release], &[]);
        assert_eq!(
            result.balance_changes,
            context.build_transfer_changes(escrow.get_custody_account(), escrow.get_agent_account(), AMOUNTS[0])
        );
    });
}

#[test]
fn inv_17_release_requires_immediately_preceding_ed25519_instruction() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        let [proof, release] = escrow.build_release(0);
        let other = solana_system_interface::instruction::transfer(&escrow.agent.pubkey(), &escrow.agent.pubkey(), 0);
        let missing_proof_error = InstructionError::Custom(MissingEd25519Instruction.into());
        context.assert_rejected_at(0, std::slice::from_ref(&release), &[], missing_proof_error.clone());
        context.assert_rejected_at(0, &[release.clone(), proof.clone()], &[], missing_proof_error);
        context.assert_rejected(&[proof, other, release], &[&escrow.agent], InvalidEd25519ProgramId);
    });
}

#[test]
fn inv_18_release_rejects_wrong_message_length() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        let [_, release] = escrow.build_release(0);
        let padded_message = [escrow.build_payload(0).to_bytes().as_slice(), &[0; 256]].concat();
        for length in [0, 32, 152, 154, 153 + 256] {
            context.assert_rejected(
                &[build_proof(&escrow.oracle, &padded_message[..length]), release.clone()],
                &[],
                WrongMessageLength,
            );
        }
    });
}

#[test]
fn inv_19_release_rejects_offsets_into_other_instruction() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        let [proof, release] = escrow.build_release(0);
        let build_proof_with_index = |fields: &[usize], index: u16| {
            let mut instruction: Instruction = proof.clone();
            fields
                .iter()
                .for_each(|&offset| instruction.data[offset..offset + 2].copy_from_slice(&index.to_le_bytes()));
            instruction
        };
        for field in INDEX_FIELD_OFFSETS {
            context.assert_rejected(
                &[proof.clone(), build_proof_with_index(&[field], 0), release.clone()],
                &[],
                InvalidInstructionIndexOffset,
            );
        }
        // The exploit: the precompile verifies an attacker's signature, which is stored in instruction 0.
        let attacker_proof = build_proof(&context.generate_keypair(), &[0; 153]);
        context.assert_rejected(
            &[attacker_proof, build_proof_with_index(&INDEX_FIELD_OFFSETS, 0), release],
            &[],
            InvalidInstructionIndexOffset,
        );
    });
}

#[test]
fn inv_20_release_requires_verified_key_to_equal_oracle() {
    for_each_asset(|context| {
        let (escrow, attacker) = (EscrowFixture::new_funded(context), context.generate_keypair());
        let [_, release] = escrow.build_release(0);
        // The oracle's key is at `KEY_OFFSET`, but the header's key offset points to the attacker's, appended at the
        // end.
        let mut spoofed_proof = build_proof(&attacker, &escrow.build_payload(0).to_bytes());
        let end_offset = spoofed_proof.data.len() as u16;
        spoofed_proof.data[KEY_OFFSET..SIGNATURE_OFFSET].copy_from_slice(escrow.oracle.pubkey().as_ref());
        spoofed_proof.data.extend(attacker.pubkey().as_ref());
        spoofed_proof.data[6..8].copy_from_slice(&end_offset.to_le_bytes());
        context.assert_rejected(&[spoofed_proof, release], &[], WrongOraclePublicKey);
    });
}

#[test]
fn inv_21_release_rejects_spec_hash_of_other_milestone() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        for index in 0..3 {
            for other in (0..3).filter(|other| *other != index) {
                let payload =
                    Payload { milestone_spec_hash: escrow.terms.spec_hashes[other], ..escrow.build_payload(index) };
                context.assert_rejected(&escrow.build_release_with_payload(&payload, index), &[], InvalidMessageBytes);
            }
            escrow.release_tranche(index);
        }
    });
}

#[test]
fn inv_22_release_counter_rejects_identical_replayed_instructions() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        let instructions = escrow.build_release(0);
        context.assert_rejected(&[instructions.clone(), instructions.clone()].concat(), &[], ProofReplayDetected);
        context.assert_succeeds(&instructions, &[]);
        context.assert_rejected(&instructions, &[], ProofReplayDetected);
        assert_eq!(escrow.read_state().released_count, 1);
    });
}
