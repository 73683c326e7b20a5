use serde_json::json;
use tranchelock_console::{Outcome, add_hint};
use tranchelock_oracle_client::{OracleStatus, SubmissionResult, VaultReview, format_report_summary};
use tranchelock_oracle_protocol::api::Verdict;
use tranchelock_types::{Status, escape_text, format_count, indent_untrusted_text};

use super::tranche::format_vault_details;

pub fn describe_review(mut review: VaultReview) -> Outcome {
    for warning in &mut review.details.warnings {
        if let Some(failure) = review.missing_pins.iter().find(|failure| failure.message == *warning) {
            *warning = add_hint(failure.clone()).message;
        }
    }
    Outcome::new(json!(review), format_review(&review))
}

pub fn describe_submission(result: &SubmissionResult) -> Outcome {
    let status = match result.verdict {
        Verdict::Pass => None,
        Verdict::Fail | Verdict::Aborted => Some(Status::Refused),
        Verdict::Error | Verdict::Pending => Some(Status::Unknown),
    };
    Outcome::new(json!(result), format_submission(result)).with_status(status)
}

fn format_review(review: &VaultReview) -> String {
    let OracleStatus { url, pinned, proven, reports } = &review.oracle_service;
    let mut lines = vec![format_vault_details(&review.details)];
    if let Some(url) = url.as_ref().filter(|_| *proven) {
        let pin = if *pinned { "pinned" } else { "not pinned" };
        lines.push(format!("Signed by the oracle at {} ({pin}):", escape_text(&url.to_string())));
        lines.extend(reports.iter().enumerate().map(|(index, report)| {
            format!("  milestone {index}: {}", report.as_ref().map_or("no report".into(), format_report_summary))
        }));
    }
    lines.join("\n")
}

fn format_submission(result: &SubmissionResult) -> String {
    let SubmissionResult { milestone, amount, unit, attempts_left, .. } = result;
    match (result.verdict, &result.signature) {
        (Verdict::Pass, Some(signature)) => {
            format!("pass: milestone {milestone} paid {amount} {unit}.\n  transaction  {signature}")
        }
        (Verdict::Pass, None) if result.released => {
            format!("pass: milestone {milestone} has already paid {amount} {unit}. Nothing was sent.")
        }
        (Verdict::Pass, None) => format!("pass: the proof releases {amount} {unit} for milestone {milestone}."),
        (Verdict::Fail, _) => {
            let remaining =
                format!("milestone {milestone} has {} left.", format_count(*attempts_left as usize, "attempt"));
            let Some(output) = &result.public_output else { return format!("fail: {remaining}") };
            let summary = format!("fail: the build or a public test failed. No attempt was used; {remaining}");
            [vec![summary], indent_untrusted_text(output)].concat().join("\n")
        }
        (verdict, _) => format!("{verdict}: {} No attempt was used.", result.reason.as_deref().unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use tranchelock_oracle_client::ChangeSummary;
    use tranchelock_types::Digest;

    use super::*;

    #[test]
    fn public_failure_text_includes_summary_and_escaped_output() {
        let submitted = SubmissionResult {
            vault: String::new(),
            milestone: 0,
            submission_hash: Digest::compute_sha256(b""),
            verdict: Verdict::Fail,
            attempts_left: 10,
            reason: None,
            public_output: Some("error: \x1b[2J\npass: milestone 0 paid".into()),
            proof: None,
            amount: "1".into(),
            released: false,
            signature: None,
            changes: ChangeSummary::default(),
            unit: "SOL",
        };
        assert_eq!(
            format_submission(&submitted),
            "fail: the build or a public test failed. No attempt was used; milestone 0 has 10 attempts left.\n  \
             error: \\u{1b}[2J\n  pass: milestone 0 paid"
        );
        assert_eq!(
            format_submission(&SubmissionResult { public_output: None, ..submitted }),
            "fail: milestone 0 has 10 attempts left."
        );
    }
}
