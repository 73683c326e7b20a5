//! Known attacks on proof verification that the numbered invariants do not cover.

use curve25519_dalek::constants::EIGHT_TORSION;
use solana_account::Account;
use solana_instruction::{AccountMeta, Instruction};
use solana_pubkey::Pubkey;
use solana_sdk_ids::{ed25519_program, sysvar};
use solana_signer::Signer;
use tranche_lock::{Payload, VaultError::*, proof::parse_signed_message};
use tranchelock_invariants::{
    AssetKind, EscrowFixture, RELAY_PROGRAM_ID, TestContext, UNIT, build_proof, for_each_asset,
};

use crate::{invariants::MESSAGE_OFFSET, replace_account};

#[test]
fn release_rejects_change_to_any_payload_byte() {
    let context = TestContext::new(AssetKind::Sol);
    let escrow = EscrowFixture::new_funded(&context);
    let [_, release] = escrow.build_release(0);
    for offset in 0..Payload::LEN {
        let mut message = escrow.build_payload(0).to_bytes();
        message[offset] ^= 1;
        context.assert_rejected(&[build_proof(&escrow.oracle, &message), release.clone()], &[], InvalidMessageBytes);
    }
}

#[test]
fn release_reads_message_at_precompile_offset() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        let [_, release] = escrow.build_release(0);
        let build_relocated_proof = |signed_message_bytes: &[u8], default_offset_bytes: &[u8]| {
            let mut proof = build_proof(&escrow.oracle, signed_message_bytes);
            let end_offset = proof.data.len() as u16;
            proof.data[MESSAGE_OFFSET..].copy_from_slice(default_offset_bytes);
            proof.data.extend(signed_message_bytes);
            proof.data[10..12].copy_from_slice(&end_offset.to_le_bytes());
            proof
        };
        let payload = escrow.build_payload(0).to_bytes();
        context.assert_rejected(
            &[build_relocated_proof(&[9; 153], &payload), release.clone()],
            &[],
            InvalidMessageBytes,
        );
        context.assert_succeeds(&[build_relocated_proof(&payload, &[9; 153]), release], &[]);
    });
}

#[test]
fn release_requires_exactly_one_signature() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        let [proof, release] = escrow.build_release(0);
        let empty_proof = Instruction::new_with_bytes(ed25519_program::ID, &[0, 0], vec![]);
        context.assert_rejected(&[empty_proof, release.clone()], &[], InvalidEd25519InstructionData);

        let mut offsets = proof.data[2..16].to_vec();
        [0, 4, 8].into_iter().for_each(|field| offsets[field] += 14);
        let data = [&[2, 0], offsets.as_slice(), &offsets, &proof.data[16..]].concat();
        context.assert_rejected(&[Instruction { data, ..proof }, release], &[], MultipleSignaturesNotAllowed);
    });
}

/// The precompile rejects these inputs before the program runs, so the test calls the parser directly.
#[test]
fn parser_rejects_zero_count_and_out_of_bounds_offsets() {
    let data = build_proof(&solana_keypair::Keypair::new(), &[0; 153]).data;
    assert!(parse_signed_message(&data).is_ok());
    for (index, value) in [(0, 0), (7, 1), (10, 113)] {
        let mut changed = data.clone();
        changed[index] = value;
        assert_eq!(parse_signed_message(&changed), Err(InvalidEd25519InstructionData), "byte {index}");
    }
}

#[test]
fn release_rejects_spoofed_instructions_sysvar() {
    for_each_asset(|context| {
        let (escrow, spoofed_sysvar) = (EscrowFixture::new_funded(context), context.generate_keypair().pubkey());
        let [proof, release] = escrow.build_release(0);
        let length = (proof.data.len() as u16).to_le_bytes();
        let data = [&[2, 0, 6, 0, 0, 0, 0, 0], ed25519_program::ID.as_ref(), &length, &proof.data, &[1, 0]].concat();
        context.set_account(&spoofed_sysvar, Account { data, ..Account::new(UNIT, 0, &sysvar::ID) });
        context.assert_rejected(
            &[replace_account(release, sysvar::instructions::ID, spoofed_sysvar)],
            &[],
            WrongInstructionsSysvar,
        );
    });
}

#[test]
fn release_rejects_cross_program_invocation() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        let [proof, mut release] = escrow.build_release(0);
        release.accounts.insert(0, AccountMeta::new_readonly(context.program.0, false));
        context.assert_rejected(
            &[proof, Instruction { program_id: RELAY_PROGRAM_ID, ..release }],
            &[],
            CrossProgramCall,
        );
    });
}

#[test]
fn initialize_rejects_small_order_or_off_curve_oracle_key() {
    let context = TestContext::new(AssetKind::Sol);
    let mut escrow = EscrowFixture::new_uninitialized(&context);
    let non_canonical_keys =
        [0xed, 0xee].map(|low_byte| std::array::from_fn(|index| if index == 0 { low_byte } else { 0xff }));
    let small_order = EIGHT_TORSION.iter().map(|point| point.compress().0).chain(non_canonical_keys);
    let keys_with_both_signs =
        small_order.flat_map(|key| [key, std::array::from_fn(|index| key[index] ^ if index == 31 { 0x80 } else { 0 })]);
    for oracle in keys_with_both_signs.map(Pubkey::from).chain([escrow.derive_address()]) {
        escrow.terms.oracle = oracle;
        context.assert_rejected(&[escrow.build_initialize()], &[&escrow.sponsor], InvalidOracleKey);
    }
}

#[test]
fn release_rejects_old_proof_after_vault_is_recreated() {
    for_each_asset(|context| {
        let escrow = EscrowFixture::new_funded(context);
        let (old_release, old_payload) = (escrow.build_release(0), escrow.build_payload(0));
        escrow.release_all_tranches();
        context.assert_rejected(&[escrow.build_close()], &[&escrow.sponsor], ClosedInCreationSlot);
        context.advance_slot();
        context.assert_succeeds(&[escrow.build_close(), escrow.build_initialize()], &[&escrow.sponsor]);

        context.assert_rejected(&old_release, &[], ProofReplayDetected);
        context.assert_rejected(&escrow.build_release_with_payload(&old_payload, 0), &[], InvalidMessageBytes);
        escrow.release_tranche(0);
    });
}
