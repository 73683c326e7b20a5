//! Encoding and decoding of a plain transfer.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use solana_address::Address;
use solana_hash::Hash;
use solana_instruction::{AccountMeta, Instruction};
use solana_message::Message;
use solana_system_interface::instruction::{self as system, SystemInstruction};
use spl_associated_token_account_interface::{
    address::get_associated_token_address_with_program_id, instruction::create_associated_token_account_idempotent,
};
use spl_memo_interface::{instruction::build_memo, v3::ID as MEMO_PROGRAM};
use spl_token_2022_interface::{
    extension::transfer_fee::instruction::{TransferFeeInstruction, transfer_checked_with_fee},
    instruction::{TokenInstruction, transfer_checked},
};
use tranchelock_types::Amount;

use crate::{ToolError, accounts::is_token_program, asset::Asset};

pub(crate) const MAX_MEMO_BYTES: usize = 256;
const MAX_TRANSACTION_BYTES: usize = 1232;

/// The prefix of an unsigned transaction: a signature count of 1 and a zeroed signature.
const UNSIGNED_PREFIX: [u8; 65] = {
    let mut prefix = [0; 65];
    prefix[0] = 1;
    prefix
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub sender: Address,
    pub recipient: Address,
    pub amount: Amount,
    pub(crate) token: Option<Token>,
    pub memo: Option<String>,
    pub reference: Option<Address>,
    pub nonce_account: Option<Address>,
    /// The nonce's value, when there is a nonce account.
    pub blockhash: Hash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token {
    pub mint: Address,
    pub program: Address,
    /// Asserted in the instruction, so that a fee increase fails the transfer instead of reducing the amount received.
    pub fee: Option<u64>,
}

impl Transfer {
    /// `None` for SOL.
    pub fn get_mint(&self) -> Option<Address> {
        self.token.map(|token| token.mint)
    }

    pub(crate) fn get_asset(&self) -> Asset {
        self.get_mint().map_or(Asset::Sol, Asset::Token)
    }

    pub(crate) fn get_lamports(&self) -> Option<u64> {
        self.token.is_none().then_some(self.amount.units())
    }

    /// `AdvanceNonceAccount` must be the first instruction. The memo directly precedes the transfer, as Solana Pay and
    /// memo-required token accounts expect.
    pub(crate) fn build_message(&self) -> Result<Message, ToolError> {
        let Self { sender, recipient, .. } = self;
        let mut instructions =
            Vec::from_iter(self.nonce_account.map(|nonce| system::advance_nonce_account(&nonce, sender)));
        let mut transfer = match &self.token {
            None => system::transfer(sender, recipient, self.amount.units()),
            Some(token) => {
                let Token { mint, program, .. } = token;
                instructions.push(create_associated_token_account_idempotent(sender, recipient, mint, program));
                token.build_transfer_instruction(self)?
            }
        };
        instructions.extend(self.memo.as_ref().map(|memo| build_memo(&MEMO_PROGRAM, memo.as_bytes(), &[])));
        if let Some(reference) = self.reference {
            let uses_reference = |instruction: &Instruction| {
                instruction.program_id == reference
                    || instruction.accounts.iter().any(|account| account.pubkey == reference)
            };
            if instructions.iter().chain([&transfer]).any(uses_reference) {
                bail!(
                    BadInput,
                    InvalidArgument,
                    "`reference` must differ from every other address in the transaction."
                );
            }
            transfer.accounts.push(AccountMeta::new_readonly(reference, false));
        }
        instructions.push(transfer);
        Ok(Message::new_with_blockhash(&instructions, Some(sender), &self.blockhash))
    }

    pub(crate) fn encode(&self) -> Result<String, ToolError> {
        Ok(BASE64_STANDARD.encode([UNSIGNED_PREFIX.as_slice(), &self.build_message()?.serialize()].concat()))
    }

    /// Accepts `base64` only if [`Self::encode`] reproduces it exactly, so the result describes the whole transaction.
    pub(crate) fn decode(base64: &str) -> Result<Self, ToolError> {
        // Chat programs and terminals wrap long lines.
        let base64: String = base64.split_whitespace().collect();
        let Some(bytes) = BASE64_STANDARD.decode(&base64).ok().filter(|bytes| !bytes.is_empty()) else {
            bail!(
                BadInput,
                NotBase64,
                "The transaction is empty or not base64. Pass the complete `unsigned_transaction_base64` value."
            );
        };
        let message = bytes.strip_prefix(&UNSIGNED_PREFIX).filter(|_| bytes.len() <= MAX_TRANSACTION_BYTES);
        let transfer = message.and_then(|message| Self::extract_fields(&wincode::deserialize(message).ok()?));
        match transfer {
            Some(transfer) if transfer.encode().is_ok_and(|rebuilt| rebuilt == base64) => Ok(transfer),
            _ => bail!(
                Denied,
                NotAPlainTransfer,
                "The transaction is not a single unsigned transfer in the desk's format. Do not sign it elsewhere."
            ),
        }
    }

    /// Reads the fields from their positions in a plain transfer, without validating `message`.
    fn extract_fields(message: &Message) -> Option<Self> {
        let get_key = |index: u8| message.account_keys.get(usize::from(index)).copied();
        let (last, preceding) = message.instructions.split_last()?;
        let find_preceding =
            |program| preceding.iter().find(|preceding| get_key(preceding.program_id_index) == Some(program));
        let account = |accounts: &[u8], position: usize| get_key(*accounts.get(position)?);

        let program = get_key(last.program_id_index)?;
        let transfer_data = TransferData::parse(&program, &last.data)?;
        let (recipient, token) = if is_token_program(&program) {
            let create = find_preceding(spl_associated_token_account_interface::program::ID)?;
            (
                account(&create.accounts, 2)?,
                Some(Token { mint: account(&last.accounts, 1)?, program, fee: transfer_data.fee }),
            )
        } else {
            (account(&last.accounts, 1)?, None)
        };
        Some(Self {
            sender: get_key(0)?,
            recipient,
            amount: Amount::new(transfer_data.units, transfer_data.decimals?),
            token,
            memo: find_preceding(MEMO_PROGRAM).map(|memo| String::from_utf8_lossy(&memo.data).into_owned()),
            reference: account(&last.accounts, transfer_data.account_count),
            nonce_account: find_preceding(solana_system_interface::program::ID)
                .and_then(|nonce| account(&nonce.accounts, 0)),
            blockhash: message.recent_blockhash,
        })
    }
}

impl Token {
    fn build_transfer_instruction(&self, transfer: &Transfer) -> Result<Instruction, ToolError> {
        let (Self { mint, program, fee }, sender) = (self, &transfer.sender);
        let [source, destination] = &[sender, &transfer.recipient]
            .map(|owner| get_associated_token_address_with_program_id(owner, mint, program));
        let (units, decimals) = (transfer.amount.units(), transfer.amount.decimals());
        match *fee {
            None => transfer_checked(program, source, mint, destination, sender, &[], units, decimals),
            Some(fee) => {
                transfer_checked_with_fee(program, source, mint, destination, sender, &[], units, decimals, fee)
            }
        }
        .map_err(|_| tool_error!(Denied, NotAMint, "Mint {mint} is not owned by the required token program."))
    }
}

impl fmt::Display for Transfer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { sender, recipient, amount, .. } = self;
        write!(formatter, "{amount} {} from {sender} to {recipient}", self.get_asset())?;
        if let Some(reference) = &self.reference {
            write!(formatter, ", reference {reference}")?;
        }
        if let Some(memo) = &self.memo {
            write!(formatter, ", memo {memo:?}")?;
        }
        formatter.write_str(".")?;
        let Some(token) = self.token else { return Ok(()) };
        if let Some(fee) = token.fee.filter(|&fee| fee > 0) {
            let [fee, net] =
                [fee, amount.units().saturating_sub(fee)].map(|units| Amount::new(units, amount.decimals()));
            write!(formatter, " The mint keeps a transfer fee of {fee}, so the recipient gets {net}.")?;
        }
        formatter.write_str(" If the recipient has no token account, the sender pays the rent for one.")
    }
}

/// The data of a transfer instruction of the system program or a token program.
pub(crate) struct TransferData {
    pub units: u64,
    decimals: Option<u8>,
    fee: Option<u64>,
    /// Index of the destination in the instruction's account list.
    pub destination_index: usize,
    /// Number of accounts that the instruction requires. References follow them.
    pub account_count: usize,
}

impl TransferData {
    pub fn parse(program: &Address, data: &[u8]) -> Option<Self> {
        let from_checked = |units, decimals, fee| Self {
            units,
            decimals: Some(decimals),
            fee,
            destination_index: 2,
            account_count: 4,
        };
        if *program == solana_system_interface::program::ID {
            let Ok(SystemInstruction::Transfer { lamports }) = wincode::deserialize(data) else { return None };
            return Some(Self {
                destination_index: 1,
                account_count: 2,
                ..from_checked(lamports, Amount::SOL_DECIMALS, None)
            });
        }
        if !is_token_program(program) {
            return None;
        }
        match TokenInstruction::unpack(data).ok()? {
            #[expect(deprecated, reason = "wallets still send it")]
            TokenInstruction::Transfer { amount } => {
                Some(Self { units: amount, decimals: None, fee: None, destination_index: 1, account_count: 3 })
            }
            TokenInstruction::TransferChecked { amount, decimals } => Some(from_checked(amount, decimals, None)),
            TokenInstruction::TransferFeeExtension => match TransferFeeInstruction::unpack(data.get(1..)?).ok()? {
                TransferFeeInstruction::TransferCheckedWithFee { amount, decimals, fee } => {
                    Some(from_checked(amount, decimals, Some(fee)))
                }
                _ => None,
            },
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tranchelock_vector_runner::assert_vectors;

    use super::*;

    #[test]
    fn decode_matches_vectors() {
        assert_vectors("desk-transfer.json", |input| match Transfer::decode(&input.get_text("base64")) {
            Err(error) => json!({ "error": error.code }),
            Ok(transfer) => json!({ "transfer": {
                "sender": transfer.sender.to_string(),
                "recipient": transfer.recipient.to_string(),
                "amount": transfer.amount.units().to_string(),
                "decimals": transfer.amount.decimals(),
                "mint": transfer.token.map(|token| token.mint.to_string()),
                "token_program": transfer.token.map(|token| token.program.to_string()),
                "fee": transfer.token.and_then(|token| token.fee).map(|fee| fee.to_string()),
                "memo": transfer.memo,
                "reference": transfer.reference.map(|reference| reference.to_string()),
                "nonce_account": transfer.nonce_account.map(|account| account.to_string()),
                "blockhash": transfer.blockhash.to_string(),
            }}),
        });
    }
}
