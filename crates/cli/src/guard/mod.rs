mod audit;
mod gates;
mod logger;
mod mcp;

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use tranchelock_console::Outcome;
use tranchelock_guard::{Config, Secrets};
use tranchelock_types::Failure;

use crate::Context;

#[derive(Subcommand)]
pub enum Command {
    /// Check a model's payments at two gates before they reach its wallet
    Guard(WithConfig<gates::Command>),
    /// Verify or export the audit log of a guard or an oracle
    Audit(WithConfig<audit::Command>),
    /// Serve tools to an MCP client, or restrict another MCP server to a lock file
    #[command(subcommand)]
    Mcp(mcp::Command),
}

#[derive(Args)]
pub struct WithConfig<C: Subcommand> {
    #[command(subcommand)]
    command: C,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(Args)]
struct ConfigArg {
    /// The guard's config [default: guard.toml]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigArg {
    fn get_path(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new("guard.toml"))
    }

    fn read(&self) -> Result<Config, Failure> {
        Config::read(self.get_path())
    }
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        logger::install_logger();
        let result = match self {
            Self::Guard(guard) => guard.command.run(context, &guard.config).await,
            Self::Audit(audit) => audit.command.run(context, &audit.config).await,
            Self::Mcp(command) => command.run(context).await,
        };
        // An error may quote an argument, which could be a secret key passed in place of a path.
        result.map_err(|failure| Secrets::default().redact_failure(failure))
    }
}
