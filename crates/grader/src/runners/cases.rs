//! `tests/NAME.in` goes to stdin, and stdout must equal `tests/NAME.out`. Only inputs enter the sandbox.

use std::borrow::Cow;

use super::{Abort, FIRST_CASE_ID, Job, Purpose, Results, create_spawn_error, install_submission};
use tranchelock_sandbox::{
    Process, Session, Side,
    wire::{EXCLUSIVE, Kind},
};

use crate::{Draft, Error, File, Reason};

pub fn collect_case_names(draft: &Draft) -> Result<Vec<String>, Error> {
    let mut names = Vec::new();
    for file in draft.archive().iter_files_under("tests/") {
        let (name, paired_extension) = match file.path.rsplit_once('.') {
            Some((name, "in")) => (name, "out"),
            Some((name, "out")) => (name, "in"),
            Some((_, extension)) if ["in", "out"].contains(&extension.to_lowercase().as_str()) => {
                return Err(Error::from_suite_problem(format!("tests/{} must have a lowercase extension", file.path)));
            }
            Some((name, "txt")) if name.ends_with(".in") || name.ends_with(".out") => {
                return Err(Error::from_suite_problem(format!(
                    "tests/{} ends in .txt; rename it to {name}",
                    file.path
                )));
            }
            _ => continue,
        };
        // Windows PowerShell's `>` writes UTF-16 with a byte order mark.
        if !draft.get_config().exact && matches!(file.data, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(Error::from_suite_problem(format!(
                "tests/{} is UTF-16; save it as UTF-8, or set `exact = true` to use its bytes unchanged",
                file.path
            )));
        }
        if draft.archive().get_content(&format!("tests/{name}.{paired_extension}")).is_none() {
            return Err(Error::from_suite_problem(format!(
                "tests/{} has no matching tests/{name}.{paired_extension}",
                file.path
            )));
        }
        names.extend((paired_extension == "out").then(|| name.to_owned()));
    }
    Ok(names)
}

/// Returns a note for each `.out` file that contains invisible bytes, which the submission's output must match.
pub fn describe_invisible_bytes(draft: &Draft) -> impl Iterator<Item = String> {
    let describe_file = |file: File| {
        let normalized = normalize_text(file.data);
        let description = match str::from_utf8(&normalized) {
            Err(_) => "bytes that are not UTF-8",
            Ok(text) if text.contains('\r') => "a carriage return without a line feed",
            Ok(text) if text.ends_with("\n\n") || text.lines().any(|line| line.ends_with([' ', '\t'])) => {
                "trailing whitespace or a blank last line"
            }
            Ok(_) => return None,
        };
        Some(format!("{} has {description}. The submission's output must match it exactly.", file.path))
    };
    draft.iter_test_files().filter(|file| file.path.ends_with(".out")).filter_map(describe_file).take(20)
}

pub fn run_cases(session: &mut Session, job: &Job) -> Result<Results, Abort> {
    let config = job.draft.get_config();
    install_submission(session, job, EXCLUSIVE)?;
    let mut results = Results::default();
    for (name, id) in job.test_ids.iter().zip(FIRST_CASE_ID..) {
        let file = |extension| job.draft.archive().get_content(&format!("tests/{name}.{extension}"));
        let Some((input, expected)) = file("in").zip(file("out")) else { continue };
        session.spawn_process(Side::Submission, id, Process::new(EXCLUSIVE, &config.run));
        session.write_input_and_close(
            Side::Submission,
            id,
            &if config.exact { input.into() } else { normalize_input(input) },
        );
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let status = loop {
            let (_, frame) = session
                .receive_frame()
                .map_err(Abort::from)
                .map_err(|Abort(reason, detail)| Abort(reason, format!("Case {name}. {detail}")))?;
            match frame.kind {
                Kind::Stdout => stdout.extend(frame.body),
                Kind::Stderr => stderr.extend(frame.body),
                Kind::SpawnFailed => return Err(create_spawn_error(&config.run, &frame, Reason::TestsFailed)),
                _ => break frame.parse_number::<i32>().unwrap_or(-1),
            }
        };
        let is_match = stdout == expected || (!config.exact && matches_normalized_output(&stdout, expected));
        let passed = is_match && status == 0;
        results.tests.push((name.clone(), passed));
        if !passed {
            let detail =
                if is_match { String::new() } else { format_first_difference(&stdout, &normalize_text(expected)) };
            session.append_log(format!("FAILED {name}: exit status {status}\n{detail}"));
            session.append_log(stderr);
            if job.purpose == Purpose::Trial {
                break;
            }
        }
    }
    let passed = results.tests.iter().filter(|(_, passed)| *passed).count();
    session.append_log(format!("{passed} of {} cases passed\n", job.test_ids.len()));
    Ok(results)
}

/// Strips the byte order mark and converts CRLF to LF. Returns non-UTF-8 `bytes` unchanged.
fn normalize_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    match str::from_utf8(bytes).map(|text| text.trim_start_matches('\u{feff}')) {
        Ok(text) if text.contains("\r\n") => text.replace("\r\n", "\n").into_bytes().into(),
        Ok(text) => text.as_bytes().into(),
        Err(_) => bytes.into(),
    }
}

/// Applies `normalize_text` and appends a missing final newline, since a shell's `read` drops an unterminated line.
fn normalize_input(bytes: &[u8]) -> Cow<'_, [u8]> {
    let mut input = normalize_text(bytes);
    let is_text = str::from_utf8(&input).is_ok_and(|text| !text.contains('\0'));
    if is_text && input.last().is_some_and(|&last| last != b'\n') {
        input.to_mut().push(b'\n');
    }
    input
}

/// Compares `stdout` with the normalized `expected`, which may lack its final newline.
fn matches_normalized_output(stdout: &[u8], expected: &[u8]) -> bool {
    let expected = normalize_text(expected);
    let unterminated = expected.last().is_some_and(|&last| last != b'\n');
    stdout == &*expected || (unterminated && stdout.strip_suffix(b"\n") == Some(&expected))
}

fn format_first_difference(actual: &[u8], expected: &[u8]) -> String {
    let common_prefix_length = actual.iter().zip(expected).take_while(|(left, right)| left == right).count();
    let start = actual[..common_prefix_length].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let line_number = actual[..start].iter().filter(|&&byte| byte == b'\n').count() + 1;
    let line = |text: &[u8]| {
        let line =
            text[start.max(common_prefix_length.saturating_sub(80))..].split_inclusive(|&byte| byte == b'\n').next();
        line.map_or("end of output".into(), |line| {
            format!("{:?}", String::from_utf8_lossy(&line[..line.len().min(200)]))
        })
    };
    format!("  line {line_number}: expected {}\n  line {line_number}:      got {}\n", line(expected), line(actual))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comparison_normalizes_expected_output_only() {
        for expected in ["a\nb\n", "\u{feff}a\r\nb\r\n", "a\nb"] {
            assert!(matches_normalized_output(b"a\nb\n", expected.as_bytes()), "{expected:?}");
        }
        for actual in ["a\nb", "a\nb\n\n", "a \nb\n", "a\r\nb\r\n", ""] {
            assert!(!matches_normalized_output(actual.as_bytes(), b"a\nb\n"), "{actual:?}");
        }
        assert!(!matches_normalized_output(b"\n", b""));
    }
}
