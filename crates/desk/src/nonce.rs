//! The `nonce_status` tool, and nonce account validation for the transfer builder.

use serde_json::{Value, json};
use solana_address::Address;
use solana_hash::Hash;
use solana_nonce::{state::State, versions::Versions};

use crate::{
    ALLOW_LOOPBACK_HTTP, Object, RPC_URL, RpcEndpoint, Tool, ToolError, Transport,
    accounts::{Account, Accounts},
    field::{self, Argument, Parameter},
    node::Node,
};

pub(crate) const NONCE_ACCOUNT: &str = tagged!("config", "nonce_account");

pub const NONCE_ACCOUNT_BYTES: usize = State::size();

const CONFIG_KEYS: [&str; 3] = [RPC_URL, ALLOW_LOOPBACK_HTTP, NONCE_ACCOUNT];
const PARAMETERS: [Parameter; 1] = [Parameter::new_optional(
    "account",
    "Address of the nonce account. Leave out for the one that the owner configured.",
)];

pub static NONCE_STATUS: Tool = Tool {
    name: "nonce_status",
    description: "Say whether a Solana durable nonce account can carry a transfer: READY, MISSING, NOT A NONCE \
        ACCOUNT, UNINITIALIZED or UNUSABLE. Only reads the chain.",
    parameters: &PARAMETERS,
    config_keys: &CONFIG_KEYS,
    run: run_nonce_status,
};

enum Nonce {
    Ready { authority: Address, value: Hash },
    Missing,
    NotANonceAccount,
    Uninitialized,
    Unusable,
}

impl Nonce {
    fn from_account(account: Option<&Account>) -> Self {
        let Some(account) = account else { return Self::Missing };
        if account.owner != solana_system_interface::program::ID || account.data.is_empty() {
            return Self::NotANonceAccount;
        }
        let versions =
            wincode::deserialize::<Versions>(&account.data).ok().filter(|_| account.data.len() == NONCE_ACCOUNT_BYTES);
        match versions.as_ref().map(|versions| (versions, versions.state())) {
            Some((_, State::Uninitialized)) => Self::Uninitialized,
            Some((Versions::Current(_), State::Initialized(data))) => {
                Self::Ready { authority: data.authority, value: data.blockhash() }
            }
            _ => Self::Unusable,
        }
    }

    fn get_state_name(&self) -> &'static str {
        match self {
            Self::Ready { .. } => "READY",
            Self::Missing => "MISSING",
            Self::NotANonceAccount => "NOT A NONCE ACCOUNT",
            Self::Uninitialized => "UNINITIALIZED",
            Self::Unusable => "UNUSABLE",
        }
    }

    fn format_summary(&self, address: &Address) -> String {
        let problem = match self {
            Self::Ready { authority, value } => {
                return format!(
                    "READY: nonce account {address} has authority {authority} and value {value}. It supports one \
                     pending transfer at a time."
                );
            }
            Self::Missing => "does not exist on this cluster",
            Self::NotANonceAccount => "is a wallet or belongs to another program",
            Self::Uninitialized => "is allocated as a nonce account but not initialized",
            Self::Unusable => "contains a legacy nonce or invalid nonce data",
        };
        format!(
            "{}: {address} {problem}. The owner can create one with `tranchelock desk nonce --create`.",
            self.get_state_name()
        )
    }
}

/// Returns the nonce at `address` for use as a transaction's blockhash. Fails unless `sender` is its authority.
pub(crate) fn get_nonce_value(accounts: &Accounts, address: &Address, sender: &Address) -> Result<Hash, ToolError> {
    match Nonce::from_account(accounts.get(address)) {
        Nonce::Ready { authority, value } if authority == *sender => Ok(value),
        Nonce::Ready { authority, .. } => {
            bail!(Denied, NonceAuthorityMismatch, "Nonce authority is {authority}; expected sender {sender}.")
        }
        nonce => bail!(
            Denied,
            BadNonceAccount,
            "Nonce account {address} is {}; expected READY. See `nonce_status`.",
            nonce.get_state_name()
        ),
    }
}

fn run_nonce_status(arguments: &Object, config: &Object, transport: &dyn Transport) -> Result<Value, ToolError> {
    let [account] = field::parse_arguments(arguments, PARAMETERS)?;
    let [rpc_url, allow_loopback_http, nonce_account] = field::parse_settings(config, CONFIG_KEYS)?;
    let node = Node::new(RpcEndpoint::from_config(rpc_url, allow_loopback_http)?, transport);
    let address = account
        .parse_optional(Argument::parse_address)?
        .or(nonce_account.parse_address()?)
        .ok_or_else(|| account.build_error("is required, because the config has no `nonce_account`"))?;

    let nonce = Nonce::from_account(Accounts::fetch(&node, &[address])?.get(&address));
    let ready = matches!(nonce, Nonce::Ready { .. });
    Ok(json!({ "ready": ready, "state": nonce.get_state_name(), "summary": nonce.format_summary(&address) }))
}
