//! `tranchelock suite from-git`.

use std::{env::consts, path::PathBuf};

use clap::{ArgGroup, Args};
use serde::Serialize;
use tranchelock_archive::{Config, Framework, TASK_FILE};
use tranchelock_arguments::GraderArgs;
use tranchelock_console::Outcome;
use tranchelock_grader::{DownloadOptions, GitTask, Target};
use tranchelock_input::read_text;
use tranchelock_oracle_client::Oracle;
use tranchelock_types::{Endpoint, Failure, Report, Status};

use super::plan::PlanReport;
use crate::Context;

#[derive(Args)]
#[command(group(ArgGroup::new("target").required(true)))]
pub struct FromGit {
    /// A git repository, or the project's directory in one
    #[arg(value_name = "REPO")]
    repository: PathBuf,
    /// The revision that the agent starts from
    #[arg(long, value_name = "REV")]
    base: String,
    /// A revision with the solution and its tests
    #[arg(long, value_name = "REV", group = "target")]
    solution: Option<String>,
    /// A revision with failing tests and no solution
    #[arg(long, value_name = "REV", group = "target")]
    tests: Option<String>,
    /// A new or empty directory
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
    /// The task's statement, in Markdown [default: the commit messages]
    #[arg(long, value_name = "FILE")]
    task: Option<PathBuf>,
    /// [default: detected]
    #[arg(long, value_enum, ignore_case = true)]
    framework: Option<Framework>,
    /// Fetch dependencies for this oracle's platform and Python version too
    #[arg(long, value_name = "URL")]
    oracle: Option<Endpoint>,
    /// A Python package that the tests need and the project does not declare
    #[arg(long = "with", value_name = "PACKAGE")]
    packages: Vec<String>,
    /// A repository file that contains an intentionally public key
    #[arg(long = "allow-key", value_name = "PATH")]
    allowed_keys: Vec<String>,
    #[command(flatten)]
    sandbox: GraderArgs,
}

#[derive(Serialize)]
struct ImportReport {
    directory: PathBuf,
    spec_hash: String,
    dependency_bytes: Option<u64>,
    #[serde(flatten)]
    plan: Option<PlanReport>,
    notes: Vec<String>,
    problems: Vec<String>,
}

impl FromGit {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        let python_version = match &self.oracle {
            Some(endpoint) => fetch_python_version(context, endpoint).await?,
            None => None,
        };
        let task = GitTask {
            repository: self.repository,
            base: self.base,
            target: self
                .solution
                .map_or_else(|| Target::FailingTests(self.tests.unwrap_or_default()), Target::Solution),
            framework: self.framework,
            statement: self.task.as_deref().map(read_text).transpose()?,
            allowed_keys: self.allowed_keys,
            download: DownloadOptions { packages: self.packages, python_version },
        };
        let imported = context.create_grader(&self.sandbox)?.import_from_git(&task, &self.output)?;
        Ok(ImportReport {
            directory: self.output,
            spec_hash: hex::encode(imported.suite.get_hash()),
            dependency_bytes: imported.dependency_bytes,
            plan: PlanReport::new(&imported.suite),
            notes: imported.notes,
            problems: imported.suite.get_project().map(|(_, plan)| plan.problems.clone()).unwrap_or_default(),
        }
        .into())
    }
}

/// Returns the oracle's Python version as `MAJOR.MINOR`, if it has one. The tests are classified locally, so the
/// oracle's platform must match the local one.
async fn fetch_python_version(context: &Context, endpoint: &Endpoint) -> Result<Option<String>, Failure> {
    let info = Oracle::connect(&context.chain.create_chain()?, endpoint, None, Oracle::CONNECT_RETRY_TIMEOUT)
        .await?
        .fetch_info()
        .await?;
    let local_platform = format!("{}-{}", consts::OS, consts::ARCH);
    if !info.platform.is_empty() && info.platform != local_platform {
        let message = format!(
            "The oracle's platform is {}, and this machine's is {local_platform}. Run this on the oracle's platform.",
            info.platform
        );
        return Err(Failure::refused("PlatformMismatch", message));
    }
    let version = info.toolchains.get(Config::DEFAULT_RUNTIME).and_then(|versions| versions.get("python"));
    let numbers = version.and_then(|version| {
        version.split('.').take(2).map(|part| part.parse::<u16>().ok()).collect::<Option<Vec<_>>>()
    });
    Ok(numbers.map(|numbers| numbers.iter().map(u16::to_string).collect::<Vec<_>>().join(".")))
}

impl Report for ImportReport {
    fn format_text(&self) -> String {
        let directory = self.directory.display();
        let mut sections = Vec::from_iter(self.plan.as_ref().map(PlanReport::format));
        sections.extend(self.dependency_bytes.map(|bytes| format!("Dependencies: {} MB.", bytes.div_ceil(1_000_000))));
        sections.extend(self.notes.iter().map(|note| format!("Note: {note}")));
        sections.extend(self.problems.iter().map(|problem| format!("Problem: {problem}")));
        sections.push(match self.problems.is_empty() {
            true => format!("Wrote {directory}. The agent will read its {TASK_FILE}: edit that, then run `tranchelock suite check {directory}`."),
            false => format!("Wrote {directory}, but do not fund it yet."),
        });
        sections.join("\n\n")
    }

    fn get_exit_status(&self) -> Option<Status> {
        (!self.problems.is_empty()).then_some(Status::Refused)
    }
}
