//! Removes each of the program's checks in turn, rebuilds it, and expects the invariant suite to fail.

use std::{
    io::{BufRead, BufReader},
    ops::Range,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use regex::Regex;
use serde_json::Value;
use walkdir::WalkDir;
use xshell::{Shell, cmd};

use crate::program;

const SOURCE_DIRECTORY: &str = "programs/tranche-lock/src";
const TESTS_DIRECTORY: &str = "tests/invariants/tests/program";

/// Checks that are not `ensure` calls, as pairs of a regex and the replacement for its first capture group.
const MUTATION_PATTERNS: [(&str, &str); 17] = [
    (r"(, has_one = \w+ @ [\w:]+)", ""),
    (r"(, close = \w+)", ""),
    (r": (Signer)<'info>", "UncheckedAccount"),
    (r": (Program<'info, \w+>)", "UncheckedAccount<'info>"),
    (r"seeds = \[\w+, (\w+\.key\(\)\.as_ref\(\), )", ""),
    (r"=> (VaultError::(?:Mint|Unsupported)\w+)", "return Ok(())"),
    (r"\n +((?:ensure_later_slot|proof::verify_proof)\(.*\)\?;)", ""),
    (r"\n +(vault\.(?:check_closable|check_payment|charge_payment|consume_sequence)\(.*\)\?;)", ""),
    (r"\n +((?:self\.check_active|self\.check_payment|self\.clear_requests|bytemuck::write_zeroes)\(.*;)", ""),
    (r"\n +(\w+\.(?:released_count|clawed_back|next_sequence|newest|\w+\.buckets\[0\]) \+?= .*;)", ""),
    (r"(derived == tokens\.account\.key)", "true"),
    (r"(!address_eq\(payee, &Pubkey::default\(\)\))", "true"),
    (r"(key\.is_on_curve\(\) && )", ""),
    (r"( && !SMALL_ORDER_Y_COORDINATES\.contains\(&y\))", ""),
    (r"(checked_add\(amount\))", "wrapping_add(amount).checked_add(0)"),
    (r"(checked_sub\(self\.newest\))", "saturating_sub(self.newest).checked_add(0)"),
    (r"(self\.amount > 0 && )", ""),
];

#[derive(Args)]
pub struct Mutate {
    /// Run only the mutants whose description contains one of these strings
    filters: Vec<String>,
}

struct Mutant {
    file: PathBuf,
    range: Range<usize>,
    replacement: String,
    description: String,
    /// Tests whose source contains this error name run first.
    error_name: String,
}

impl Mutate {
    pub fn run(&self, sh: &Shell) -> Result<()> {
        let (suite, checkout_shell) = (Suite::build(sh)?, Shell::new()?);
        let directory = crate::get_target_directory(sh).join("mutants");
        cmd!(sh, "git checkout-index --all --force --prefix={directory}/").quiet().run()?;
        checkout_shell.change_dir(&directory);
        let binary = directory.join("mutant.so");
        checkout_shell.write_file(&binary, program::compile_program(&checkout_shell)?)?;
        ensure!(
            suite.find_first_failure(&binary, &[])?.is_none(),
            "the invariant suite fails on the unmutated program"
        );

        let mut mutants = generate_mutants(&checkout_shell)?;
        mutants.retain(|mutant| {
            self.filters.is_empty() || self.filters.iter().any(|filter| mutant.description.contains(filter))
        });
        let mut survivor_count = 0;
        for Mutant { file, range, replacement, description, error_name: hint } in &mutants {
            let original = checkout_shell.read_file(file)?;
            checkout_shell
                .write_file(file, [&original[..range.start], replacement, &original[range.end..]].concat())?;
            let build_result = program::compile_program(&checkout_shell);
            checkout_shell.write_file(file, original)?;
            checkout_shell.write_file(
                &binary,
                build_result.with_context(|| format!("failed to compile mutant {description}"))?,
            )?;
            let killing_test = suite.find_killing_test(&binary, hint)?;
            survivor_count += usize::from(killing_test.is_none());
            println!(
                "{description}\n    {}",
                killing_test.map_or("SURVIVED".into(), |test| format!("killed by {test}"))
            );
        }
        println!("{} mutants, {survivor_count} survived", mutants.len());
        Ok(())
    }
}

fn list_source_files(sh: &Shell, directory: &str) -> Vec<PathBuf> {
    let entries = WalkDir::new(sh.current_dir().join(directory)).sort_by_file_name().into_iter().flatten();
    entries.map(walkdir::DirEntry::into_path).filter(|path| path.is_file()).collect()
}

fn generate_mutants(sh: &Shell) -> Result<Vec<Mutant>> {
    let ensure_pattern = Regex::new(r"(?s)[ (]ensure\(\s*(.+?),\s+(?:VaultError::\w+|MALFORMED),?\s*\)")?;
    let hint = Regex::new(r"VaultError::(\w+)")?;
    let mut mutants = Vec::new();
    for file in list_source_files(sh, SOURCE_DIRECTORY).into_iter().filter(|file| !file.ends_with("errors.rs")) {
        let source = sh.read_file(&file)?;
        let mut edits = Vec::new();
        for condition in ensure_pattern.captures_iter(&source).filter_map(|captures| captures.get(1)) {
            let mut start = condition.start();
            for operand in condition.as_str().split("&&") {
                // `|` still evaluates `operand`, which preserves its side effects.
                edits.push((start..start + operand.len(), format!("(({operand}) | true)")));
                start += operand.len() + "&&".len();
            }
        }
        for (pattern, replacement) in MUTATION_PATTERNS {
            let guards = Regex::new(pattern)?;
            let captures = guards.captures_iter(&source).filter_map(|captures| captures.get(1));
            edits.extend(captures.map(|guard| (guard.range(), replacement.to_owned())));
        }
        let name = file.strip_prefix(sh.current_dir().join(SOURCE_DIRECTORY))?.display().to_string();
        for (range, replacement) in edits {
            let (line, guard) = (source[..range.start].matches('\n').count() + 1, source[range.clone()].trim());
            let error = hint.captures(&source[range.start..]).map_or("", |captures| captures.extract::<1>().1[0]);
            let hint = if guard == "Signer" { "AccountNotSigner" } else { error }.to_owned();
            let description = format!("{name}:{line}: without `{guard}`");
            mutants.push(Mutant { file: file.clone(), range, replacement, description, error_name: hint });
        }
    }
    Ok(mutants)
}

struct Suite {
    executable: PathBuf,
    /// The source of each test, starting at its function name.
    tests: Vec<String>,
}

impl Suite {
    fn build(sh: &Shell) -> Result<Self> {
        let messages =
            cmd!(sh, "cargo test --locked --workspace --test program --no-run --message-format json").read()?;
        let mut artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let test = artifacts.find(|artifact| artifact["target"]["name"] == "program").unwrap_or_default();
        let executable =
            test["executable"].as_str().context("cargo reported no executable for test target `program`")?.into();
        let source = list_source_files(sh, TESTS_DIRECTORY)
            .iter()
            .map(|file| sh.read_file(file))
            .collect::<Result<String, _>>()?;
        Ok(Self { executable, tests: source.split("#[test]\nfn ").skip(1).map(String::from).collect() })
    }

    fn find_killing_test(&self, binary: &Path, hint: &str) -> Result<Option<String>> {
        let candidate_tests =
            self.tests.iter().filter(|test| test.contains(hint)).filter_map(|test| test.split('(').next());
        self.find_first_failure(binary, &candidate_tests.collect::<Vec<_>>())?
            .map_or_else(|| self.find_first_failure(binary, &[]), |test| Ok(Some(test)))
    }

    /// Runs the tests in `names` (all if empty) on `binary`, and returns the name of the first that fails.
    fn find_first_failure(&self, binary: &Path, names: &[&str]) -> Result<Option<String>> {
        let mut child =
            Command::new(&self.executable).args(names).env("TRANCHE_LOCK_SO", binary).stdout(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(child.stdout.take().context("the test process has no stdout pipe")?)
            .lines()
            .map_while(Result::ok);
        let failure = lines.find_map(|line| Some(line.strip_prefix("test ")?.strip_suffix(" ... FAILED")?.to_owned()));
        if failure.is_some() {
            child.kill()?;
        }
        ensure!(
            child.wait()?.success() || failure.is_some(),
            "the invariant suite exited unsuccessfully without reporting a failed test"
        );
        Ok(failure)
    }
}
