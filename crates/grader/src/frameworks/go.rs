//! The adapter for `go test`. A unit is a package's directory.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use serde::Deserialize;
use serde_json::Value;
use tranchelock_archive::{Archive, Config};
use tranchelock_syntax::{
    Language,
    paths::{get_directory, get_file_name},
};

use super::{Adapter, Conventions, Mode, Request, read_lock_file, read_text};
use crate::{
    Error,
    project::{DEPENDENCY_DIRECTORY, DownloadContext, Outcome, Report, STATE_DIRECTORY, Selection, Workspace},
    runners::Abort,
    runtime::Toolchain,
};

/// Stays below Linux's 128 KiB limit on the length of one argument.
const MAX_FILTER_BYTES: usize = 120 << 10;

pub struct Go;

/// A line of `go test -json`, as `go doc test2json` and `go help buildjson` describe it.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: Option<String>,
    output: String,
}

impl Adapter for Go {
    fn get_conventions(&self) -> &'static Conventions {
        &Conventions {
            toolchain: Toolchain::Go,
            language: Language::Go,
            source_extensions: &["go"],
            test_files: &["**/*_test.go", "**/testdata/**", "!vendor/**"],
            config_files: &["**/go.{mod,sum,work,work.sum}", "vendor/**"],
            // The build cache is content-addressed.
            immutable_outputs: &["-d"],
            selects_tests: true,
            compiles_units: true,
        }
    }

    fn detect_project(&self, tree: &Archive) -> bool {
        tree.get_content("go.mod").is_some()
    }

    /// `go test` runs `go vet` first, and a newer Go rejects code that the project's own version accepts.
    fn list_fallback_configs(&self, _: &Archive, config: &Config) -> Vec<Config> {
        vec![Config { options: vec!["-vet=off".into()], ..config.clone() }]
    }

    fn read_dependencies(&self, path: &str, data: &[u8]) -> Option<Value> {
        (path.starts_with("vendor/") || matches!(get_file_name(path), "go.mod" | "go.sum"))
            .then(|| read_lock_file(data))
    }

    fn download_dependencies(&self, download: &DownloadContext) -> Result<(), Error> {
        let has_requirements = download.tree.get_content("go.sum").is_some_and(|sums| !sums.trim_ascii().is_empty());
        if !has_requirements || download.tree.get_content("vendor/modules.txt").is_some() {
            return Ok(());
        }
        let modules = download.output_directory.join("modules");
        let mut command = download.create_command("go")?;
        download.run_command(
            command.args(["mod", "download", "-modcacherw"]).env("GOMODCACHE", &modules).env("GOTOOLCHAIN", "local"),
        )?;
        // These directories are not reproducible, and offline builds do not read them.
        for directory in ["cache/download/sumdb", "cache/vcs"] {
            let _ = fs::remove_dir_all(modules.join(directory));
        }
        Ok(())
    }

    fn prepare_base(&self, workspace: &mut Workspace, request: &Request) -> Result<(), Abort> {
        workspace.run_command(&["go", "telemetry", "off"])?;
        workspace.run_command(&["go", "build", "-o", "/dev/null", "./..."])?;
        let options = request.config.options.iter().map(String::as_str);
        // `-exec true` compiles, vets and links each test without running it.
        workspace.run_command(
            &["go", "test", "-exec", "true"].into_iter().chain(options).chain(["./..."]).collect::<Vec<_>>(),
        )?;
        Ok(())
    }

    fn build_environment(&self, thread_count: usize) -> BTreeMap<&'static str, String> {
        BTreeMap::from([
            ("GOCACHE", format!("{STATE_DIRECTORY}/go-build")),
            ("GOMODCACHE", format!("{DEPENDENCY_DIRECTORY}/modules")),
            ("GOFLAGS", "-buildvcs=false".into()),
            ("GOPROXY", "off".into()),
            ("GOTOOLCHAIN", "local".into()),
            ("GOMAXPROCS", thread_count.to_string()),
        ])
    }

    fn run_tests(&self, workspace: &mut Workspace, request: &Request) -> Result<Report, Abort> {
        let mut command: Vec<String> = ["go", "test", "-json", "-count=1"].map(String::from).into();
        command.extend(request.config.options.iter().cloned());
        // The blinded format strings no longer match their arguments.
        command.extend((request.mode == Mode::Blinded).then(|| "-vet=off".into()));
        match request.selection {
            Selection::All if request.config.test_paths.is_empty() => command.push("./...".into()),
            Selection::All => command.extend(request.config.test_paths.iter().cloned()),
            Selection::Units(units) => {
                build_untested_packages(workspace, request, units.keys())?;
                if units.is_empty() {
                    return Ok(Report::default());
                }
                let names =
                    request.selection.list_names().map(|names| format!("-run=^({})$", Vec::from_iter(names).join("|")));
                command.extend(names.filter(|filter| filter.len() <= MAX_FILTER_BYTES));
                command.extend(units.keys().map(|unit| format!("./{unit}")));
            }
        }
        let output = workspace.capture_output(&command)?;
        let manifest = read_text(request.base.get_content("go.mod").unwrap_or_default());
        let module = manifest.lines().find_map(|line| line.trim().strip_prefix("module")?.split_whitespace().next());
        let (report, log) = parse_events(&output.text, module.unwrap_or_default().trim_matches('"'));
        workspace.append_log(&log);
        Ok(report)
    }

    fn strip_parameters<'a>(&self, name: &'a str) -> &'a str {
        name.split('/').next().unwrap_or(name)
    }

    fn find_unit(&self, path: &str, _: &BTreeSet<&str>) -> String {
        get_directory(path).into()
    }
}

/// `go test` compiles only what the selected tests import, and a build error elsewhere must still be reported.
fn build_untested_packages<'a>(
    workspace: &mut Workspace,
    request: &Request,
    tested_units: impl Iterator<Item = &'a String>,
) -> Result<(), Abort> {
    let sources = request.changed_paths.iter().filter(|path| path.ends_with(".go") && !path.ends_with("_test.go"));
    let mut packages: BTreeSet<_> = sources.map(|path| get_directory(path)).collect();
    tested_units.for_each(|unit| _ = packages.remove(unit.as_str()));
    // A `/...` pattern is not an error if its package was deleted or targets another platform.
    let patterns =
        packages.into_iter().filter(|package| !package.contains("testdata")).map(|package| format!("./{package}/..."));
    let command: Vec<_> = ["go", "build", "-o", "/dev/null"].map(String::from).into_iter().chain(patterns).collect();
    if command.len() > 4 { workspace.run_build_command(&command) } else { Ok(()) }
}

/// Parses `go test -json` output into a report, and a log that omits the output of passed tests.
fn parse_events(text: &str, module: &str) -> (Report, String) {
    let (mut report, mut log, mut running) = (Report::default(), String::new(), BTreeMap::new());
    let mut finished_units = BTreeSet::new();
    for line in text.lines() {
        let event =
            serde_json::from_str(line).unwrap_or_else(|_| Event { output: format!("{line}\n"), ..Event::default() });
        let unit = event.package.strip_prefix(module).unwrap_or(&event.package).strip_prefix('/').unwrap_or(".");
        let Some(name) = event.test else {
            log.push_str(&event.output);
            // The test binary prints `FAIL` as its last line, unless it crashes.
            finished_units.extend((event.output == "FAIL\n").then(|| unit.to_owned()));
            if event.action == "fail" && !finished_units.contains(unit) {
                report.incomplete_units.insert(unit.into());
            }
            continue;
        };
        let key = (unit.to_owned(), name);
        let outcome = match event.action.as_str() {
            "pass" => Outcome::Passed,
            "skip" => Outcome::Skipped,
            "fail" => Outcome::Failed,
            _ => {
                running.entry(key).or_insert_with(String::new).push_str(&event.output);
                continue;
            }
        };
        log.extend(running.remove(&key).filter(|_| outcome == Outcome::Failed));
        report.record_outcome(&key.0, &key.1, outcome);
    }
    // These tests were still running when their package crashed or timed out.
    for ((unit, name), output) in
        running.into_iter().filter(|((unit, _), _)| report.incomplete_units.contains(unit)).collect::<Vec<_>>()
    {
        log.push_str(&output);
        report.record_outcome(&unit, &name, Outcome::Failed);
    }
    (report, log)
}
