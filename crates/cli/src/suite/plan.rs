//! The report of a `project` suite's test plan, for its sponsor.

use std::collections::BTreeMap;

use serde::Serialize;
use tranchelock_archive::{ExcludedTest, Framework, Suite};
use tranchelock_types::{escape_text, format_count};

const MAX_LISTED_TARGETS: usize = 50;
const MAX_LISTED_EXCLUSIONS: usize = 10;

#[derive(Serialize)]
pub struct PlanReport {
    framework: Framework,
    editable: Vec<String>,
    target_tests: Vec<String>,
    public_test_count: usize,
    private_test_count: usize,
    excluded_tests: Vec<ExcludedTest>,
    interface: Vec<String>,
}

/// Formats `heading`, followed by the first `max_count` of `items`.
pub fn format_list(heading: &str, items: &[impl AsRef<str>], max_count: usize) -> String {
    let lines = items.iter().take(max_count).map(|item| format!("\n  {}", escape_text(item.as_ref())));
    let truncation_note = (items.len() > max_count).then(|| "\n  … (--json lists them all)".into());
    [heading.to_owned()].into_iter().chain(lines).chain(truncation_note).collect()
}

impl PlanReport {
    /// Returns `None` unless `suite` uses the `project` runner.
    pub fn new(suite: &Suite) -> Option<Self> {
        let (brief, plan) = suite.get_project()?;
        Some(Self {
            framework: brief.framework,
            editable: brief.config.editable.clone(),
            target_tests: plan.targets.clone(),
            public_test_count: plan.public.required.len(),
            private_test_count: plan.private.required.len(),
            excluded_tests: plan.excluded.clone(),
            interface: plan.interface.clone(),
        })
    }

    pub fn format(&self) -> String {
        let Self { framework, public_test_count, private_test_count, target_tests, .. } = self;
        let counts = format!("{public_test_count} public and {private_test_count} private tests");
        let mut sections = vec![
            format!("A {framework} project with {counts}. Editable: {}", escape_text(&self.editable.join(" "))),
            format_list(
                &format!("{}, failing on the base:", format_count(target_tests.len(), "target test")),
                target_tests,
                MAX_LISTED_TARGETS,
            ),
        ];
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        self.excluded_tests.iter().for_each(|test| by_cause.entry(test.cause).or_default().push(&test.id));
        for (cause, ids) in by_cause {
            sections.push(format_list(&format!("{} excluded ({cause}):", ids.len()), &ids, MAX_LISTED_EXCLUSIONS));
        }
        if *framework == Framework::Cargo {
            sections.push("Documentation tests are excluded, since they are in files that the agent can edit.".into());
        }
        if !self.interface.is_empty() {
            sections.push(format_list(
                "New names that the brief gives the agent:",
                &self.interface,
                MAX_LISTED_TARGETS,
            ));
        }
        sections.join("\n\n")
    }
}
