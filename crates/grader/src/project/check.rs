//! `suite check` for a `project` suite. An oracle runs it too, so it verifies the test plan and does not trust it.

use std::collections::HashSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind::ContiguousNFA};
use tranchelock_archive::{Brief, File, Suite, TestPlan};
use tranchelock_syntax::{collapse_whitespace, contains_phrase, paths::split_id};

use super::{
    Outcome, Work,
    changes::Changes,
    classify::describe_unstable_ids,
    environment::Role,
    layout::Layout,
    pipeline::{PrivateTests, Project, StageResult},
    report::get_group,
    test_changes::find_changed_files,
};
use crate::{Error, Grader, Reason, SuiteCheckResult, check::REFERENCE_RUNS, frameworks::Mode};

impl Grader {
    pub(crate) fn check_project(
        &self,
        suite: &Suite,
        brief: &Brief,
        plan: &TestPlan,
        check: &mut SuiteCheckResult,
    ) -> Result<(), Error> {
        let layout = Layout::new(brief.framework, &brief.config.editable)?;
        check.problems.extend(plan.problems.iter().cloned().chain(find_copied_tests(&layout, suite, brief, plan)));
        let project = Project::open(self, brief, suite.dependency_path())?;

        self.report_progress("Testing the starting code…");
        let base = Changes::new(&brief.base);
        let public = project.run_public_stage(project.take_workspace(Role::Tests), &base).into_result()?;
        // A base that does not build is valid, provided that the reference builds.
        if public.reason != Reason::Passed && !plan.public.required.is_empty() {
            check.add_failure("The public tests do not pass on the starting code", public.reason, &public.output);
        }
        let tree = base.add_private_tests(&layout, suite.draft());
        let mut private = project
            .run_stage(project.take_workspace(Role::Tests), &tree, &plan.private, Mode::Native, "private")
            .into_result()?;
        // If there is no target test, `plan.problems` already reports the cause.
        if plan.problems.is_empty() || !plan.targets.is_empty() {
            check.record_trial("the starting code in public/", false, private.reason, &private.output);
        }

        let rate = |private: &PrivateTests| {
            project.rate_targets(
                private,
                &plan.targets,
                &base,
                brief.base.iter_files().chain([File::new_regular("TASK.md", brief.task.as_bytes())]),
            )
        };
        check.set_protection(project.with_private_tests(suite, plan, &layout, rate)?, suite.draft().get_config());

        if let Some(reference) = suite.draft().extract_reference()? {
            let work = Work::new(brief, &reference)?;
            for run_number in 1..=REFERENCE_RUNS {
                self.report_progress(&format!("Testing the reference, run {run_number} of {REFERENCE_RUNS}…"));
                let stages = project.run_stages(suite, plan, &work);
                private = stages.private.unwrap_or(stages.public).into_result()?;
                let passed = check.record_trial(
                    &format!("the reference, run {run_number}"),
                    true,
                    private.reason,
                    &private.output,
                );
                check.reference_passed = Some(passed);
                if !passed {
                    return Ok(());
                }
            }
        }
        if plan.problems.is_empty() {
            check
                .problems
                .extend(describe_unstable_ids(list_renamed_tests(&project, plan, &public, &private).into_iter()));
        }
        Ok(())
    }
}

/// Returns the targets that ran under ids that differ from `plan`, in groups whose public test ids are stable.
fn list_renamed_tests<'a>(
    project: &Project,
    plan: &'a TestPlan,
    public: &StageResult,
    private: &StageResult,
) -> Vec<&'a str> {
    let adapter = project.environment.adapter;
    let public_ids =
        plan.public.required.iter().chain(&plan.public.ignored).filter(|id| public.report.get_outcome(id).is_none());
    let already_unstable: HashSet<_> = public_ids.map(|id| get_group(adapter, id)).collect();
    let known: HashSet<_> = plan.private.required.iter().chain(&plan.private.ignored).collect();
    let unknown =
        private.report.outcomes.iter().filter(|(id, outcome)| !known.contains(id) && **outcome != Outcome::Skipped);
    let renamed_groups: HashSet<_> =
        unknown.map(|(id, _)| get_group(adapter, id)).filter(|group| !already_unstable.contains(group)).collect();
    let is_renamed =
        |id: &&str| private.report.get_outcome(id).is_none() && renamed_groups.contains(&get_group(adapter, id));
    plan.targets.iter().map(String::as_str).filter(|id| !split_id(id).1.starts_with('*')).filter(is_renamed).collect()
}

/// Returns a problem for each public file that contains a private test file or a target test's definition.
fn find_copied_tests(layout: &Layout, suite: &Suite, brief: &Brief, plan: &TestPlan) -> Vec<String> {
    let (draft, changed_files) = (suite.draft(), find_changed_files(layout, &brief.base, suite.draft()));
    let is_target = |name: &str| plan.targets.iter().any(|id| contains_phrase(split_id(id).1, name));
    let mut needles = Vec::new();
    for file in &changed_files {
        let definitions = file.tests.iter().filter(|test| !test.name.is_empty() && is_target(&test.name));
        needles.extend(definitions.map(|test| (test.text.clone(), &file.path)));
        let has_target = plan.targets.iter().any(|id| split_id(id).0 == file.path)
            || file.tests.iter().any(|test| is_target(&test.name));
        let text =
            String::from_utf8_lossy(draft.archive().get_content(&format!("tests/{}", file.path)).unwrap_or_default());
        needles
            .extend(has_target.then(|| (collapse_whitespace(&text), &file.path)).filter(|(text, _)| !text.is_empty()));
    }
    // The default, a DFA, takes hundreds of bytes for each byte of a needle.
    let Ok(searcher) = AhoCorasick::builder().kind(Some(ContiguousNFA)).build(needles.iter().map(|(text, _)| text))
    else {
        return Vec::new();
    };
    // A test that the task moves or unskips also occurs in the base's version of a changed file, which is exempt.
    let is_replaced = |path: &str, data: &[u8]| {
        draft.archive().get_content(&format!("tests/{path}")).is_some_and(|private| private != data)
            || draft.get_config().removed_tests.iter().any(|removed| removed == path)
    };
    let public_files = brief.base.iter_files().filter(|file| !is_replaced(file.path, file.data));
    let texts = public_files
        .map(|file| (format!("public/{}", file.path), file.data))
        .chain([("TASK.md".into(), brief.task.as_bytes())]);
    let describe = |(path, data): (String, &[u8])| {
        let (_, original) = needles[searcher.find(&collapse_whitespace(str::from_utf8(data).ok()?))?.pattern()];
        Some(format!(
            "{path} has a copy of a private test from tests/{original}, which the agent could read. Remove the copy."
        ))
    };
    texts.filter_map(describe).take(20).collect()
}
