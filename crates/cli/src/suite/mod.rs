//! `tranchelock suite`: creates, checks and packs the test suite of a milestone.

mod from_git;
mod plan;
mod report;

use std::path::PathBuf;

use clap::Subcommand;
use serde_json::json;
use tranchelock_archive::Runner;
use tranchelock_arguments::GraderArgs;
use tranchelock_console::Outcome;
use tranchelock_grader::{Error, scaffold_suite};
use tranchelock_types::{Endpoint, Failure};

use crate::{Context, service::pack_suite_via_oracle};

#[derive(Subcommand)]
pub enum Command {
    /// Generate a suite from two commits of a git repository
    FromGit(Box<from_git::FromGit>),
    /// Create a suite from a minimal working template
    New {
        /// A new or empty directory
        directory: PathBuf,
        #[arg(long, value_enum, default_value = "cases", ignore_case = true)]
        runner: Runner,
    },
    /// Verify that the reference solution passes, and that trivial submissions fail
    Check {
        /// A suite's directory, or a packed suite
        suite: PathBuf,
        #[command(flatten)]
        sandbox: GraderArgs,
    },
    /// Pack a suite into the archive whose hash a vault commits to
    Pack {
        directory: PathBuf,
        #[arg(long, short, value_name = "FILE")]
        output: PathBuf,
        /// Collect the test ids at this oracle, for a machine that has no sandbox
        #[arg(long, value_name = "URL")]
        oracle: Option<Endpoint>,
        #[command(flatten)]
        sandbox: GraderArgs,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        match self {
            Self::FromGit(command) => command.run(context).await,
            Self::New { directory, runner } => {
                let files = scaffold_suite(runner, &directory)?;
                let output_directory = directory.display();
                let text = format!(
                    "Wrote a {runner} suite to {output_directory}. Edit it, then run `tranchelock suite check {output_directory}`."
                );
                Ok(Outcome::new(
                    json!({ "directory": output_directory.to_string(), "runner": runner, "files": files }),
                    text,
                ))
            }
            Self::Check { suite, sandbox } => {
                let grader = context.create_grader(&sandbox)?;
                let suite = grader.load_suite(&suite).map_err(add_sandbox_hint)?;
                context.console.print_progress("Checking the suite…");
                Ok(report::CheckReport {
                    check: grader.check_suite(&suite).map_err(add_sandbox_hint)?,
                    spec_hash: hex::encode(suite.get_hash()),
                    plan: plan::PlanReport::new(&suite),
                }
                .into())
            }
            Self::Pack { directory, output, oracle, sandbox } => {
                let suite = match oracle {
                    Some(endpoint) => pack_suite_via_oracle(context, &endpoint, &directory).await?,
                    None => context.create_grader(&sandbox)?.pack_suite(&directory).map_err(add_sandbox_hint)?,
                };
                suite.save(&directory, &output)?;
                Ok(report::PackReport::new(&suite, &output).into())
            }
        }
    }
}

fn add_sandbox_hint(error: Error) -> Failure {
    let hint = "An oracle can run this step instead: `suite pack --oracle URL` lists the tests, and \
                   `vault create --oracle URL` checks them.";
    match error {
        Error::NoSandbox(_) => Failure { message: format!("{error}\n{hint}"), ..error.into() },
        error => error.into(),
    }
}
