//! Commands that require neither the signing key nor an RPC node.

mod report;

use std::path::PathBuf;

use clap::Subcommand;
pub use report::GradeReport;
use serde_json::json;
pub use tranchelock_arguments::GraderArgs;
use tranchelock_console::{Console, Outcome};
use tranchelock_grader::{build_python_runtime, read_submission};
use tranchelock_types::Failure;

#[derive(Subcommand)]
pub enum Command {
    /// Grade a submission and show the tests' output; signs nothing
    Grade {
        /// A packed suite, or a suite's directory
        #[arg(long, value_name = "FILE")]
        suite: PathBuf,
        /// A directory, or a packed submission
        #[arg(long, value_name = "DIR")]
        submission: PathBuf,
        #[command(flatten)]
        sandbox: GraderArgs,
    },
    /// Check whether this machine can isolate and run suites
    Doctor {
        #[command(flatten)]
        sandbox: GraderArgs,
    },
    /// Build a Python runtime, with pytest, from a requirements file
    BuildRuntime {
        /// The requirements file, which pip installs outside any sandbox
        requirements: PathBuf,
        /// A new directory
        #[arg(long, short, value_name = "DIR")]
        output: PathBuf,
        /// The base Python interpreter
        #[arg(long, default_value = "python3")]
        python: PathBuf,
    },
}

impl Command {
    pub async fn run(self, console: Console) -> Result<Outcome, Failure> {
        match self {
            Self::Grade { suite, submission, sandbox } => {
                let grader = sandbox
                    .build_grader()?
                    .with_failure_details()
                    .with_progress(move |line| console.print_progress(line));
                let suite = grader.load_suite(&suite)?;
                let (submission, exclusions) =
                    read_submission(&submission, suite.get_project().map(|(brief, _)| brief))?;
                grader.check_suite_supported(&suite)?;
                exclusions.iter().for_each(|exclusion| console.print_progress(&format!("Excluded: {exclusion}")));
                Ok(GradeReport::from(&grader.grade_submission(&suite, &submission))
                    .with_hashes(&suite, &submission)
                    .into())
            }
            Self::Doctor { sandbox } => Ok(report::DoctorReport(sandbox.build_grader()?.run_diagnostics()).into()),
            Self::BuildRuntime { requirements, output, python } => {
                let runtime = build_python_runtime(&python, &requirements, &output)?;
                let directory = runtime.directories[0].display();
                let text = format!("Built {directory}. Enable it with --runtime NAME={directory}, or in the settings.");
                Ok(Outcome::new(json!(runtime), text))
            }
        }
    }
}
