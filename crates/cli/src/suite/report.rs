use std::{collections::BTreeSet, path::Path};

use serde::Serialize;
use tranchelock_archive::{Suite, Summary};
use tranchelock_grader::{Protection, Reason, SuiteCheckResult};
use tranchelock_types::{Report, Status};

use super::plan::{PlanReport, format_list};

const MAX_LISTED_IDS: usize = 200;

#[derive(Serialize)]
pub struct PackReport {
    spec_hash: String,
    output: String,
    /// The path of the dependency archive, which must stay in the same directory as `output`.
    #[serde(skip_serializing_if = "Option::is_none")]
    dependency_archive: Option<String>,
    #[serde(flatten)]
    summary: Summary,
}

impl PackReport {
    pub fn new(suite: &Suite, output: &Path) -> Self {
        Self {
            spec_hash: hex::encode(suite.get_hash()),
            output: output.display().to_string(),
            dependency_archive: suite
                .clone()
                .with_sibling_dependencies(output)
                .dependency_path()
                .map(|path| path.display().to_string()),
            summary: suite.summary().clone(),
        }
    }
}

impl Report for PackReport {
    fn format_text(&self) -> String {
        let Self { spec_hash, output, dependency_archive, summary } = self;
        let dependencies = dependency_archive.as_ref().map_or(String::new(), |path| format!(", with {path} beside it"));
        format!(
            "Packed {} tests into {output}. Keep it private{dependencies}.\nspec_hash: {spec_hash}",
            summary.test_ids.len()
        )
    }
}

#[derive(Serialize)]
pub struct CheckReport {
    pub spec_hash: String,
    #[serde(flatten)]
    pub check: SuiteCheckResult,
    #[serde(flatten)]
    pub plan: Option<PlanReport>,
}

fn format_protection(protection: &Protection) -> String {
    let Protection { protected, weak, unprotected, unblinded_assertions } = protection;
    let locations = Vec::from_iter(BTreeSet::from_iter(unblinded_assertions.values().flatten().cloned()));
    let counts = format!(
        "\nTarget tests: {} protected, {} weak, {} unprotected.",
        protected.len(),
        weak.len(),
        unprotected.len()
    );
    let lists = [
        (
            "A guess or a forged assertion may pass these. Compare a number or a string that is neither public nor an input:",
            weak,
        ),
        ("Only the native run checks these tests. Compare a result with a constant:", unprotected),
        ("These assertions are not blinded, so work can forge them. Compare each result with a constant:", &locations),
    ];
    let sections = lists
        .into_iter()
        .filter(|(_, ids)| !ids.is_empty())
        .map(|(heading, ids)| format_list(heading, ids, MAX_LISTED_IDS));
    [counts].into_iter().chain(sections).collect::<Vec<_>>().join("\n")
}

impl Report for CheckReport {
    fn format_text(&self) -> String {
        let check = &self.check;
        let list_ids = || format_list(&format!("{} tests:", check.test_ids.len()), &check.test_ids, MAX_LISTED_IDS);
        let mut lines = vec![self.plan.as_ref().map_or_else(list_ids, PlanReport::format)];
        lines.push(format!("\nTrial runs under {}:", check.isolation));
        for trial in &check.trials {
            let passed = trial.reason == Reason::Passed;
            let status_label = if passed == trial.should_pass { "ok   " } else { "WRONG" };
            lines.push(format!("  {status_label} {} {}", trial.name, if passed { "passes" } else { "fails" }));
        }
        lines.extend(check.protection.iter().map(format_protection));
        lines.extend(check.notes.iter().map(|note| format!("\nNote: {note}")));
        lines.extend(check.problems.iter().map(|problem| format!("\nProblem: {problem}")));
        lines.push(if check.ok { "\nThe check passed." } else { "\nDo not fund this suite yet." }.into());
        lines.join("\n")
    }

    fn get_exit_status(&self) -> Option<Status> {
        (!self.check.ok).then_some(Status::Refused)
    }
}
