use solana_instruction::Instruction;
use solana_pubkey::Pubkey;
use solana_sdk_ids::ed25519_program;
use solana_signature::Signature;
use tranche_lock::{Payload, instruction::ReleaseTranche, proof::parse_signed_message};
use tranchelock_rpc::ConfirmedTransaction;

use crate::Program;

/// A confirmed tranche release, with the payload that the oracle signed.
#[derive(Clone, Copy, Debug)]
pub struct Release {
    pub signature: Signature,
    pub payload: Payload,
    pub oracle: Pubkey,
}

impl Release {
    /// Returns the releases in `transaction`, or none if it failed. The program accepts a release only as a top-level
    /// instruction immediately after its Ed25519 instruction, so checking adjacent pairs finds every release.
    pub fn list_transaction_releases(program: Program, transaction: &ConfirmedTransaction) -> Vec<Self> {
        let parse_release = |pair: &[Instruction]| {
            let is_release = program.list_calls::<ReleaseTranche>(transaction).any(|(_, call)| *call == pair[1]);
            let signed = parse_signed_message(&pair[0].data).ok();
            let signed = signed.filter(|_| is_release && pair[0].program_id == ed25519_program::ID)?;
            let payload = Payload::from_bytes(signed.message)?;
            Some(Self { signature: transaction.signature, payload, oracle: (*signed.key).into() })
        };
        transaction.instructions.windows(2).filter(|_| transaction.error.is_none()).filter_map(parse_release).collect()
    }
}

#[cfg(test)]
mod tests {
    use tranchelock_vector_runner::{Input, assert_vectors};

    use super::*;

    #[test]
    fn list_in_transaction_matches_vectors() {
        assert_vectors("release-detection.json", |input| {
            let to_instruction = |instruction: &Input| Instruction {
                program_id: instruction.parse("program"),
                accounts: Vec::new(),
                data: hex::decode(instruction.get_text("data")).unwrap(),
            };
            let instructions = input.get::<Vec<Input>>("instructions").iter().map(to_instruction).collect();
            let transaction = ConfirmedTransaction {
                signature: Default::default(),
                slot: 0,
                block_time: None,
                error: None,
                instructions,
                logs: Vec::new(),
            };
            let releases = Release::list_transaction_releases(Program(input.parse("program_id")), &transaction);
            Vec::from_iter(releases.iter().map(|release| hex::encode(release.payload.to_bytes())))
        });
    }
}
