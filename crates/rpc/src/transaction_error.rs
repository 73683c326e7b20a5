//! Classification of transaction errors by their codes.

use solana_instruction_error::InstructionError;
use solana_pubkey::Pubkey;
use solana_sdk_ids::system_program;
use solana_system_interface::error::SystemError;
use solana_transaction::versioned::VersionedTransaction;
use solana_transaction_error::TransactionError;
use tranchelock_types::{Failure, escape_text};

use crate::{Error, RpcClient};

/// Decodes program-specific error codes, which this crate does not define.
pub trait ErrorDecoder: Send + Sync {
    fn decode_error(&self, transaction: &FailedTransaction) -> Option<Failure>;
}

/// A transaction that failed in a simulation or on chain.
pub struct FailedTransaction {
    pub error: TransactionError,
    pub payer: Pubkey,
    /// The program of the failed top-level instruction, if an instruction failed.
    pub program_id: Option<Pubkey>,
}

impl FailedTransaction {
    pub fn new(transaction: &VersionedTransaction, error: TransactionError) -> Self {
        let (keys, instructions) = (transaction.message.static_account_keys(), transaction.message.instructions());
        let instruction = match error {
            TransactionError::InstructionError(index, _) => instructions.get(usize::from(index)),
            _ => None,
        };
        let program_id =
            instruction.and_then(|instruction| keys.get(usize::from(instruction.program_id_index)).copied());
        Self { error, payer: keys.first().copied().unwrap_or_default(), program_id }
    }

    /// Returns the program and its custom error code. After a failed CPI, the code is the callee's.
    pub fn find_custom_error(&self) -> Option<(Pubkey, u32)> {
        let TransactionError::InstructionError(_, InstructionError::Custom(code)) = self.error else { return None };
        Some((self.program_id?, code))
    }

    pub fn build_balance_error(&self, resource: &str) -> Error {
        Error::InsufficientBalance(format!("{} has insufficient {resource}.", self.payer))
    }

    /// `logs` only add detail to the message.
    pub fn to_error(&self, decoder: Option<&dyn ErrorDecoder>, logs: &[String]) -> Error {
        if let Some(failure) = decoder.and_then(|decoder| decoder.decode_error(self)) {
            return Error::Decoded(failure);
        }
        if self.find_custom_error() == Some((system_program::ID, SystemError::ResultWithNegativeLamports as u32)) {
            return self.build_balance_error("SOL");
        }
        match &self.error {
            TransactionError::AccountNotFound | TransactionError::InsufficientFundsForFee => {
                self.build_balance_error("SOL for the fee")
            }
            TransactionError::InsufficientFundsForRent { account_index: 0 } => {
                self.build_balance_error("SOL to remain rent-exempt")
            }
            TransactionError::InstructionError(_, InstructionError::InsufficientFunds) => {
                self.build_balance_error("funds")
            }
            TransactionError::InstructionError(index, error) => {
                let program_id = self.program_id.unwrap_or_default();
                let detail = find_error_log(logs).map(|line| format!(" ({})", escape_text(line))).unwrap_or_default();
                Error::TransactionRefused(format!(
                    "instruction {index} (program {program_id}) failed with {error}{detail}"
                ))
            }
            other => Error::TransactionRefused(other.to_string()),
        }
    }
}

fn find_error_log(logs: &[String]) -> Option<&str> {
    logs.iter().rev().filter_map(|line| line.strip_prefix("Program log: ")).find(|line| line.contains("Error"))
}

impl RpcClient {
    pub(crate) fn decode_transaction_error(
        &self,
        transaction: &VersionedTransaction,
        error: TransactionError,
        logs: &[String],
    ) -> Error {
        FailedTransaction::new(transaction, error).to_error(self.error_decoder.as_deref(), logs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn to_error_quotes_logs_without_classifying_by_them() {
        let error = TransactionError::InstructionError(0, InstructionError::Custom(7));
        let transaction = FailedTransaction { error, payer: Pubkey::default(), program_id: Some([7; 32].into()) };
        let error = transaction.to_error(None, &["Program log: Error: insufficient funds\x1b".into()]);
        assert!(
            matches!(&error, Error::TransactionRefused(reason) if reason.ends_with("insufficient funds\\u{1b})")),
            "{error}"
        );
    }
}
