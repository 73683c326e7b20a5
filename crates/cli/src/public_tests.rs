//! `tranchelock test`.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use tranchelock_arguments::GraderArgs;
use tranchelock_console::Outcome;
use tranchelock_grader::PublicRun;
use tranchelock_oracle_client::ChangeSummary;
use tranchelock_types::{Failure, Report, Status, format_count, indent_untrusted_text};
use tranchelock_work::LocalTest;

use crate::Context;

#[derive(Args)]
pub struct Test {
    /// A working copy from `vault brief`, or a directory in one
    #[arg(value_name = "DIR", default_value = ".")]
    directory: PathBuf,
    #[command(flatten)]
    sandbox: GraderArgs,
}

#[derive(Serialize)]
struct TestReport {
    #[serde(flatten)]
    run: PublicRun,
    #[serde(flatten)]
    changes: ChangeSummary,
    warnings: Vec<String>,
}

impl Test {
    pub fn run(self, context: &Context) -> Result<Outcome, Failure> {
        let (test, grader) = (LocalTest::prepare(&self.directory)?, context.create_grader(&self.sandbox)?);
        test.changes.list_notes().iter().for_each(|note| context.console.print_progress(note));
        let (run, warnings) = (test.run(&grader)?, test.compare_toolchains(&grader)?);
        warnings.iter().for_each(|warning| context.console.print_progress(&format!("warning: {warning}")));
        Ok(TestReport { run, changes: test.changes, warnings }.into())
    }
}

impl Report for TestReport {
    fn format_text(&self) -> String {
        let PublicRun { passed, reason, test_count, output, .. } = &self.run;
        if *passed {
            let count = format_count(*test_count, "public test");
            return format!("pass: {count} passed. The private tests run only at the oracle.");
        }
        [vec![format!("fail: {reason}.")], indent_untrusted_text(output)].concat().join("\n")
    }

    fn get_exit_status(&self) -> Option<Status> {
        (!self.run.passed).then_some(Status::Refused)
    }
}
