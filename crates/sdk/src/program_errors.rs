//! The errors of the program, and of the programs that its transactions call.

use std::sync::LazyLock;

use anchor_spl::{
    associated_token,
    token::{self, spl_token::error::TokenError},
    token_2022,
};
use serde::Deserialize;
use solana_sdk_ids::ed25519_program;
use solana_transaction_error::TransactionError;
use tranchelock_rpc::{ErrorDecoder, FailedTransaction};
use tranchelock_types::Failure;

use crate::{Error, Program};

/// The code of both token programs for insufficient tokens, and of the System program for insufficient lamports.
const INSUFFICIENT_FUNDS: u32 = TokenError::InsufficientFunds as u32;

#[derive(Deserialize)]
struct Idl {
    errors: Vec<IdlError>,
}

#[derive(Deserialize)]
struct IdlError {
    code: u32,
    name: String,
    msg: String,
}

static IDL: LazyLock<Idl> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../programs/tranche-lock/dist/tranche_lock.json"))
        .expect("the committed IDL is valid")
});

impl ErrorDecoder for Program {
    fn decode_error(&self, transaction: &FailedTransaction) -> Option<Failure> {
        if transaction.error == TransactionError::ProgramAccountNotFound {
            return Some(Error::ProgramNotDeployed(self.0).into());
        }
        if transaction.program_id == Some(ed25519_program::ID) {
            return Some(Error::InvalidProofSignature.into());
        }
        let (program_id, code) = transaction.find_custom_error()?;
        if code == INSUFFICIENT_FUNDS {
            // The last two programs have no error with this code, so it comes from their CPI.
            let resource = match program_id {
                token::ID | token_2022::ID => "token balance",
                associated_token::ID => "SOL",
                _ if program_id == self.0 => "SOL or token balance",
                _ => return None,
            };
            return Some(transaction.build_balance_error(resource).into());
        }
        let error = IDL.errors.iter().find(|error| program_id == self.0 && error.code == code)?;
        Some(Error::Program { name: error.name.clone(), message: format!("{}.", error.msg) }.into())
    }
}

#[cfg(test)]
mod tests {
    use solana_instruction::Instruction;
    use solana_transaction::Transaction;
    use tranchelock_vector_runner::assert_vectors;

    use super::*;

    #[test]
    fn decode_error_matches_vectors() {
        assert_vectors("transaction-error.json", |input| {
            let to_instruction = |program_id| Instruction::new_with_bytes(program_id, &[], Vec::new());
            let instructions = Vec::from_iter(input.parse_list("instruction_programs").into_iter().map(to_instruction));
            let transaction = Transaction::new_with_payer(&instructions, Some(&[1; 32].into())).into();
            let failed = FailedTransaction::new(&transaction, input.get("error"));
            Failure::from(failed.to_error(Some(&Program(input.parse("program_id"))), &[])).code
        });
    }
}
