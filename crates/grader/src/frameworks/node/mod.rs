//! Adapter for vitest, jest and `node --test`. A unit is a test file, and all of its tests run together.

mod packages;
mod script;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use tranchelock_archive::{Archive, Config};
use tranchelock_syntax::{
    Language,
    paths::{SCRIPT_NAME, get_file_name},
};

use super::{Adapter, Conventions, Request, read_lock_file, read_text, select_fields};
use crate::{
    Error, Reason,
    project::{
        DownloadContext, Outcome, PROJECT_DIRECTORY, REPORT_PATH, Report, STATE_DIRECTORY, Selection, Workspace,
        to_relative_path,
    },
    runners::Abort,
    runtime::Toolchain,
};

const REPORTER: &[u8] = include_bytes!("../../../adapters/node-reporter.mjs");
/// A filter that loads every test file and runs no test.
const MATCH_NONE_FILTER: &str = "--testNamePattern=^no test has this name$";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Node {
    Vitest,
    Jest,
    Builtin,
}

/// The JSON report of jest, which vitest writes too.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<FileResult>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FileResult {
    name: String,
    status: String,
    assertion_results: Vec<TestResult>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TestResult {
    #[serde(default)]
    ancestor_titles: Vec<Value>,
    /// Old versions of jest accept a title of any type.
    title: Value,
    status: String,
}

fn read_manifest(data: Option<&[u8]>) -> Value {
    serde_json::from_str(&read_text(data.unwrap_or_default())).unwrap_or_default()
}

impl Node {
    fn create_command(self, workspace: &Workspace, request: &Request) -> Vec<String> {
        let mut command = match self {
            Self::Vitest => "vitest run --reporter=default --reporter=json --outputFile.json={report} --coverage.enabled=false --bail=0",
            Self::Jest => "jest --ci --json --outputFile={report} --coverage=false --no-bail --no-watchman --cacheDirectory={state}/jest",
            Self::Builtin => {
                "node --test --test-concurrency={threads} --test-reporter=spec --test-reporter-destination=stdout \
                 --test-reporter={state}/reporter.mjs --test-reporter-destination={report}"
            }
        }
        .replace("{report}", REPORT_PATH)
        .replace("{state}", STATE_DIRECTORY)
        .replace("{threads}", &workspace.thread_count.to_string())
        .split(' ')
        .map(String::from)
        .collect::<Vec<_>>();
        let options = &request.config.options;
        let is_serial = options.iter().any(|option| ["--runInBand", "-i"].contains(&option.as_str()));
        command.extend((self == Self::Jest && !is_serial).then(|| format!("--maxWorkers={}", workspace.thread_count)));
        command.extend(options.iter().cloned());
        match request.selection {
            Selection::All => command.extend(request.config.test_paths.iter().cloned()),
            Selection::Units(units) => {
                command.extend((self == Self::Jest).then(|| "--runTestsByPath".into()));
                // vitest matches the argument as a path substring, and Node interprets it as a glob.
                let escape = |unit: &String| if self == Self::Builtin { globset::escape(unit) } else { unit.clone() };
                command.extend(units.keys().map(|unit| format!("{PROJECT_DIRECTORY}/{}", escape(unit))));
            }
        }
        command
    }
}

impl Adapter for Node {
    fn get_conventions(&self) -> &'static Conventions {
        &Conventions {
            toolchain: Toolchain::Node,
            language: Language::JavaScript,
            source_extensions: &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "vue", "svelte"],
            test_files: &[
                "**/{test,tests,__tests__,__test__,__mocks__,__snapshots__,__fixtures__}/**",
                "spec/**",
                "**/*.{test,spec,test-d}.*",
                "**/{test,test-*,*-test,*_test,setupTests}.{js,mjs,cjs,jsx,ts,mts,cts,tsx}",
                "**/{jest,vitest}.setup.*",
                "**/*.snap",
            ],
            config_files: &[
                "**/{package,package-lock,npm-shrinkwrap,tsconfig*,jsconfig}.json",
                "**/{pnpm-lock,pnpm-workspace}.yaml",
                "**/{yarn.lock,.npmrc,.swcrc,.babelrc*}",
                "**/{jest,vitest,vite,babel}.{config,workspace}.*",
                "*.config.*",
                "**/node_modules/**",
                "patches/*.patch",
            ],
            immutable_outputs: &[],
            selects_tests: false,
            compiles_units: false,
        }
    }

    fn detect_project(&self, tree: &Archive) -> bool {
        tree.get_content("package.json").is_some()
            && script::detect_runner(&read_manifest(tree.get_content("package.json"))) == Some(*self)
    }

    fn apply_project_settings(&self, tree: &Archive, _: Option<&str>, config: &mut Config) {
        script::apply_script_options(*self, &read_manifest(tree.get_content("package.json")), config);
    }

    /// The tests may import build output instead of the source files.
    fn list_fallback_configs(&self, tree: &Archive, config: &Config) -> Vec<Config> {
        let manifest = read_manifest(tree.get_content("package.json"));
        let names = ["build", "compile"].into_iter().filter(|name| manifest["scripts"].get(name).is_some());
        names.map(|name| Config { build: ["npm", "run", name].map(String::from).into(), ..config.clone() }).collect()
    }

    fn read_dependencies(&self, path: &str, data: &[u8]) -> Option<Value> {
        const FIELDS: [&str; 6] =
            ["/dependencies", "/devDependencies", "/optionalDependencies", "/peerDependencies", "/overrides", "/pnpm"];
        match get_file_name(path) {
            "package.json" => Some(select_fields(&read_manifest(Some(data)), &FIELDS)),
            // npm rewrites the rest of this file, and converts older formats, on every install.
            "package-lock.json" | "npm-shrinkwrap.json" => {
                Some(packages::read_locked_versions(&read_manifest(Some(data))))
            }
            "pnpm-lock.yaml" | "yarn.lock" => Some(read_lock_file(data)),
            _ => None,
        }
    }

    fn download_dependencies(&self, download: &DownloadContext) -> Result<(), Error> {
        packages::download_packages(download, &read_manifest(download.tree.get_content("package.json")))
    }

    fn install_dependencies(&self, workspace: &mut Workspace) -> Result<(), Abort> {
        packages::run_install_scripts(workspace)
    }

    fn list_scripts(&self) -> Vec<&'static [u8]> {
        vec![REPORTER]
    }

    fn prepare_base(&self, workspace: &mut Workspace, request: &Request) -> Result<(), Abort> {
        packages::copy_workspace_packages(workspace)?;
        workspace.write_file(&format!("{STATE_DIRECTORY}/reporter.mjs"), REPORTER);
        // `npm install` runs these lifecycle scripts, and projects use them to generate files.
        let manifest = read_manifest(request.base.get_content("package.json"));
        for name in ["postinstall", "prepare"].into_iter().filter(|name| manifest["scripts"].get(name).is_some()) {
            workspace.run_command(&["npm", "run", name])?;
        }
        if *self != Self::Builtin {
            workspace
                .run_command(&[self.create_command(workspace, request), vec![MATCH_NONE_FILTER.into()]].concat())?;
        }
        Ok(())
    }

    fn list_program_directories(&self) -> Vec<String> {
        vec![format!("{PROJECT_DIRECTORY}/node_modules/.bin")]
    }

    fn get_project_mount(&self) -> Option<&'static str> {
        Some("node_modules")
    }

    fn build_environment(&self, thread_count: usize) -> BTreeMap<&'static str, String> {
        let mut variables = BTreeMap::from([
            ("NODE_COMPILE_CACHE", format!("{STATE_DIRECTORY}/node-compile-cache")),
            ("npm_config_offline", "true".into()),
            ("npm_config_update_notifier", "false".into()),
        ]);
        // The names differ between versions of vitest.
        variables.extend(
            ["VITEST_MAX_WORKERS", "VITEST_MAX_FORKS", "VITEST_MAX_THREADS"]
                .map(|name| (name, thread_count.to_string())),
        );
        variables.extend(["VITEST_MIN_FORKS", "VITEST_MIN_THREADS"].map(|name| (name, "1".into())));
        variables
    }

    fn run_tests(&self, workspace: &mut Workspace, request: &Request) -> Result<Report, Abort> {
        if matches!(request.selection, Selection::Units(units) if units.is_empty()) {
            return Ok(Report::default());
        }
        workspace.run_command(&self.create_command(workspace, request))?;
        let data = workspace.read_file(REPORT_PATH)?.unwrap_or_default();
        if *self == Self::Builtin {
            return Ok(Report::parse_lines(&data, true));
        }
        parse_jest_report(&data)
            .map_err(|error| Abort(Reason::TestsMissing, format!("The JSON report is missing or invalid: {error}.")))
    }

    /// Any part of a title can be computed, so all titles share one group. `SCRIPT_NAME` is excluded: a file that exits
    /// before its tests run is reported as a passed script, which must not substitute for them.
    fn strip_parameters<'a>(&self, name: &'a str) -> &'a str {
        if name == SCRIPT_NAME { name } else { "" }
    }
}

fn parse_jest_report(data: &[u8]) -> serde_json::Result<Report> {
    let mut report = Report::default();
    let json = Report::replace_lone_surrogates(data);
    for file in serde_json::from_str::<JestReport>(&json)?.test_results {
        let unit = to_relative_path(&file.name);
        // The file failed to load, or a hook failed.
        if file.status == "failed" && file.assertion_results.iter().all(|test| test.status != "failed") {
            report.incomplete_units.insert(unit.into());
        }
        for TestResult { ancestor_titles, title, status } in file.assertion_results {
            let titles = ancestor_titles.iter().filter(|title| *title != "").chain([&title]);
            let titles: Vec<_> =
                titles.map(|title| title.as_str().map_or_else(|| title.to_string(), String::from)).collect();
            let outcome = match status.as_str() {
                "passed" => Outcome::Passed,
                "failed" => Outcome::Failed,
                _ => Outcome::Skipped,
            };
            report.record_numbered_outcome(unit, &titles.join(" > "), outcome);
        }
    }
    Ok(report)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_jest_report_handles_duplicate_and_non_string_titles() {
        let test = |title: &str, status: &str| {
            format!(r#"{{"ancestorTitles": ["", "d"], "title": {title}, "status": "{status}"}}"#)
        };
        let tests = [test("[1]", "passed"), test("\"t\"", "pending"), test("\"t\"", "failed")].join(",");
        let json = format!(
            r#"{{"testResults": [{{"name": "{PROJECT_DIRECTORY}/a.js", "status": "failed", "assertionResults": [{tests}]}}]}}"#
        );
        let expected = [
            ("a.js::d > [1]", Outcome::Passed),
            ("a.js::d > t", Outcome::Skipped),
            ("a.js::d > t #2", Outcome::Failed),
        ];
        assert_eq!(
            parse_jest_report(json.as_bytes()).unwrap().list_unit_outcomes("a.js").collect::<Vec<_>>(),
            expected
        );
    }
}
