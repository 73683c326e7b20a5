//! Runs a suite's tests on the base and on the reference, and assigns each test to a stage or excludes it.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Instant,
};

use tranchelock_archive::{Brief, Draft, ExcludedTest, ExclusionCause, TestPlan, TestSet};
use tranchelock_syntax::paths::split_id;

use super::{
    Outcome::{self, Failed, Passed, Skipped},
    Report, Selection, Work,
    changes::Changes,
    environment::Role,
    interface,
    layout::Layout,
    pipeline::{Execution, Project},
    report::get_group,
    test_changes::{TestChanges, find_changed_files},
};
use crate::{
    Error, Grader, Limits,
    check::truncate_log,
    frameworks::{Adapter, Mode},
    runners::Abort,
};

/// A private test can hang on the base. Its timeout is this multiple of the public run's duration, plus the margin.
const BASE_TIMEOUT_FACTOR: u64 = 10;
const BASE_TIMEOUT_MARGIN_SECONDS: u64 = 30;

/// The reports of two runs of all tests.
type ReportPair = [Report; 2];

struct ClassificationRuns {
    /// The base's tests, on the base and then on the reference. Without a reference, on the base both times.
    public: ReportPair,
    /// The report of running the private tests on the base tree.
    private_on_base: Report,
    /// The private tests on the reference, or without one on the base.
    private: ReportPair,
    has_reference: bool,
}

struct Classifier<'a> {
    adapter: &'static dyn Adapter,
    draft: &'a Draft,
    layout: &'a Layout,
    runs: &'a ClassificationRuns,
    changes: TestChanges<'a>,
}

impl Grader {
    pub(crate) fn classify_tests(&self, draft: &Draft, brief: &Brief) -> Result<TestPlan, Error> {
        self.check_project_supported(brief)?;
        let project = Project::open(self, brief, draft.dependency_path())?;
        let layout = Layout::new(brief.framework, &brief.config.editable)?;
        let reference = draft.extract_reference()?.map(|reference| Work::new(brief, &reference)).transpose()?;
        let base = Changes::new(&brief.base);
        let solved = reference.as_ref().map_or(&base, |work| &work.graded);
        let (unsolved_private, solved_private) =
            (base.add_private_tests(&layout, draft), solved.add_private_tests(&layout, draft));

        let run_all = |description: &str, tree: &Changes, limits: Limits| {
            self.report_progress(&format!("Running {description}…"));
            match project.execute_tests(
                project.environment.start_workspace(limits, Role::Tests),
                tree,
                &Selection::All,
                Mode::Native,
            ) {
                Execution { abort: Some(abort), .. } if abort.0.is_error() => Err(Error::from(abort)),
                execution => Ok(execution),
            }
        };
        let (limits, start) = (brief.config.limits, Instant::now());
        let on_base = run_all("the base's tests", &base, limits)?;
        let timeout = start.elapsed().as_secs() * BASE_TIMEOUT_FACTOR + BASE_TIMEOUT_MARGIN_SECONDS;
        let base_limits = Limits { wall_seconds: timeout.min(limits.wall_seconds.into()) as u32, ..limits };
        let unsolved = run_all("the private tests on the base", &unsolved_private, base_limits)?;
        let (tree_name, private_limits) =
            if reference.is_some() { ("the reference", limits) } else { ("the base", base_limits) };
        let on_solved = run_all(
            if reference.is_some() { "the base's tests on the reference" } else { "the base's tests again" },
            solved,
            limits,
        )?;
        let run_private = |run_number| {
            run_all(
                &format!("the private tests on {tree_name}, run {run_number} of 2"),
                &solved_private,
                private_limits,
            )
        };
        let (first, second) = (run_private(1)?, run_private(2)?);

        let diagnosis = describe_execution(&first, tree_name);
        if reference.is_some() && !first.report.outcomes.values().any(|outcome| *outcome == Passed) {
            return Err(Error::NoTestIds(format!("No test passes on the reference. {diagnosis}")));
        }
        let runs = ClassificationRuns {
            public: [on_base.report, on_solved.report],
            private_on_base: unsolved.report,
            private: [first.report, second.report],
            has_reference: reference.is_some(),
        };
        let files = find_changed_files(&layout, &brief.base, draft);
        let reports = runs.public.iter().chain(&runs.private).chain([&runs.private_on_base]);
        let units = reports.flat_map(|report| {
            report.outcomes.keys().map(|id| split_id(id).0).chain(report.incomplete_units.iter().map(String::as_str))
        });
        let adapter = project.environment.adapter;
        let changes = TestChanges::new(adapter, &files, &units.collect());
        let classifier = Classifier { adapter, draft, layout: &layout, runs: &runs, changes };
        let mut plan = classifier.build_plan();

        self.report_progress("Running each stage's tests separately…");
        classifier.verify_selection(&mut plan, |plan| &mut plan.public, &runs.public[0], &project, solved)?;
        if reference.is_some() {
            classifier.verify_selection(
                &mut plan,
                |plan| &mut plan.private,
                &runs.private[0],
                &project,
                &solved_private,
            )?;
        }
        if plan.targets.is_empty() {
            let hint = "Add a test that fails on the base, or check why the failing tests are excluded.";
            plan.problems
                .push(format!("The suite has no target test, so unchanged code would pass. {hint}\n{diagnosis}"));
        }
        plan.interface = match &reference {
            Some(work) => interface::list_declared_names(&layout, &brief.base, &work.graded, draft),
            None => interface::list_referenced_names(&layout, &brief.base, draft, &unsolved.log),
        };
        Ok(plan)
    }
}

fn describe_execution(execution: &Execution, tree_name: &str) -> String {
    let abort = execution.abort.as_ref().map(|Abort(reason, detail)| format!("Aborted: {reason}. {detail}\n"));
    format!(
        "{}The output of the private tests on {tree_name}:\n{}",
        abort.unwrap_or_default(),
        truncate_log(&execution.log)
    )
}

/// Returns the ids that are missing from the second of `runs`, although their unit completed in both.
fn list_unstable_ids(runs: &ReportPair) -> impl Iterator<Item = &String> {
    let is_complete =
        |id: &str| runs.iter().all(|run| !run.incomplete_units.contains(split_id(id).0) && !run.outcomes.is_empty());
    runs[0].outcomes.keys().filter(move |id| runs[1].get_outcome(id).is_none() && is_complete(id))
}

impl Classifier<'_> {
    fn build_plan(&self) -> TestPlan {
        let ClassificationRuns { public, private, private_on_base: unsolved, has_reference } = self.runs;
        let unlisted_units = if *has_reference { BTreeSet::new() } else { self.find_unlisted_units() };
        let unstable: HashSet<_> = list_unstable_ids(private).collect();
        let mut plan = TestPlan::default();
        plan.public.required =
            public[0].outcomes.keys().filter(|id| self.is_public(id, &unlisted_units)).cloned().collect();

        for (id, &outcome) in &private[0].outcomes {
            let is_affected = self.changes.is_affected(self.adapter, id);
            let cause = self.find_configured_exclusion(id).or(match (outcome, private[1].get_outcome(id)) {
                _ if unstable.contains(id) => Some(ExclusionCause::UnstableId),
                (_, repeated) if repeated != Some(outcome) => Some(ExclusionCause::Flaky),
                // The test may have been skipped only because an earlier test crashed.
                (Skipped, _) if unlisted_units.contains(split_id(id).0) => continue,
                (Skipped, _) => Some(ExclusionCause::Skipped),
                (Failed, _) if *has_reference => Some(ExclusionCause::FailsWithReference),
                (Failed, _) if public[0].get_outcome(id) == Some(Failed) && !self.changes.is_rewritten(id) => {
                    Some(ExclusionCause::FailsOnBase)
                }
                _ if !*has_reference && unsolved.get_outcome(id) != Some(outcome) => Some(ExclusionCause::Flaky),
                _ => None,
            });
            if let Some(cause) = cause {
                plan.excluded.push(ExcludedTest { id: id.clone(), cause });
                continue;
            }
            // An existing test is not a target if it did not run on the base only because a new test aborted its unit.
            let is_unreached = unsolved.get_outcome(id).is_none()
                && public[0].get_outcome(id) == Some(Passed)
                && !self.changes.is_rewritten(id);
            let is_target = unsolved.get_outcome(id) != Some(Passed) && !is_unreached;
            plan.targets.extend(is_target.then(|| id.clone()));
            let is_public = plan.public.required.binary_search(id).is_ok();
            plan.private.required.extend((is_target || is_affected || !is_public).then(|| id.clone()));
        }
        let patterns = unlisted_units.iter().flat_map(|unit| self.list_patterns(unit));
        let patterns: Vec<_> = patterns.filter(|id| self.find_configured_exclusion(id).is_none()).collect();
        plan.targets.extend(patterns.iter().cloned());
        plan.private.required.extend(patterns);
        // Exclude tests that already fail on the base, so that they are not required once their unit loads.
        let failing = unlisted_units.iter().flat_map(|unit| public[0].list_unit_outcomes(unit));
        let failing = failing.filter(|(id, outcome)| {
            *outcome == Failed && private[0].get_outcome(id).is_none() && !self.changes.is_rewritten(id)
        });
        plan.excluded.extend(failing.map(|(id, _)| ExcludedTest { id: id.into(), cause: ExclusionCause::FailsOnBase }));
        let unloaded = private[0].incomplete_units.iter().filter(|unit| {
            private[0].list_unit_outcomes(unit).next().is_none() && !unlisted_units.contains(unit.as_str())
        });
        let cause = if *has_reference { ExclusionCause::FailsWithReference } else { ExclusionCause::FailsOnBase };
        plan.excluded.extend(unloaded.map(|unit| ExcludedTest { id: format!("{unit}::*"), cause }));

        set_ignored_tests(&mut plan.public, public[0].outcomes.keys());
        let excluded = plan.excluded.iter().map(|test| &test.id);
        let is_unlisted = |id: &&String| unlisted_units.contains(split_id(id).0);
        set_ignored_tests(&mut plan.private, private[0].outcomes.keys().filter(|id| !is_unlisted(id)).chain(excluded));
        plan.problems.extend(self.describe_new_unstable_ids());
        plan
    }

    fn find_configured_exclusion(&self, id: &str) -> Option<ExclusionCause> {
        let (unit, name) = split_id(id);
        let plain_id = format!("{unit}::{}", name.trim_start_matches('*'));
        if self.draft.get_config().exclude.iter().any(|prefix| plain_id.starts_with(prefix.trim())) {
            return Some(ExclusionCause::Configured);
        }
        // A test in an editable file, such as a doctest, is controlled by the agent.
        let is_editable = !self.adapter.get_conventions().compiles_units && self.layout.is_editable(unit);
        is_editable.then_some(ExclusionCause::Editable)
    }

    /// Whether the base's version of the test must pass on every correct solution.
    fn is_public(&self, id: &str, unlisted_units: &BTreeSet<&str>) -> bool {
        let ClassificationRuns { public, private, has_reference, .. } = self.runs;
        if public.iter().any(|run| run.get_outcome(id) != Some(Passed)) || self.find_configured_exclusion(id).is_some()
        {
            return false;
        }
        let (unit, passes_privately) = (split_id(id).0, private.iter().all(|run| run.get_outcome(id) == Some(Passed)));
        if *has_reference {
            return passes_privately && !self.changes.is_rewritten(id);
        }
        // Without a reference, an existing test is known to compile and pass only if the task just adds to its unit.
        let removed = self
            .draft
            .get_config()
            .removed_tests
            .iter()
            .any(|path| self.adapter.find_unit(path, unlisted_units) == unit);
        let is_only_extended = !removed && !self.changes.list_files(unit).any(|file| file.has_removals);
        let is_loaded = !unlisted_units.contains(unit) && !private[0].outcomes.is_empty();
        !self.changes.is_rewritten(id) && if is_loaded { passes_privately } else { is_only_extended }
    }

    /// The changed units whose tests cannot be listed on the base, because they do not compile, load or finish.
    fn find_unlisted_units(&self) -> BTreeSet<&str> {
        let report = &self.runs.private[0];
        let has_tests = |unit: &str| self.changes.list_files(unit).any(|file| !file.tests.is_empty());
        let is_unlisted =
            |unit: &&str| report.incomplete_units.contains(*unit) || (report.outcomes.is_empty() && has_tests(unit));
        self.changes.0.iter().map(|(unit, _)| unit.as_str()).filter(is_unlisted).collect()
    }

    /// Returns a wildcard pattern for `unit`, and a name pattern for each of its new unconditional tests.
    fn list_patterns(&self, unit: &str) -> BTreeSet<String> {
        let tests = self
            .changes
            .list_files(unit)
            .filter(|file| !file.is_conditional)
            .flat_map(|file| &file.tests)
            .filter(|test| test.is_unconditional());
        tests.map(|test| test.name.as_str()).chain([""]).map(|name| format!("{unit}::*{name}")).collect()
    }

    /// Reports unstable ids that the private tests add, since those are intended targets. Existing ones are excluded.
    fn describe_new_unstable_ids(&self) -> Option<String> {
        let mut surplus = BTreeMap::<_, (isize, &str)>::new();
        for id in list_unstable_ids(&self.runs.private)
            .filter(|id| self.changes.is_affected(self.adapter, id) && self.find_configured_exclusion(id).is_none())
        {
            surplus.entry(get_group(self.adapter, id)).or_insert((0, id)).0 += 1;
        }
        for id in list_unstable_ids(&self.runs.public) {
            surplus.entry(get_group(self.adapter, id)).and_modify(|(count, _)| *count -= 1);
        }
        describe_unstable_ids(surplus.into_values().filter(|(count, _)| *count > 0).map(|(_, id)| id))
    }

    /// Detects order-dependent tests. If a selected test fails, its unit's other tests are added to the selection;
    /// tests that still fail are excluded as flaky.
    fn verify_selection(
        &self,
        plan: &mut TestPlan,
        select: fn(&mut TestPlan) -> &mut TestSet,
        full_run: &Report,
        project: &Project,
        tree: &Changes,
    ) -> Result<(), Error> {
        let run = |tests: &TestSet| {
            project.run_stage(project.take_workspace(Role::Tests), tree, tests, Mode::Native, "selected").into_result()
        };
        let mut failed_tests = run(select(plan))?.failed_tests;
        if failed_tests.is_empty() {
            return Ok(());
        }
        let excluded: HashSet<_> = plan.excluded.iter().map(|test| test.id.clone()).collect();
        let is_reliable = |(id, outcome): &(&str, Outcome)| {
            *outcome == Passed
                && !excluded.contains(*id)
                && self.runs.private[0].get_outcome(id) == Some(Passed)
                && !self.changes.is_rewritten(id)
        };
        let units: BTreeSet<_> = failed_tests.iter().map(|id| split_id(id).0).collect();
        let sibling_tests = units
            .iter()
            .flat_map(|unit| full_run.list_unit_outcomes(unit))
            .filter(is_reliable)
            .map(|(id, _)| id.to_owned());
        let tests = select(plan);
        tests.required = sibling_tests.chain(tests.required.drain(..)).collect::<BTreeSet<_>>().into_iter().collect();
        set_ignored_tests(tests, full_run.outcomes.keys());
        failed_tests = run(tests)?.failed_tests;
        tests.required.retain(|id| !failed_tests.contains(id));
        set_ignored_tests(tests, full_run.outcomes.keys());
        plan.targets.retain(|id| !failed_tests.contains(id));
        plan.excluded.extend(failed_tests.into_iter().map(|id| ExcludedTest { id, cause: ExclusionCause::Flaky }));
        Ok(())
    }
}

/// Sets the ignored tests to those of `known_ids` that share a unit with a required test and are not required.
fn set_ignored_tests<'a>(tests: &mut TestSet, known_ids: impl Iterator<Item = &'a String>) {
    let required: HashSet<_> = tests.required.iter().collect();
    let units: HashSet<_> = tests.required.iter().map(|id| split_id(id).0).collect();
    let ignored: BTreeSet<_> =
        known_ids.filter(|id| units.contains(split_id(id).0) && !required.contains(id)).collect();
    tests.ignored = ignored.into_iter().cloned().collect();
}

/// Formats the problem message for `ids`. `None` if `ids` is empty.
pub(super) fn describe_unstable_ids<'a>(ids: impl Iterator<Item = &'a str>) -> Option<String> {
    let lines: String = ids.take(20).map(|id| format!("\n  {id}")).collect();
    let hint = "Give their parameters fixed ids, or list the tests under `exclude` in suite.toml.";
    (!lines.is_empty()).then(|| format!("Test ids change between runs. {hint}{lines}"))
}
