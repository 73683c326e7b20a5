//! Computes the amount that one transaction paid to a recipient under a reference.

use serde::{Deserialize, de::IgnoredAny};
use solana_address::Address;
use tranchelock_types::Amount;

use crate::{NodeError, accounts::is_token_program, asset::Asset, node::Parsed, transfer::TransferData};

/// Bounds base58 decoding, which is quadratic. Transfer instruction data is much shorter.
const MAX_DATA_CHARACTERS: usize = 64;

/// The `json` encoding of `getTransaction`, which is the same for legacy, version 0 and version 1.
#[derive(Deserialize)]
pub struct TransactionRecord {
    transaction: Transaction,
    meta: Meta,
}

#[derive(Deserialize)]
struct Transaction {
    signatures: Vec<String>,
    message: Message,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    account_keys: Vec<Parsed<Address>>,
    instructions: Vec<Instruction>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Instruction {
    program_id_index: usize,
    accounts: Vec<usize>,
    data: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    err: Option<IgnoredAny>,
    fee: u64,
    pre_balances: Vec<u64>,
    post_balances: Vec<u64>,
    pre_token_balances: Option<Vec<TokenBalance>>,
    post_token_balances: Option<Vec<TokenBalance>>,
    inner_instructions: Option<Vec<InnerInstructions>>,
    loaded_addresses: Option<LoadedAddresses>,
}

#[derive(Deserialize)]
struct InnerInstructions {
    instructions: Vec<Instruction>,
}

#[derive(Deserialize)]
struct LoadedAddresses {
    writable: Vec<Parsed<Address>>,
    readonly: Vec<Parsed<Address>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TokenBalance {
    account_index: usize,
    mint: Parsed<Address>,
    owner: Parsed<Address>,
    ui_token_amount: TokenAmount,
}

#[derive(Deserialize)]
struct TokenAmount {
    amount: Parsed<u64>,
    decimals: u8,
}

/// One transfer instruction.
struct Payment {
    payee: Address,
    asset: Asset,
    amount: Amount,
    /// Only the first reference counts, so that one transfer cannot settle several invoices.
    reference: Option<Address>,
}

pub enum Credit {
    Paid(Amount),
    Failed,
    /// The reference is on a transfer with a different recipient or asset.
    Mismatched(Address, Asset, Amount),
    /// No transfer has this as its first reference, or the recipient's balance did not increase.
    Unrelated,
}

impl TransactionRecord {
    pub fn compute_credit(
        &self,
        signature: &str,
        reference: Address,
        recipient: Option<Address>,
        asset: Asset,
    ) -> Result<Credit, NodeError> {
        if self.transaction.signatures.first().is_none_or(|actual| actual != signature) {
            return Err(NodeError::Malformed("signatures"));
        }
        if self.meta.err.is_some() {
            return Ok(Credit::Failed);
        }
        let keys = self.list_account_keys();
        if !keys.contains(&reference) {
            return Err(NodeError::Malformed("accountKeys"));
        }
        if keys.len() != self.meta.post_balances.len() {
            return Err(NodeError::Malformed("postBalances"));
        }
        let (incoming, other): (Vec<_>, Vec<_>) = self
            .parse_payments(&keys)?
            .into_iter()
            .partition(|payment| Some(payment.payee) == recipient && payment.asset == asset);
        let has_reference = |payment: &&Payment| payment.reference == Some(reference);
        let Some(first) = incoming.iter().find(has_reference) else {
            let mismatched = other.iter().find(has_reference);
            return Ok(mismatched.map_or(Credit::Unrelated, |mismatched| {
                Credit::Mismatched(mismatched.payee, mismatched.asset, mismatched.amount)
            }));
        };

        // Instruction amounts only apportion the balance increase among the transaction's references, so the sum of
        // their credits never exceeds that increase.
        let units = |payment: &Payment| u128::from(payment.amount.units());
        let (referenced_units, incoming_units): (u128, u128) =
            (incoming.iter().filter(has_reference).map(units).sum(), incoming.iter().map(units).sum());
        let retained_units = self.compute_balance_increase(&keys, first.payee, asset)?.min(incoming_units);
        let share =
            referenced_units.checked_mul(retained_units).and_then(|product| product.checked_div(incoming_units));
        Ok(match share.and_then(|share| u64::try_from(share).ok()) {
            None | Some(0) => Credit::Unrelated,
            Some(share) => Credit::Paid(Amount::new(share, first.amount.decimals())),
        })
    }

    /// The keys that balances and instructions index: static keys, then writable and read-only lookup table keys.
    fn list_account_keys(&self) -> Vec<Address> {
        let loaded =
            self.meta.loaded_addresses.iter().flat_map(|loaded| loaded.writable.iter().chain(&loaded.readonly));
        self.transaction.message.account_keys.iter().chain(loaded).map(|key| key.0).collect()
    }

    fn parse_payments(&self, keys: &[Address]) -> Result<Vec<Payment>, NodeError> {
        let get_key = |index: usize| keys.get(index).copied().ok_or(NodeError::Malformed("accountKeys"));
        let inner = self.meta.inner_instructions.iter().flatten().flat_map(|inner| &inner.instructions);
        let mut payments = Vec::new();
        for instruction in self.transaction.message.instructions.iter().chain(inner) {
            if instruction.data.len() > MAX_DATA_CHARACTERS {
                continue;
            }
            let program = get_key(instruction.program_id_index)?;
            let data =
                bs58::decode(&instruction.data).into_vec().map_err(|_| NodeError::Malformed("instructions.data"))?;
            let Some(transfer_data) = TransferData::parse(&program, &data) else { continue };
            let destination = *instruction
                .accounts
                .get(transfer_data.destination_index)
                .ok_or(NodeError::Malformed("instructions.accounts"))?;
            let (payee, asset, decimals) = if is_token_program(&program) {
                let balances =
                    self.meta.post_token_balances.as_ref().ok_or(NodeError::MissingData("postTokenBalances"))?;
                // An account closed in the same transaction has no post-balance, and is not credited.
                let Some(balance) = balances.iter().find(|balance| balance.account_index == destination) else {
                    continue;
                };
                (balance.owner.0, Asset::Token(balance.mint.0), balance.ui_token_amount.decimals)
            } else {
                (get_key(destination)?, Asset::Sol, Amount::SOL_DECIMALS)
            };
            // Skip multisig signers, which are listed between the instruction's required accounts and its references.
            let signer_count = self.transaction.signatures.len();
            let reference =
                instruction.accounts.iter().skip(transfer_data.account_count).find(|&&index| index >= signer_count);
            let reference = reference.map(|&index| get_key(index)).transpose()?;
            payments.push(Payment { payee, asset, amount: Amount::new(transfer_data.units, decimals), reference });
        }
        Ok(payments)
    }

    /// The increase in the `asset` balance of `owner`, excluding any transaction fee that `owner` paid.
    fn compute_balance_increase(&self, keys: &[Address], owner: Address, asset: Asset) -> Result<u128, NodeError> {
        let meta = &self.meta;
        let Asset::Token(mint) = asset else {
            let index = keys.iter().position(|key| *key == owner).ok_or(NodeError::Malformed("accountKeys"))?;
            let get_balance = |balances: &[u64]| {
                balances.get(index).copied().map(u128::from).ok_or(NodeError::Malformed("preBalances/postBalances"))
            };
            let fee = if index == 0 { meta.fee.into() } else { 0 };
            return Ok((get_balance(&meta.post_balances)? + fee).saturating_sub(get_balance(&meta.pre_balances)?));
        };
        let sum_balances = |balances: &Option<Vec<TokenBalance>>| {
            let balances =
                balances.as_ref().ok_or(NodeError::MissingData("preTokenBalances/postTokenBalances"))?.iter();
            let owner_balances = balances.filter(|balance| balance.owner.0 == owner && balance.mint.0 == mint);
            Ok::<u128, NodeError>(owner_balances.map(|balance| u128::from(balance.ui_token_amount.amount.0)).sum())
        };
        Ok(sum_balances(&meta.post_token_balances)?.saturating_sub(sum_balances(&meta.pre_token_balances)?))
    }
}
