//! Transaction building: simulate, set the compute budget, and sign once.

use solana_commitment_config::CommitmentConfig;
use solana_compute_budget_interface::ComputeBudgetInstruction;
use solana_hash::Hash;
use solana_instruction::Instruction;
use solana_message::Message;
use solana_pubkey::Pubkey;
use solana_rpc_client_api::config::RpcSimulateTransactionConfig;
use solana_signature::Signature;
use solana_transaction::{Transaction, versioned::VersionedTransaction};
use tranchelock_types::generate_random_bytes;

use crate::{Error, Result, RpcClient, Signer};

pub const LAMPORTS_PER_SIGNATURE: u64 = 5_000;
const MAX_COMPUTE_UNITS: u64 = 1_400_000;

/// A transaction that can be stored and resent any number of times. It executes at most once.
#[derive(Clone, Debug)]
pub struct SignedTransaction {
    pub transaction: VersionedTransaction,
    /// `None` if the transaction uses a durable nonce, or the blockhash's age is unknown.
    pub last_valid_block_height: Option<u64>,
}

impl SignedTransaction {
    pub fn get_signature(&self) -> Signature {
        self.transaction.signatures.first().copied().unwrap_or_default()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        wincode::serialize(&self.transaction).expect("a compiled transaction is serializable")
    }

    pub fn from_bytes(bytes: &[u8], last_valid_block_height: Option<u64>) -> Option<Self> {
        Some(Self { transaction: wincode::deserialize(bytes).ok()?, last_valid_block_height })
    }
}

impl RpcClient {
    /// Signs with `signers`, of which the first pays the fee, and waits for confirmation.
    pub async fn send_instructions(&self, instructions: &[Instruction], signers: &[&Signer]) -> Result<Signature> {
        self.broadcast_transaction(&self.sign_instructions(instructions, signers).await?).await
    }

    /// Returns the maximum fee in lamports. `signature_count` includes the oracle's Ed25519 signature.
    pub fn compute_max_fee(&self, signature_count: u64) -> u64 {
        self.max_priority_fee.saturating_add(signature_count * LAMPORTS_PER_SIGNATURE)
    }

    /// Simulates `instructions` without signing, and returns the compute units consumed.
    pub async fn simulate_instructions(&self, instructions: &[Instruction], payer: &Pubkey) -> Result<u64> {
        self.simulate_transaction(
            &build_unsigned_transaction(instructions, payer, MAX_COMPUTE_UNITS, 0, &Hash::default()).into(),
        )
        .await
    }

    /// Simulates `instructions`, sets the compute budget and signs. No signature is sent to the RPC node.
    pub async fn sign_instructions(
        &self,
        instructions: &[Instruction],
        signers: &[&Signer],
    ) -> Result<SignedTransaction> {
        let payer = signers
            .first()
            .ok_or_else(|| Error::invalid_value("signers", "expected at least one signer, as the fee payer"))?
            .address();
        let (units_consumed, estimated_price) =
            tokio::try_join!(self.simulate_instructions(instructions, &payer), async {
                Ok(self.estimate_priority_fee(instructions).await)
            })?;
        // The random term also gives two identical payments with the same blockhash different signatures.
        let unit_limit = (units_consumed
            + units_consumed / 5
            + 1_000
            + u64::from(u16::from_le_bytes(generate_random_bytes()) % 2_048))
        .min(MAX_COMPUTE_UNITS);
        let unit_price = estimated_price.min(self.max_priority_fee.saturating_mul(1_000_000) / unit_limit);

        let (blockhash, last_valid_block_height) = self.fetch_latest_blockhash().await?;
        let mut transaction = build_unsigned_transaction(instructions, &payer, unit_limit, unit_price, &blockhash);
        if unit_price > 0 {
            self.simulate_transaction(&transaction.clone().into()).await?;
        }
        let message = transaction.message_data();
        for (signature, address) in transaction.signatures.iter_mut().zip(&transaction.message.account_keys) {
            let signer = signers.iter().find(|signer| signer.address() == *address);
            *signature = signer
                .ok_or_else(|| Error::invalid_value("signers", format!("required signer {address} is missing")))?
                .sign(&message)
                .await?;
        }
        Ok(SignedTransaction {
            transaction: transaction.into(),
            last_valid_block_height: Some(last_valid_block_height),
        })
    }

    /// Simulates `transaction` with its signatures zeroed, and returns the compute units consumed.
    pub async fn simulate_transaction(&self, transaction: &VersionedTransaction) -> Result<u64> {
        let mut unsigned_transaction = transaction.clone();
        unsigned_transaction.signatures.fill(Signature::default());
        let config = RpcSimulateTransactionConfig {
            replace_recent_blockhash: !transaction.uses_durable_nonce(),
            commitment: Some(CommitmentConfig::confirmed()),
            ..Default::default()
        };
        let response = self
            .send_request("simulateTransaction", |client| {
                client.simulate_transaction_with_config(&unsigned_transaction, config)
            })
            .await?;
        match response.value.err {
            Some(error) => {
                Err(self.decode_transaction_error(transaction, error.into(), &response.value.logs.unwrap_or_default()))
            }
            None => response
                .value
                .units_consumed
                .ok_or_else(|| self.build_unavailable_error("the simulateTransaction response has no unitsConsumed")),
        }
    }

    /// Returns the latest blockhash, and the last block height at which it is valid.
    pub async fn fetch_latest_blockhash(&self) -> Result<(Hash, u64)> {
        self.send_request("getLatestBlockhash", |client| {
            client.get_latest_blockhash_with_commitment(CommitmentConfig::confirmed())
        })
        .await
    }

    pub async fn is_blockhash_valid(&self, blockhash: &Hash) -> Result<bool> {
        self.send_request("isBlockhashValid", |client| {
            client.is_blockhash_valid(blockhash, CommitmentConfig::confirmed())
        })
        .await
    }

    pub async fn fetch_block_height(&self) -> Result<u64> {
        self.send_request("getBlockHeight", |client| {
            client.get_block_height_with_commitment(CommitmentConfig::confirmed())
        })
        .await
    }

    /// Returns a price in micro-lamports per compute unit, from the recent fees for the writable accounts.
    async fn estimate_priority_fee(&self, instructions: &[Instruction]) -> u64 {
        let accounts = instructions.iter().flat_map(|instruction| &instruction.accounts);
        let addresses = Vec::from_iter(accounts.filter(|account| account.is_writable).map(|account| account.pubkey));
        let recent_fees = self
            .send_request("getRecentPrioritizationFees", |client| client.get_recent_prioritization_fees(&addresses))
            .await;
        // Some RPC nodes do not support this method, and the priority fee is optional.
        select_unit_price(recent_fees.unwrap_or_default().iter().map(|fee| fee.prioritization_fee).collect())
    }
}

/// Returns the 75th percentile of `recent_prices`, or 0 if there are none.
fn select_unit_price(mut recent_prices: Vec<u64>) -> u64 {
    recent_prices.sort_unstable();
    recent_prices.get(recent_prices.len() * 3 / 4).copied().unwrap_or(0)
}

/// The compute budget instructions are appended, because `AdvanceNonceAccount` must be first and an Ed25519 instruction
/// must immediately precede its release.
fn build_unsigned_transaction(
    instructions: &[Instruction],
    payer: &Pubkey,
    unit_limit: u64,
    unit_price: u64,
    blockhash: &Hash,
) -> Transaction {
    let budget = [
        ComputeBudgetInstruction::set_compute_unit_limit(unit_limit as u32),
        ComputeBudgetInstruction::set_compute_unit_price(unit_price),
    ];
    Transaction::new_unsigned(Message::new_with_blockhash(&[instructions, &budget].concat(), Some(payer), blockhash))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use solana_instruction::AccountMeta;
    use tranchelock_vector_runner::assert_vectors;

    use super::*;
    use crate::scripted_node::{ScriptedNode, wrap_value_in_context};

    async fn sign_memo(client: &RpcClient) -> Result<SignedTransaction> {
        let signer = Signer::generate();
        let accounts = vec![AccountMeta::new(signer.address(), true)];
        client.sign_instructions(&[Instruction::new_with_bytes([7; 32].into(), b"memo", accounts)], &[&signer]).await
    }

    /// Returns the compute unit limit, and the unit price in micro-lamports.
    fn read_compute_budget(signed: &SignedTransaction) -> (u64, u64) {
        let [.., limit, price] = signed.transaction.message.instructions() else { panic!("no compute budget") };
        (
            u32::from_le_bytes(limit.data[1..].try_into().unwrap()).into(),
            u64::from_le_bytes(price.data[1..].try_into().unwrap()),
        )
    }

    #[tokio::test]
    async fn sign_caps_priority_fee() {
        let (client, _) = ScriptedNode::connect(|method, _| {
            (method == "getRecentPrioritizationFees").then(|| Ok(json!([{"slot": 1, "prioritizationFee": u64::MAX}])))
        });
        for max_fee in [0, 777, 100_000] {
            let (limit, price) =
                read_compute_budget(&sign_memo(&client.clone().with_max_priority_fee(max_fee)).await.unwrap());
            assert_eq!((limit * price).div_ceil(1_000_000), max_fee);
        }
    }

    #[tokio::test]
    async fn sign_omits_priority_fee_if_node_has_no_estimate() {
        let (client, _) = ScriptedNode::connect(|_, _| None);
        assert_eq!(read_compute_budget(&sign_memo(&client).await.unwrap()).1, 0);
    }

    #[tokio::test]
    async fn sign_sends_no_signature_to_node() {
        let (client, node) = ScriptedNode::connect(|_, _| None);
        assert_ne!(sign_memo(&client).await.unwrap().get_signature(), Signature::default());
        assert_eq!(node.list_transactions("simulateTransaction")[0].signatures, [Signature::default()]);
        assert!(node.list_transactions("sendTransaction").is_empty());
    }

    #[tokio::test]
    async fn sign_returns_simulation_error() {
        let (client, _) = ScriptedNode::connect(|method, _| {
            (method == "simulateTransaction").then(|| Ok(wrap_value_in_context(json!({"err": "AccountNotFound"}))))
        });
        assert!(matches!(sign_memo(&client).await, Err(Error::InsufficientBalance(_))));
    }

    #[test]
    fn select_unit_price_matches_vectors() {
        assert_vectors("priority-fee.json", |input| select_unit_price(input.parse_list("recent_prices")).to_string());
    }
}
