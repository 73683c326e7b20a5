//! The adapter for `cargo test`. A unit is the root source file of a target.
//!
//! Documentation tests are not run, because they are in files that the agent can edit.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    fs,
    sync::LazyLock,
};

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use tranchelock_archive::{Archive, Config};
use tranchelock_syntax::{
    Language,
    paths::{get_directory, get_file_name},
};

use super::{Adapter, Conventions, Mode, Request, read_text, read_toml, select_fields};
use crate::{
    Error, Reason,
    project::{
        DEPENDENCY_DIRECTORY, DownloadContext, Outcome, Report, STATE_DIRECTORY, Selection, Workspace, to_relative_path,
    },
    runners::Abort,
    runtime::Toolchain,
};

/// The maximum number of test name filters. More could exceed the kernel's argument size limit.
const MAX_FILTER_COUNT: usize = 5000;
/// Unlike `RUSTFLAGS`, a wrapper does not make Cargo rebuild the dependencies.
const LINT_CAPPING_WRAPPER: &str =
    "#!/bin/sh\ncase \"$*\" in *--cap-lints*) exec \"$@\";; esac\nexec \"$@\" --cap-lints=allow\n";
/// libtest writes a test's name and result separately, so uncaptured output can appear between them.
static RESULT_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"test (\S+)(?: - should panic)? \.\.\. (ok$|FAILED$|ignored$|ignored,|)")
        .expect("the regex literal is valid")
});
static SUMMARY_LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"test result: \w+\. (\d+) passed; ").expect("the regex literal is valid"));

pub struct Cargo;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
    src_path: String,
    #[serde(default)]
    test: bool,
}

/// One line of Cargo's `--message-format json` output.
#[derive(Deserialize)]
struct Message {
    reason: String,
    target: Option<Target>,
    executable: Option<String>,
    success: Option<bool>,
}

impl Target {
    fn get_unit(&self) -> &str {
        to_relative_path(&self.src_path)
    }

    fn to_flag(&self) -> String {
        match self.kind.first().map(String::as_str) {
            Some(kind @ ("bin" | "test" | "example" | "bench")) => format!("--{kind}={}", self.name),
            _ => "--lib".into(),
        }
    }
}

impl Adapter for Cargo {
    fn get_conventions(&self) -> &'static Conventions {
        &Conventions {
            toolchain: Toolchain::Rust,
            language: Language::Rust,
            source_extensions: &["rs"],
            test_files: &["**/tests/**", "**/{testdata,test_data,test-data,snapshots}/**", "!vendor/**"],
            config_files: &[
                "**/Cargo.{toml,lock}",
                "**/build.rs",
                "!**/src/**/build.rs",
                "**/.cargo/**",
                "**/rust-toolchain*",
                "{target,vendor}/**",
            ],
            immutable_outputs: &[".rlib"],
            selects_tests: true,
            compiles_units: true,
        }
    }

    fn detect_project(&self, tree: &Archive) -> bool {
        tree.get_content("Cargo.toml").is_some()
    }

    /// The tests may require a feature, or the crate may deny warnings that only a newer compiler emits.
    fn list_fallback_configs(&self, _: &Archive, config: &Config) -> Vec<Config> {
        vec![
            Config { options: vec!["--all-features".into()], ..config.clone() },
            Config { env: [("RUSTFLAGS".into(), "--cap-lints=warn".into())].into(), ..config.clone() },
        ]
    }

    fn read_dependencies(&self, path: &str, data: &[u8]) -> Option<Value> {
        const TABLES: [&str; 6] = [
            "/dependencies",
            "/dev-dependencies",
            "/build-dependencies",
            "/target",
            "/workspace/dependencies",
            "/patch",
        ];
        match get_file_name(path) {
            "Cargo.toml" => Some(select_fields(&read_toml(data), &TABLES)),
            // Workspace members have no `source` field.
            "Cargo.lock" => {
                let packages = read_toml(data)["package"].as_array().cloned().unwrap_or_default();
                let external = packages.iter().filter(|package| package.get("source").is_some());
                Some(external.map(|package| select_fields(package, &["/name", "/version", "/source"])).collect())
            }
            _ => None,
        }
    }

    fn download_dependencies(&self, download: &DownloadContext) -> Result<(), Error> {
        let vendor = download.output_directory.join("vendor");
        let has_own_sources = ["config.toml", "config"].iter().any(|name| {
            read_text(download.tree.get_content(&format!(".cargo/{name}")).unwrap_or_default())
                .contains("vendored-sources")
        });
        if has_own_sources {
            return Ok(());
        }
        let sources = download
            .run_command(download.create_command("cargo")?.args(["vendor", "--versioned-dirs"]).arg(&vendor))?;
        if sources.trim().is_empty() {
            let _ = fs::remove_dir(vendor);
            return Ok(());
        }
        let sources = sources.replace(&vendor.display().to_string(), &format!("{DEPENDENCY_DIRECTORY}/vendor"));
        download.write_file("cargo-home/config.toml", sources.as_bytes())?;
        // Libraries often omit Cargo.lock. Archive the generated one, so that builds use the vendored versions.
        let lock = download.project_directory.join("Cargo.lock");
        download.write_file("Cargo.lock", &fs::read(&lock).map_err(Error::wrap_io(&lock))?)
    }

    fn prepare_base(&self, workspace: &mut Workspace, request: &Request) -> Result<(), Abort> {
        if let Some(lock) = workspace.read_file(&format!("{DEPENDENCY_DIRECTORY}/Cargo.lock"))? {
            workspace.write_file("Cargo.lock", &lock);
            workspace.copy_directory(
                &format!("{DEPENDENCY_DIRECTORY}/cargo-home"),
                &format!("{STATE_DIRECTORY}/cargo"),
                &[],
            );
        }
        let arguments = ["build", "--profile=test", "--workspace", "--tests", "--keep-going"];
        workspace.run_command(&create_command(&arguments, request.config))?;
        Ok(())
    }

    fn build_environment(&self, thread_count: usize) -> BTreeMap<&'static str, String> {
        BTreeMap::from([
            ("CARGO_HOME", format!("{STATE_DIRECTORY}/cargo")),
            ("CARGO_BUILD_JOBS", thread_count.to_string()),
            // Debug information does not affect test results, and slows compilation and linking.
            ("CARGO_PROFILE_DEV_DEBUG", "false".into()),
            ("CARGO_PROFILE_TEST_DEBUG", "false".into()),
            // Cargo disables incremental compilation by default if `CI` is set.
            ("CARGO_INCREMENTAL", "1".into()),
            ("CARGO_TERM_COLOR", "never".into()),
            ("CARGO_TERM_QUIET", "false".into()),
            // With one thread, a test's own output can split its result line.
            ("RUST_TEST_THREADS", thread_count.max(2).to_string()),
        ])
    }

    fn run_tests(&self, workspace: &mut Workspace, request: &Request) -> Result<Report, Abort> {
        let output = workspace.capture_output(&["cargo", "metadata", "--no-deps", "--format-version=1"])?;
        let Some(Metadata { packages }) = output.text.lines().find_map(|line| serde_json::from_str(line).ok()) else {
            workspace.append_log(&output.text);
            return Err(Abort(Reason::BuildFailed, String::new()));
        };
        let targets = packages.iter().flat_map(|package| package.targets.iter().map(move |target| (package, target)));
        let targets: Vec<_> =
            targets.filter(|(_, target)| target.test && request.selection.contains_unit(target.get_unit())).collect();
        let mut report = Report::default();
        if targets.is_empty() {
            workspace
                .run_build_command(&create_command(&["build", "--profile=test", "--workspace"], request.config))?;
            return Ok(report);
        }
        let flags: BTreeSet<_> = targets.iter().map(|(_, target)| target.to_flag()).collect();
        let mut flags: Vec<_> = ["--workspace".into()].into_iter().chain(flags).collect();
        if run_targets(workspace, request, flags.clone(), &mut report)? {
            return Ok(report);
        }
        // Blinded tests may trigger a denied lint. Lints are capped only on retry, because capping them invalidates the
        // incremental cache.
        if request.mode == Mode::Blinded {
            let wrapper = format!("{STATE_DIRECTORY}/cap-lints");
            workspace.write_file(&wrapper, LINT_CAPPING_WRAPPER.as_bytes());
            workspace.run_build_command(&["chmod", "+x", &wrapper])?;
            flags.push(format!("--config=build.rustc-wrapper={wrapper:?}"));
            if run_targets(workspace, request, flags, &mut report)? {
                return Ok(report);
            }
        }
        // A compile error in one target aborts all of them, and in a workspace `--lib` includes unselected targets.
        let is_complete = matches!(request.selection, Selection::Units(_)) && packages.len() == 1;
        if is_complete {
            return Err(Abort(Reason::BuildFailed, String::new()));
        }
        for (package, target) in targets {
            if !run_targets(workspace, request, [format!("--package={}", package.name), target.to_flag()], &mut report)?
            {
                if matches!(request.selection, Selection::Units(_)) {
                    return Err(Abort(Reason::BuildFailed, String::new()));
                }
                report.incomplete_units.insert(target.get_unit().into());
            }
        }
        Ok(report)
    }

    fn strip_parameters<'a>(&self, name: &'a str) -> &'a str {
        name
    }

    fn find_unit(&self, path: &str, units: &BTreeSet<&str>) -> String {
        let is_crate_root = |unit: &str| matches!(get_file_name(unit), "lib.rs" | "main.rs");
        let roots =
            units.iter().filter(|unit| is_crate_root(unit) && path.starts_with(&format!("{}/", get_directory(unit))));
        let nearest = roots.max_by_key(|unit| (get_directory(unit).len(), unit.ends_with("lib.rs")));
        units.get(path).or(nearest).unwrap_or(&path).to_string()
    }
}

fn create_command(arguments: &[&str], config: &Config) -> Vec<String> {
    ["cargo"].iter().chain(arguments).map(|&word| word.into()).chain(config.options.iter().cloned()).collect()
}

/// Returns whether the targets compiled.
fn run_targets(
    workspace: &mut Workspace,
    request: &Request,
    flags: impl IntoIterator<Item = String>,
    report: &mut Report,
) -> Result<bool, Abort> {
    let mut command =
        create_command(&["test", "--no-fail-fast", "--message-format=json-render-diagnostics"], request.config);
    command.extend(flags);
    if let Some(names) = request.selection.list_names().filter(|names| names.len() <= MAX_FILTER_COUNT) {
        command.extend(["--", "--exact"].into_iter().chain(names).map(String::from));
    }
    let output = workspace.capture_output(&command)?;
    let (has_compiled, log) = parse_output(&output.text, report);
    workspace.append_log(&log);
    Ok(has_compiled)
}

/// Records the outcomes in `report`. Returns whether the targets compiled, and a log that omits passed tests.
fn parse_output(text: &str, report: &mut Report) -> (bool, String) {
    let (mut units, mut unit, mut has_compiled, mut log) = (HashMap::new(), None, false, String::new());
    // Reset for each unit.
    let (mut passed_count, mut pending_names) = (0, Vec::new());
    for line in text.lines() {
        if !has_compiled && let Ok(message) = serde_json::from_str::<Message>(line) {
            has_compiled = message.reason == "build-finished" && message.success == Some(true);
            if let Some((executable, target)) = message.executable.zip(message.target) {
                units.insert(to_relative_path(&executable).to_owned(), target.get_unit().to_owned());
            }
            continue;
        }
        let executable =
            line.trim_start().strip_prefix("Running ").and_then(|rest| rest.strip_suffix(')')?.rsplit_once('('));
        let result = RESULT_LINE.captures(line).map(|captures| captures.extract::<2>().1);
        if let Some(next) = executable.and_then(|(_, path)| units.get(to_relative_path(path))) {
            // The unit counts as incomplete until its summary line is parsed.
            report.incomplete_units.insert(next.clone());
            (unit, passed_count, pending_names) = (Some(next.clone()), 0, Vec::new());
        } else if let Some(unit) = &unit {
            match result {
                Some([name, "ok"]) => {
                    report.record_outcome(unit, name, Outcome::Passed);
                    passed_count += 1;
                    continue;
                }
                Some([name, "FAILED"]) => report.record_outcome(unit, name, Outcome::Failed),
                Some([name, ""]) => pending_names.push(name),
                Some([name, _]) => report.record_outcome(unit, name, Outcome::Skipped),
                None if let Some(summary) = SUMMARY_LINE.captures(line) => {
                    report.incomplete_units.remove(unit);
                    let have_passed = summary[1].parse() == Ok(passed_count + pending_names.len());
                    let outcome = if have_passed { Outcome::Passed } else { Outcome::Failed };
                    pending_names.drain(..).for_each(|name| report.record_outcome(unit, name, outcome));
                }
                None => {}
            }
        }
        log.extend([line, "\n"]);
    }
    (has_compiled, log)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_output_infers_split_result_from_summary() {
        let parse = |summary: &str| {
            let text = format!(
                r#"{{"reason": "compiler-artifact", "executable": "t", "target": {{"name": "t", "kind": [], "src_path": "t.rs"}}}}
                {{"reason": "build-finished", "success": true}}
                Running t.rs (t)\na test prints test a ... ok\ntest b ... okay, printed\nok\ntest result: {summary}"#
            );
            let mut report = Report::default();
            parse_output(&text.replace("\\n", "\n"), &mut report);
            report.outcomes.into_values().collect::<Vec<_>>()
        };
        assert_eq!(parse("ok. 2 passed; 0 failed"), [Outcome::Passed, Outcome::Passed]);
        assert_eq!(parse("FAILED. 1 passed; 1 failed"), [Outcome::Passed, Outcome::Failed]);
    }
}
