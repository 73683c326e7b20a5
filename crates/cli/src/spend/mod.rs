mod create;
mod owner;
mod pay;
mod read;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use tranchelock_console::Outcome;
use tranchelock_payments::Journal;
use tranchelock_types::Failure;

use crate::Context;

#[derive(Args)]
pub struct Spend {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    journal: JournalArg,
}

#[derive(Subcommand)]
enum Command {
    /// Create and fund a vault under a policy file
    Create(create::Create),
    /// As the agent, pay an invoice at most once, or request approval if it exceeds the approval threshold
    Pay(pay::Pay),
    #[command(flatten)]
    Read(read::Command),
    #[command(flatten)]
    Owner(owner::Command),
}

#[derive(Args)]
struct JournalArg {
    /// The database of paid invoices and payee labels [default: ~/.config/tranchelock/journal.sqlite]
    #[arg(long, global = true, value_name = "FILE")]
    journal: Option<PathBuf>,
}

impl JournalArg {
    fn get_path(&self) -> PathBuf {
        self.journal.clone().unwrap_or_else(Journal::get_default_path)
    }
}

impl Spend {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        let journal = self.journal.get_path();
        match self.command {
            Command::Create(create) => create.run(context, &journal).await,
            Command::Pay(pay) => pay.run(context, &journal).await,
            Command::Read(read) => read.run(context, &journal).await,
            Command::Owner(owner) => owner.run(context, &journal).await,
        }
    }
}
