//! Terminal output and prompts. Only binaries depend on this crate.

mod hints;

use std::{
    io::{self, Write},
    process::{self, ExitCode},
};

use clap::{Args, Parser};
use serde_json::{Value, json};
use tranchelock_types::{Failure, Report, Status, escape_lines};

pub use crate::hints::add_hint;

/// A type-erased [`Report`].
pub struct Outcome {
    json: Value,
    text: String,
    status: Option<Status>,
}

impl Outcome {
    /// Creates an outcome from `json` and `text`, for a result that has no dedicated [`Report`] type.
    pub fn new(json: Value, text: impl Into<String>) -> Self {
        Self { json, text: text.into(), status: None }
    }

    /// Sets the exit status of a negative result. `None` means success.
    pub fn with_status(self, status: Option<Status>) -> Self {
        Self { status, ..self }
    }

    /// Joins `lines` as the text output, or uses `empty_text` if there are none.
    pub fn from_lines(json: Value, lines: impl Iterator<Item = String>, empty_text: &str) -> Self {
        let text = lines.collect::<Vec<_>>().join("\n");
        Self::new(json, if text.is_empty() { empty_text } else { &text })
    }
}

impl<R: Report> From<R> for Outcome {
    fn from(report: R) -> Self {
        Self { json: json!(report), text: report.format_text(), status: report.get_exit_status() }
    }
}

/// Results are written to stdout; progress, prompts and errors are written to stderr.
#[derive(Args, Clone, Copy, Debug, Default)]
pub struct Console {
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
    /// Skip the confirmation prompt
    #[arg(long, short, global = true)]
    pub yes: bool,
}

impl Console {
    pub fn print_progress(self, text: &str) {
        print_line(io::stderr(), &escape_lines(text));
    }

    /// Prints `plan` and prompts for confirmation. Any input but `y` or `yes`, including EOF, returns `NotConfirmed`.
    pub fn require_confirmation(self, plan: &str) -> Result<(), Failure> {
        self.print_progress(plan);
        if self.yes || self.prompt_yes_no("Continue?") {
            return Ok(());
        }
        Err(Failure::refused("NotConfirmed", "Not confirmed, so the operation was cancelled. Enter y, or pass --yes."))
    }

    /// Prompts with `question` and returns whether the user confirmed. `--yes` does not skip this prompt.
    pub fn prompt_yes_no(self, question: &str) -> bool {
        eprint!("{} [y/N] ", escape_lines(question));
        let mut response = String::new();
        io::stdin().read_line(&mut response).is_ok() && matches!(response.trim().to_lowercase().as_str(), "y" | "yes")
    }

    /// Prints `result` and returns the process exit code.
    pub fn report_result(self, result: Result<Outcome, Failure>) -> ExitCode {
        ExitCode::from(self.print_result(result).map_or(0, |status| status as u8))
    }

    fn print_result(self, result: Result<Outcome, Failure>) -> Option<Status> {
        match result {
            Ok(outcome) => {
                let line = if self.json { outcome.json.to_string() } else { escape_lines(&outcome.text) };
                print_line(io::stdout(), &line);
                outcome.status
            }
            Err(failure) => {
                let failure = add_hint(failure);
                self.print_progress(&format!("error: {failure}"));
                if self.json {
                    print_line(io::stdout(), &json!({ "error": failure }).to_string());
                }
                Some(failure.status)
            }
        }
    }
}

/// Like [`Parser::parse`], but a usage error honours `--json` too.
pub fn parse_arguments<P: Parser>() -> P {
    P::try_parse().unwrap_or_else(|error| {
        if !error.use_stderr() || !std::env::args_os().any(|argument| argument == "--json") {
            error.exit();
        }
        let failure = Failure::bad_input("Usage", error.to_string().trim_start_matches("error: ").trim_end());
        Console { json: true, yes: false }.print_result(Err(failure));
        process::exit(Status::BadInput as i32)
    })
}

// Write errors are ignored, so that a closed pipe (`| head`) does not cause a panic after the command has succeeded.
fn print_line(mut stream: impl Write, line: &str) {
    let _ = writeln!(stream, "{line}");
}
