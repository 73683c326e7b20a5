use std::{io, sync::Arc};

use clap::Subcommand;
use serde::Serialize;
use serde_json::json;
use tranchelock_console::Outcome;
use tranchelock_guard::{
    CheckRequest, Executor, Guard, PaymentResponse, PaymentStatus,
    gate::ReviewStatus,
    init::{self, CreatedConfig},
};
use tranchelock_types::{Failure, Report, Status, parse_address};

use super::ConfigArg;
use crate::Context;

#[derive(Subcommand)]
pub enum Command {
    /// Write a config for a spend vault and the agent's --keypair, and print the block for an MCP client
    Init {
        /// The spend vault's address
        #[arg(required_unless_present = "asset")]
        vault: Option<String>,
        /// Guard an external wallet that pays in this asset, instead of a spend vault
        #[arg(long, conflicts_with = "vault")]
        asset: Option<String>,
    },
    /// Evaluate {"id", "to", "amount"} from stdin at gate 1, and print ALLOW, HOLD or BLOCK. Exits 0 only for ALLOW
    Check {
        /// Do not consume any budget or create a hold
        #[arg(long)]
        dry_run: bool,
    },
    /// List the held payments that await your approval
    Holds,
    /// Approve a held payment; all other checks still apply
    Approve {
        /// The hold's name, from `guard holds`
        hold: String,
    },
    /// Reject a held payment
    Reject {
        /// The hold's name, from `guard holds`
        hold: String,
    },
}

impl Command {
    pub(super) async fn run(self, context: &Context, config: &ConfigArg) -> Result<Outcome, Failure> {
        match self {
            Self::Init { vault: Some(vault), .. } => {
                let (vault, key) = (parse_address("VAULT", &vault)?, context.keypair.keypair.as_deref());
                Ok(report_created_config(
                    init::create_vault_config(config.get_path(), &context.chain.resolve_config()?, vault, key).await?,
                ))
            }
            Self::Init { asset, .. } => Ok(report_created_config(init::create_external_wallet_config(
                config.get_path(),
                &asset.unwrap_or_default(),
            )?)),
            Self::Check { dry_run } => {
                with_guard(config, async |guard| {
                    Ok(guard.check_payment(CheckRequest::read(io::stdin())?, dry_run).await?.into())
                })
                .await
            }
            Self::Holds => with_guard(config, async |guard| list_holds(guard).await).await,
            Self::Approve { hold } => with_guard(config, async |guard| approve_hold(guard, &hold, context).await).await,
            Self::Reject { hold } => with_guard(config, async |guard| reject_hold(guard, &hold).await).await,
        }
    }
}

async fn with_guard(
    config: &ConfigArg,
    operation: impl AsyncFnOnce(&Arc<Guard>) -> Result<Outcome, Failure>,
) -> Result<Outcome, Failure> {
    let guard = Arc::new(Guard::open(config.read()?).await?);
    let outcome = operation(&guard).await;
    if let Some(guard) = Arc::into_inner(guard) {
        guard.close().await;
    }
    outcome
}

async fn list_holds(guard: &Guard) -> Result<Outcome, Failure> {
    let holds = guard.list_open_holds().await?;
    let lines = holds.iter().map(|hold| guard.format_hold(hold));
    Ok(Outcome::from_lines(json!({ "holds": holds }), lines, "No holds are pending."))
}

async fn reject_hold(guard: &Guard, name: &str) -> Result<Outcome, Failure> {
    let hold = guard.get_open_hold(name).await?;
    guard.review_hold(&hold, ReviewStatus::Rejected).await?;
    let text = format!("Rejected {}", guard.format_hold(&hold));
    Ok(Outcome::new(json!({ "hold": hold.hold, "review": ReviewStatus::Rejected }), text))
}

/// With a vault, the payment is executed immediately, so it does not depend on the model proposing it again.
async fn approve_hold(guard: &Arc<Guard>, name: &str, context: &Context) -> Result<Outcome, Failure> {
    let hold = guard.get_open_hold(name).await?;
    let executor = if guard.has_vault() { Some(Executor::open(guard.clone()).await?) } else { None };
    context.console.require_confirmation(&format!("Approve {}", guard.format_hold(&hold)))?;
    guard.review_hold(&hold, ReviewStatus::Approved).await?;
    Ok(match executor {
        Some(executor) => PaymentReport(executor.propose_payment(hold.proposal).await?).into(),
        None => Outcome::new(
            json!({ "hold": hold.hold, "review": ReviewStatus::Approved }),
            "Approved. The next check of exactly this payment passes, once.",
        ),
    })
}

fn report_created_config(CreatedConfig { path, next_steps }: CreatedConfig) -> Outcome {
    // Use absolute paths: a desktop client does not inherit the shell's `PATH` or working directory.
    let (command, path) = (std::env::current_exe().unwrap_or_else(|_| "tranchelock".into()), path.to_string_lossy());
    let server = json!({ "command": command.to_string_lossy(), "args": ["mcp", "serve", "--config", path] });
    let client = json!({ "mcpServers": { "tranchelock": server } });
    let text =
        format!("Wrote {path}. Paste this into your MCP client's config:\n\n{client:#}\n\n{}", next_steps.join("\n"));
    Outcome::new(json!({ "config": path, "client": client, "next": next_steps }), text)
}

#[derive(Serialize)]
struct PaymentReport(PaymentResponse);

impl Report for PaymentReport {
    fn format_text(&self) -> String {
        let PaymentResponse { status, signals, blockers, receipt, request, .. } = &self.0;
        let mut lines = vec![format!("The payment is {status}.")];
        lines.extend(signals.iter().filter(|_| *status == PaymentStatus::Blocked).map(|signal| format!("  {signal}")));
        lines.extend(blockers.iter().map(|blocker| format!("  {blocker}")));
        if let Some(receipt) = receipt {
            lines.push(format!("  receipt      {}\n  transaction  {}", receipt.receipt_id, receipt.transaction));
        }
        lines.extend(request.map(|sequence| format!("  Pay it with `tranchelock spend approve VAULT {sequence}`.")));
        lines.join("\n")
    }

    fn get_exit_status(&self) -> Option<Status> {
        self.0.get_failure_status()
    }
}
