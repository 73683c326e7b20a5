//! The program's events and instructions in a confirmed transaction.

use anchor_lang::{AnchorDeserialize, Discriminator};
use base64::{Engine, prelude::BASE64_STANDARD};
use solana_instruction::Instruction;
use solana_pubkey::Pubkey;
use tranche_lock::{
    events::Paid,
    instruction::{ApproveRequest, Spend},
};
use tranchelock_rpc::ConfirmedTransaction;

use crate::Program;

impl Program {
    /// Returns the events of type `E` that the program emitted. Empty if the transaction failed.
    pub fn list_events<E: Discriminator + AnchorDeserialize>(self, transaction: &ConfirmedTransaction) -> Vec<E> {
        if transaction.error.is_some() {
            return Vec::new();
        }
        extract_event_data(&transaction.logs, &self.0)
            .iter()
            .filter_map(|bytes| decode_value_with_discriminator(bytes))
            .collect()
    }

    /// Returns the spend vault payments. If the log is incomplete, payments made through CPI are missing.
    pub fn list_payments(self, transaction: &ConfirmedTransaction) -> Vec<Paid> {
        if !transaction.is_log_incomplete() {
            return self.list_events(transaction);
        }
        let spends = self.list_calls::<Spend>(transaction).map(|(spend, call)| (call, spend.payment, false));
        let approvals =
            self.list_calls::<ApproveRequest>(transaction).map(|(approval, call)| (call, approval.payment, true));
        let to_paid_event = |(call, payment, approved): (&Instruction, _, _)| {
            Some(Paid { vault: call.accounts.get(1)?.pubkey, payment, approved })
        };
        spends.chain(approvals).filter_map(to_paid_event).collect()
    }

    /// Returns the program's top-level instructions of type `I`, even if the transaction failed.
    pub fn list_calls<I: Discriminator + AnchorDeserialize>(
        self,
        transaction: &ConfirmedTransaction,
    ) -> impl Iterator<Item = (I, &Instruction)> {
        let program_instructions =
            transaction.instructions.iter().filter(move |instruction| instruction.program_id == self.0);
        program_instructions
            .filter_map(|instruction| Some((decode_value_with_discriminator(&instruction.data)?, instruction)))
    }
}

fn decode_value_with_discriminator<T: Discriminator + AnchorDeserialize>(bytes: &[u8]) -> Option<T> {
    T::deserialize(&mut bytes.strip_prefix(T::DISCRIMINATOR)?).ok()
}

/// Returns only the data logged while `program_id` was executing, because any program can log an event's bytes.
fn extract_event_data(logs: &[String], program_id: &Pubkey) -> Vec<Vec<u8>> {
    let (program_id, mut call_stack, mut events) = (program_id.to_string(), Vec::new(), Vec::new());
    for line in logs {
        match line.split(' ').collect::<Vec<_>>()[..] {
            // The call stack is unknown after a truncation.
            ["Log", "truncated"] => break,
            ["Program", "data:", data] if call_stack.last() == Some(&program_id.as_str()) => {
                events.extend(BASE64_STANDARD.decode(data));
            }
            ["Program", "log:" | "data:" | "return:", ..] => {}
            ["Program", program, "invoke", _] => call_stack.push(program),
            ["Program", _, "success" | "failed:", ..] => drop(call_stack.pop()),
            _ => {}
        }
    }
    events
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tranchelock_vector_runner::assert_vectors;

    use super::*;

    #[test]
    fn extract_event_data_ignores_other_programs() {
        let (program_id, other_program_id) = (tranche_lock::ID, Pubkey::new_from_array([7; 32]));
        let logs = format!(
            "Program {other_program_id} invoke [1]\nProgram log: invoke [2]\nProgram data: AQ==\nProgram {program_id} invoke [2]\n\
             Program {other_program_id} invoke [3]\nProgram log: success\nProgram data: Ag==\nProgram {other_program_id} success\n\
             Program data: Aw==\nProgram {program_id} success\nProgram data: BA==\nProgram {other_program_id} success\n\
             Program {program_id} invoke [1]\nLog truncated\nProgram data: BQ=="
        );
        assert_eq!(extract_event_data(&logs.lines().map(String::from).collect::<Vec<_>>(), &program_id), [[3]]);
    }

    #[test]
    fn extract_event_data_matches_vectors() {
        assert_vectors("event-logs.json", |input| {
            let transaction = ConfirmedTransaction {
                signature: Default::default(),
                slot: 0,
                block_time: None,
                error: None,
                instructions: Vec::new(),
                logs: input.get("logs"),
            };
            let events = extract_event_data(&transaction.logs, &input.parse("program_id"));
            let data = Vec::from_iter(events.iter().map(|bytes| BASE64_STANDARD.encode(bytes)));
            json!({ "data": data, "is_truncated": transaction.is_log_incomplete() })
        });
    }
}
