//! Validation before the owner signs. The transaction passed through a model, so the builder's checks are repeated.

use solana_message::Message;

use crate::{
    Object, RpcEndpoint, ToolError, Transfer, Transport, accounts::Accounts, builder::CONFIG_KEYS, field, node::Node,
    nonce, policy::Policy,
};

/// A transfer that passed validation for signing.
pub struct ReviewedTransfer {
    pub transfer: Transfer,
    pub message: Message,
    /// A description of the transfer, derived from the decoded transaction.
    pub description: String,
    /// The nonce has advanced, so the transaction has either executed or become invalid.
    pub nonce_advanced: bool,
}

/// Decodes an unsigned transaction and checks it against the chain and, if `with_policy`, the config's policy.
pub fn review_transfer(
    base64: &str,
    config: &Object,
    with_policy: bool,
    transport: &dyn Transport,
) -> Result<ReviewedTransfer, ToolError> {
    let transfer = Transfer::decode(base64)?;
    let [rpc_url, allow_loopback_http, allow_recipients, caps, _] = field::parse_settings(config, CONFIG_KEYS)?;
    let node = Node::new(RpcEndpoint::from_config(rpc_url, allow_loopback_http)?, transport);
    if with_policy {
        Policy::from_config(allow_recipients, caps)?.check_transfer(
            &transfer.recipient,
            transfer.get_asset(),
            transfer.amount,
        )?;
    }

    let addresses = [Some(transfer.recipient), transfer.get_mint(), transfer.nonce_account];
    let accounts = Accounts::fetch(&node, &Vec::from_iter(addresses.into_iter().flatten()))?;
    accounts.check_recipient(&node, &transfer.recipient, transfer.get_lamports())?;
    let mut description = transfer.to_string();
    if let Some(token) = transfer.token {
        let mint = accounts.parse_mint(&token.mint)?;
        if mint.decimals != transfer.amount.decimals() || mint.resolve_token(&node, transfer.amount)? != token {
            bail!(
                Denied,
                MintMismatch,
                "The transaction's token program, decimals or fee differs from the mint's. Rebuild the transfer."
            );
        }
        description += mint.get_scaling_note();
    }
    let nonce = transfer.nonce_account.map(|nonce| nonce::get_nonce_value(&accounts, &nonce, &transfer.sender));
    let nonce_advanced = nonce.transpose()?.is_some_and(|value| value != transfer.blockhash);
    Ok(ReviewedTransfer { message: transfer.build_message()?, transfer, description, nonce_advanced })
}
