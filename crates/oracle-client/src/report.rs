//! Summaries and warnings for a signed suite report.

use tranchelock_oracle_protocol::api::{ProtectionCounts, RuntimeToolchains, SuiteReport};
use tranchelock_types::format_count;

use crate::http::sanitize_message;

/// Formats the report as one escaped line.
pub fn format_report_summary(report: &SuiteReport) -> String {
    let SuiteReport { runner, runtime, isolation, .. } = report;
    let (mut tests, attempts) = (format_count(report.tests, "test"), format_count(report.attempts as usize, "attempt"));
    for (count, kind) in [(report.target_tests, "target"), (report.public_tests, "public")] {
        tests.extend(count.map(|count| format!(", {count} {kind}")));
    }
    if let Some(ProtectionCounts { protected, weak, unprotected }) = report.protection {
        tests.push_str(&format!(", with {protected} protected, {weak} weak and {unprotected} unprotected targets"));
    }
    let mut environment = vec![runner.clone()];
    environment.extend(report.framework.clone());
    environment.push(format!("runtime {runtime}"));
    environment.extend(report.toolchains.iter().map(|(name, version)| format!("{name} {version}")));
    environment.extend(report.dependencies_hash.map(|hash| format!("dependencies {hash:.12}")));
    let reference = if report.reference_passed { "a reference passed" } else { "no reference" };
    let limits: Vec<_> = report.limits.iter().map(|(name, value)| format!("{name} {value}")).collect();
    sanitize_message(&format!(
        "{tests} ({}) under {isolation}, {attempts}, {reference}; {}",
        environment.join(", "),
        limits.join(", ")
    ))
}

pub fn list_risks(report: &SuiteReport) -> impl Iterator<Item = &'static str> {
    let no_reference_warning = "The suite has no reference solution, so it is not verified to be passable.";
    let no_isolation_warning =
        "The suite is graded without isolation, so the sponsor's tests can read and exfiltrate the work.";
    [(!report.reference_passed, no_reference_warning), (report.isolation == "LOCAL_DEV", no_isolation_warning)]
        .into_iter()
        .filter_map(|(applies, risk)| applies.then_some(risk))
}

/// Returns an escaped warning for each toolchain in the report that is missing from `available` or has another
/// version.
pub fn find_toolchain_changes(report: &SuiteReport, available: &RuntimeToolchains) -> Vec<String> {
    let runtime = &report.runtime;
    let describe_change = |(name, expected): (&String, &String)| {
        let change = match available.get(runtime).and_then(|toolchains| toolchains.get(name)) {
            Some(actual) if actual == expected => return None,
            Some(actual) => format!("now has {name} {actual} in runtime {runtime}, so the verdict may differ"),
            None => format!("no longer has {name} in runtime {runtime}, so it cannot grade a submission"),
        };
        Some(sanitize_message(&format!("The suite was checked with {name} {expected}. The oracle {change}.")))
    };
    report.toolchains.iter().filter_map(describe_change).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn build_legacy_json() -> Value {
        json!({
            "sponsor": "1".repeat(32), "spec_hash": "0".repeat(64), "runner": "project", "runtime": "default",
            "limits": {"wall_seconds": 60}, "attempts": 10, "tests": 40, "isolation": "bubblewrap",
            "reference_passed": true, "brief_hash": "0".repeat(64),
        })
    }

    fn build_project_report() -> SuiteReport {
        SuiteReport {
            framework: Some("vitest".into()),
            toolchains: [("node".into(), "26.1.0".into())].into(),
            dependencies_hash: Some("ab".repeat(32).parse().unwrap()),
            target_tests: Some(3),
            public_tests: Some(35),
            ..from_value(build_legacy_json()).unwrap()
        }
    }

    #[test]
    fn report_without_project_fields_round_trips_unchanged() {
        let report: SuiteReport = from_value(build_legacy_json()).unwrap();
        assert_eq!(json!(report), build_legacy_json());
        assert!(format_report_summary(&report,).starts_with("40 tests (project, runtime default) under"));
        assert!(find_toolchain_changes(&report, &RuntimeToolchains::new()).is_empty());
    }

    #[test]
    fn summary_shows_project_fields() {
        assert_eq!(
            format_report_summary(&build_project_report(),),
            "40 tests, 3 target, 35 public (project, vitest, runtime default, node 26.1.0, dependencies abababababab) \
             under bubblewrap, 10 attempts, a reference passed; wall_seconds 60"
        );
    }

    #[test]
    fn find_toolchain_changes_reports_missing_and_changed_versions() {
        let find_changes = |available| find_toolchain_changes(&build_project_report(), &from_value(available).unwrap());
        assert!(find_changes(json!({"default": {"node": "26.1.0", "go": "1.27"}})).is_empty());
        assert!(find_changes(json!({"other": {"node": "26.1.0"}}))[0].contains("no longer has node"));
        assert!(find_changes(json!({"default": {"node": "27\u{1b}"}}))[0].contains("now has node 27\\u{1b}"));
    }
}
