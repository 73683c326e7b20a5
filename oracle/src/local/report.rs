use serde::Serialize;
use tranchelock_archive::{Submission, Suite};
use tranchelock_grader::{DiagnosticReport, Grade, Isolation, Reason, Verdict};
use tranchelock_types::{Report, Status};

/// A verdict with its private output, for a user who already has both the suite and the submission.
#[derive(Serialize)]
pub struct GradeReport {
    verdict: &'static str,
    reason: Reason,
    /// Whether the public run failed, which consumes no attempt.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    public_failure: bool,
    isolation: Isolation,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spec_hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    submission_hash: Option<String>,
    output: String,
    #[serde(skip)]
    status: Option<Status>,
}

impl From<&Grade> for GradeReport {
    fn from(grade: &Grade) -> Self {
        Self {
            verdict: grade.verdict.as_str(),
            reason: grade.reason,
            public_failure: grade.public_failure.is_some(),
            isolation: grade.isolation,
            warning: grade.isolation.get_warning(),
            spec_hash: None,
            submission_hash: None,
            output: grade.output.clone(),
            status: match grade.verdict {
                Verdict::Pass(_) => None,
                Verdict::Fail => Some(Status::Refused),
                Verdict::Error => Some(Status::Unknown),
            },
        }
    }
}

impl GradeReport {
    pub fn with_hashes(self, suite: &Suite, submission: &Submission) -> Self {
        let encode_hash = |hash: [u8; 32]| Some(hash.iter().map(|byte| format!("{byte:02x}")).collect());
        Self { spec_hash: encode_hash(suite.get_hash()), submission_hash: encode_hash(submission.hash()), ..self }
    }
}

impl Report for GradeReport {
    fn format_text(&self) -> String {
        let verdict = format!("{}: {} (isolation: {})", self.verdict, self.reason, self.isolation);
        [self.output.trim_end(), self.warning.unwrap_or_default(), &verdict].join("\n").trim_start().into()
    }

    fn get_exit_status(&self) -> Option<Status> {
        self.status
    }
}

#[derive(Serialize)]
pub struct DoctorReport(pub DiagnosticReport);

impl Report for DoctorReport {
    fn format_text(&self) -> String {
        let mut lines = vec![format!("Isolation: {}", self.0.isolation)];
        lines.extend(self.0.isolation.get_warning().map(String::from));
        for check in &self.0.findings {
            let status_label = match (check.ok, check.required) {
                (true, _) => "ok  ",
                (false, true) => "FAIL",
                (false, false) => "no  ",
            };
            lines.push(format!("  {status_label} {}  {}", check.name, check.detail).trim_end().into());
        }
        lines.push(if self.0.ok { "This machine can grade." } else { "This machine cannot grade safely." }.into());
        lines.join("\n")
    }

    fn get_exit_status(&self) -> Option<Status> {
        (!self.0.ok).then_some(Status::Refused)
    }
}
