use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::{Value, json};
use tranchelock_arguments::ChainArgs;
use tranchelock_console::Outcome;
use tranchelock_desk::{ALLOW_LOOPBACK_HTTP, NONCE_STATUS, PAYMENT_WATCH, RPC_URL, SPL_TRANSFER_BUILD};
use tranchelock_desk_host::{
    Desk, OwnerDesk, derive_nonce_address, plan_nonce_creation, read_config, read_unsigned_transaction,
};
use tranchelock_types::Failure;

use crate::{
    Context,
    text::{
        desk::{describe_receipt, describe_tool_response, format_transfer_review},
        plan::format_plan,
    },
};

#[derive(Subcommand)]
pub enum Command {
    /// Build an unsigned transfer within the config's allowlist and caps
    Build {
        #[command(flatten)]
        transfer: Transfer,
        /// The desk.toml with the allowlist and the caps
        #[arg(long, value_name = "FILE")]
        config: PathBuf,
    },
    /// Decode and display an unsigned transfer, then sign and send it
    Sign {
        #[command(flatten)]
        unsigned: UnsignedTransferArgs,
        /// A desk.toml, whose allowlist and caps are applied again
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Check whether a payment has been received
    Watch {
        #[command(flatten)]
        invoice: Invoice,
        /// A desk.toml that sets the RPC node
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Show or create a durable nonce account, which keeps an unsigned transfer from expiring
    Nonce {
        /// The nonce account to show [default: the config's]
        #[arg(long, value_name = "ADDRESS")]
        account: Option<String>,
        /// Create a nonce account with your key as its authority
        #[arg(long, conflicts_with = "account")]
        create: bool,
        /// The name from which the nonce account's address is derived
        #[arg(long, requires = "create", default_value = "desk")]
        name: String,
        /// A desk.toml that sets the RPC node and the nonce account
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
}

#[derive(Args, Serialize)]
pub struct Transfer {
    /// The wallet that will sign and pay
    #[arg(long, value_name = "ADDRESS")]
    sender: String,
    /// The wallet to pay
    #[arg(long, value_name = "ADDRESS")]
    recipient: String,
    /// A decimal amount in the asset's units, such as 1.5
    #[arg(long, allow_hyphen_values = true)]
    amount: String,
    /// SOL, USDC or a mint's address [default: SOL]
    #[arg(long)]
    mint: Option<String>,
    /// A public memo of up to 256 bytes
    #[arg(long)]
    memo: Option<String>,
    /// The invoice's Solana Pay reference
    #[arg(long, value_name = "ADDRESS")]
    reference: Option<String>,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct UnsignedTransferArgs {
    /// The builder's unsigned_transaction_base64
    base64: Option<String>,
    /// A file that contains the base64 transaction, or the builder's JSON output
    #[arg(long)]
    file: Option<PathBuf>,
}

#[derive(Args, Serialize)]
pub struct Invoice {
    /// The invoice's Solana Pay reference
    #[arg(long, value_name = "ADDRESS")]
    reference: String,
    /// The expected recipient; without it the verdict is never PAID
    #[arg(long, value_name = "ADDRESS")]
    recipient: Option<String>,
    /// The amount that must have been received [default: any amount]
    #[arg(long, allow_hyphen_values = true, value_name = "AMOUNT")]
    expected_amount: Option<String>,
    /// SOL, USDC or a mint's address [default: SOL]
    #[arg(long)]
    mint: Option<String>,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        let desk = open_desk(self.get_config_path(), &context.chain)?;
        Ok(describe_tool_response(match self {
            Self::Build { transfer, .. } => desk.call_tool(&SPL_TRANSFER_BUILD, transfer).await?,
            Self::Sign { unsigned, .. } => return sign_transfer(context, &desk, unsigned).await,
            Self::Watch { invoice, .. } => desk.call_tool(&PAYMENT_WATCH, invoice).await?,
            Self::Nonce { create: true, name, .. } => create_nonce(context, &desk, &name).await?,
            Self::Nonce { account, .. } => desk.call_tool(&NONCE_STATUS, json!({ "account": account })).await?,
        }))
    }

    fn get_config_path(&self) -> Option<&Path> {
        match self {
            Self::Build { config, .. } => Some(config),
            Self::Sign { config, .. } | Self::Watch { config, .. } | Self::Nonce { config, .. } => config.as_deref(),
        }
    }
}

/// The RPC URL comes from `--url`, then `config_file`, then the Solana CLI config. Sends no request.
fn open_desk(config_file: Option<&Path>, arguments: &ChainArgs) -> Result<OwnerDesk, Failure> {
    let mut config = config_file.map(read_config).transpose()?.unwrap_or_default();
    if arguments.url.is_some() || !config.contains_key(RPC_URL) {
        config.insert(RPC_URL.into(), arguments.create_chain()?.rpc.get_url().into());
        // The local user selected this URL, so loopback HTTP is allowed.
        config.insert(ALLOW_LOOPBACK_HTTP.into(), true.into());
    }
    let url = config[RPC_URL].as_str().map(str::to_owned);
    let desk = Desk::new(config)?;
    let chain = ChainArgs { url, ..arguments.clone() }.create_chain()?;
    Ok(OwnerDesk { desk, chain, checks_policy: config_file.is_some() })
}

async fn sign_transfer(
    context: &Context,
    desk: &OwnerDesk,
    unsigned: UnsignedTransferArgs,
) -> Result<Outcome, Failure> {
    let base64 = unsigned.file.as_deref().map(read_unsigned_transaction).transpose()?.or(unsigned.base64);
    let signer = context.keypair.load_signer()?;
    let review = desk.review_transfer(base64.unwrap_or_default(), &signer.address()).await?;
    context.console.require_confirmation(&format_transfer_review(&review, desk.checks_policy))?;
    Ok(describe_receipt(&desk.sign_and_send_transfer(review, &signer).await?))
}

/// Creates the nonce account for the seed `name` unless it exists, and returns its status.
async fn create_nonce(context: &Context, desk: &OwnerDesk, name: &str) -> Result<Value, Failure> {
    let signer = context.keypair.load_signer()?;
    let address = derive_nonce_address(&signer.address(), name)?.to_string();
    // The initial status request also applies the desk's RPC node checks before a transaction is sent.
    let fetch_status = || desk.call_tool(&NONCE_STATUS, json!({ "account": address }));
    let mut response = fetch_status().await?;
    let plan = plan_nonce_creation(&desk.chain, &signer.address(), name).await?;
    if let Some(plan) = &plan {
        context.console.require_confirmation(&format_plan(plan))?;
        desk.chain.rpc.send_instructions(&plan.instructions, &[&signer]).await?;
        response = fetch_status().await?;
    }
    response["account"] = json!(address);
    response["created"] = json!(plan.is_some());
    Ok(response)
}
