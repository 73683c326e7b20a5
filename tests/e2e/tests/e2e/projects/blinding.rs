//! Each form of assertion in `forms/`, in a project without a reference, so that no test is exempt from blinding.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use tranchelock_e2e::{Corpus, run_script, write_files};

use super::fixture::{ProjectFixture, assert_contains, assert_result};

type Files = Vec<(String, String)>;
type Forms = BTreeMap<String, Form>;

const GOLDEN_TEXT: &str = "quokka\n";
/// Debian's copies of testify and go-cmp, with their dependencies.
const GO_MODULES: [&str; 5] = [
    "github.com/davecgh/go-spew v1.0.0",
    "github.com/google/go-cmp v1.0.0",
    "github.com/pmezard/go-difflib v1.0.0",
    "github.com/stretchr/testify v1.0.0",
    "gopkg.in/yaml.v3 v3.0.0",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Form {
    level: String,
    test: String,
    /// Replaces `test` when the tests are ES modules.
    module_test: Option<String>,
    snapshots: Option<String>,
    #[serde(default)]
    signature: String,
    #[serde(default)]
    declarations: String,
    correct: String,
    incorrect: String,
}

struct Project<'a> {
    forms: &'a Forms,
    base: Files,
    setup: String,
    tests: Files,
    source_path: &'a str,
    source_header: &'a str,
    format_function: &'a dyn Fn(&str, &Form, &str) -> String,
    /// The id prefix of a form's tests, with `{}` as the placeholder for the form's name.
    id_pattern: &'a str,
}

fn create_files<const N: usize>(files: [(&str, &str); N]) -> Files {
    files.map(|(path, text)| (path.into(), text.into())).into()
}

fn load_forms(name: &str) -> Option<Forms> {
    Some(Corpus::load(&format!("projects/forms/{name}"))?.selected_cases.try_into().unwrap())
}

fn list_levels(check: &Value, id_prefix: &str) -> Vec<&'static str> {
    let has_test = |ids: &Value| ids.as_array().unwrap().iter().any(|id| id.as_str().unwrap().starts_with(id_prefix));
    ["protected", "weak", "unprotected"].into_iter().filter(|level| has_test(&check["protection"][level])).collect()
}

impl Project<'_> {
    fn format_source(&self, select_body: impl Fn(&Form) -> &str) -> String {
        let functions = self.forms.iter().map(|(name, form)| (self.format_function)(name, form, select_body(form)));
        [self.source_header.into()].into_iter().chain(functions).collect::<Vec<_>>().join("\n")
    }

    /// The check rates a test as unprotected unless the starting code fails its blinded run.
    fn verify_forms(&self) {
        let fixture = ProjectFixture::new();
        write_files(&fixture.repository.path, self.base.clone());
        run_script(&fixture.repository.path, &self.setup);
        fixture.repository.commit("base", [(self.source_path, self.format_source(|form| &form.incorrect).as_str())]);
        fixture.repository.commit("tests", self.tests.clone());
        fixture.import_suite(&["--tests=tests"]).assert_success();
        assert_result(
            &fixture.grade_submission("base", &[(self.source_path, &self.format_source(|form| &form.correct))]),
            "pass",
        );

        let has_unprotected = self.forms.values().any(|form| form.level == "unprotected");
        let check = fixture.check_suite().assert_exit_status(has_unprotected.into());
        let actual: BTreeMap<_, _> =
            self.forms.keys().map(|name| (name, list_levels(&check, &self.id_pattern.replace("{}", name)))).collect();
        assert_eq!(actual, self.forms.iter().map(|(name, form)| (name, vec![form.level.as_str()])).collect());
        if self.forms.contains_key("round_trip") {
            assert_contains(&check["problems"], &self.id_pattern.replace("{}", "round_trip"));
        }
    }
}

fn verify_javascript_forms(corpus_name: &str, manifest: &str, header: &str, snapshot_header: &str) {
    let Some(forms) = load_forms(corpus_name) else { return };
    let is_module = manifest.contains("module");
    let helper = "function checkText(actual, expected) { expect(actual).toBe(expected) }";
    let helpers = match is_module {
        true => format!("import {{ expect }} from 'vitest';\nexport {helper}"),
        false => format!("{helper}\nmodule.exports = {{ checkText }};"),
    };
    let mut tests = create_files([("test/golden.txt", GOLDEN_TEXT)]);
    tests.extend(forms.contains_key("imported_helper").then(|| ("test/helpers.js".into(), helpers)));
    for (name, form) in &forms {
        let test = form.module_test.as_ref().filter(|_| is_module).unwrap_or(&form.test);
        tests.push((format!("test/{name}.test.js"), format!("{}\n{test}", header.replace("NAME", name))));
        let snapshots = form.snapshots.as_ref().map(|snapshots| format!("{snapshot_header}\n\n{snapshots}"));
        tests.extend(snapshots.map(|text| (format!("test/__snapshots__/{name}.test.js.snap"), text)));
    }
    let declaration = if is_module { "export const " } else { "exports." };
    Project {
        forms: &forms,
        base: create_files([("package.json", manifest)]),
        setup: "npm install --package-lock-only".into(),
        tests,
        source_path: "work.js",
        source_header: "",
        format_function: &|name, _, body| format!("{declaration}{name} = (x, y) => {{ {body} }};"),
        id_pattern: "test/{}.test.js::",
    }
    .verify_forms();
}

#[test]
fn jest_forms_pass_correct_work_with_expected_levels() {
    verify_javascript_forms(
        "expect",
        r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "30.5.2"}}"#,
        "const f = require('../work').NAME, fs = require('fs'), mocks = jest;",
        "// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing",
    );
}

#[test]
fn vitest_forms_pass_correct_work_with_expected_levels() {
    verify_javascript_forms(
        "expect",
        r#"{"type": "module", "scripts": {"test": "vitest"}, "devDependencies": {"vitest": "5.1.2"}}"#,
        "import { describe, expect, it, vi as mocks } from 'vitest'; import fs from 'fs'; import { NAME as f } from '../work';",
        "// Vitest Snapshot v1, https://vitest.dev/guide/snapshot.html",
    );
}

#[test]
fn node_assert_forms_pass_correct_work_with_expected_levels() {
    verify_javascript_forms(
        "assert",
        r#"{"type": "module", "scripts": {"test": "node --test"}}"#,
        "import { describe, test } from 'node:test'; import assert from 'node:assert'; import { NAME as f } from '../work.js';",
        "",
    );
}

#[test]
fn rust_forms_pass_correct_work_with_expected_levels() {
    let Some(forms) = load_forms("rust") else { return };
    let modules = forms.iter().map(|(name, Form { declarations, test, .. })| {
        format!(
            "mod {name} {{\nuse work::{{{name} as f, *}};\n{declarations}\n#[test]\nfn holds() {{\n{test}\n}}\n}}\n"
        )
    });
    let helper =
        "pub fn check_text(actual: impl ToString, expected: &str) { assert_eq!(actual.to_string(), expected); }";
    let test = format!("#![forbid(unused_variables)]\nmod common;\n{}", modules.collect::<String>());
    Project {
        forms: &forms,
        base: create_files([("Cargo.toml", "[package]\nname = 'work'\nedition = '2024'\n")]),
        setup: "true".into(),
        tests: create_files([
            ("tests/forms.rs", &test),
            ("tests/common/mod.rs", helper),
            ("tests/golden.txt", GOLDEN_TEXT),
        ]),
        source_path: "src/lib.rs",
        // Records must not depend on the work's custom `Debug` implementations.
        source_header: "pub use std::{collections::*, fmt, time::Duration};
            #[derive(PartialEq)] pub struct Point { pub x: i32, pub y: i32 }
            #[derive(PartialEq)] pub enum Error { Empty, Range(u8) }
            #[derive(Debug)] pub struct Name { text: &'static str, id: u8 }
            impl PartialEq<&str> for Name { fn eq(&self, other: &&str) -> bool { self.text == *other } }
            #[derive(Debug)] pub struct Letters(Vec<char>);
            impl PartialEq<&str> for Letters { fn eq(&self, other: &&str) -> bool { self.to_string() == *other } }
            impl fmt::Display for Letters { fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result { f.write_str(&String::from_iter(&self.0)) } }
            impl fmt::Debug for Point { fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result { f.write_str(\"(\") } }
            impl fmt::Debug for Error { fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result { f.write_str(\"]\") } }",
        format_function: &|name, form, body| format!("pub fn {name}{} {{ {body} }}", form.signature),
        id_pattern: "tests/forms.rs::{}::",
    }
    .verify_forms();
}

#[test]
fn go_forms_pass_correct_work_with_expected_levels() {
    let Some(forms) = load_forms("go") else { return };
    let packages = "bytes errors fmt math os path/filepath reflect slices strings testing github.com/google/go-cmp/cmp \
        github.com/stretchr/testify/assert github.com/stretchr/testify/require";
    let mut tests = create_files([("testdata/golden.txt", GOLDEN_TEXT)]);
    for (name, Form { declarations, test, .. }) in &forms {
        let code = format!("{declarations}\nfunc Test_{name}_form(t *testing.T) {{\nf := {name}\n{test}\n}}\n");
        let used = packages.split(' ').filter(|path| code.contains(&format!("{}.", path.rsplit('/').next().unwrap())));
        let imports: String = used.map(|path| format!("import {path:?}\n")).collect();
        tests.push((format!("{name}_test.go"), format!("package work\n{imports}{code}")));
    }
    let vendor_module = |module: &str| {
        let path = module.split(' ').next().unwrap();
        format!(
            "mkdir -p vendor/{path} && cp -rL /usr/share/gocode/src/{path}/. vendor/{path} && echo 'require {module}' >> go.mod
            (cd vendor && find {path} -name '*_test.go' -delete -o -name go.mod -delete && echo '# {module}' && echo '## explicit; go 1.21' \
             && find {path} -name '*.go' -printf '%h\\n' | sort -u) >> vendor/modules.txt\n"
        )
    };
    Project {
        forms: &forms,
        base: create_files([("go.mod", "module example.com/work\ngo 1.24\n")]),
        setup: GO_MODULES.map(vendor_module).concat(),
        tests,
        source_path: "work.go",
        source_header: "package work\nimport \"errors\"\nvar ErrRange = errors.New(\"\")\ntype Point struct { X int; Tags map[string]float32 }",
        format_function: &|name, form, body| format!("func {name}{} {{ {body} }}", form.signature),
        id_pattern: ".::Test_{}_form",
    }
    .verify_forms();
}
