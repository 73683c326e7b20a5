use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;
use tranchelock_archive::Suite;
use tranchelock_e2e::{CommandOutput, GitRepository, get_binary_path, run_command, run_script, write_files};

pub type Files<'a> = &'a [(&'a str, &'a str)];

/// A git repository, the suite imported from it, and a dedicated cache directory.
pub struct ProjectFixture {
    root: TempDir,
    pub repository: GitRepository,
    pub suite: PathBuf,
}

impl ProjectFixture {
    pub fn new() -> Self {
        let root = TempDir::new().unwrap();
        Self {
            repository: GitRepository::init(&root.path().join("repository")),
            suite: root.path().join("suite"),
            root,
        }
    }

    /// Creates a repository with the commits `base` and `solution`.
    pub fn with_commits(base: Files, solution: Files) -> Self {
        let fixture = Self::new();
        fixture.repository.commit("base", base.iter().copied());
        fixture.repository.commit("solution", solution.iter().copied());
        fixture
    }

    pub fn join(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    pub fn create_command(&self, program: &str) -> Command {
        let mut command = Command::new(get_binary_path(program));
        command.env_remove("TRANCHELOCK_GRADER_CONFIG").env("XDG_CACHE_HOME", self.join("cache")).arg("--json");
        command
    }

    /// Runs `suite from-git --base=base` with `arguments`, replacing any existing suite.
    pub fn import_suite(&self, arguments: &[&str]) -> CommandOutput {
        let _ = fs::remove_dir_all(&self.suite);
        let mut command = self.create_command("tranchelock");
        command.args(["suite", "from-git", "--base=base", "--output"]).arg(&self.suite).arg(&self.repository.path);
        run_command(command.args(arguments))
    }

    pub fn import_solution(&self) -> CommandOutput {
        self.import_suite(&["--solution=solution"])
    }

    pub fn check_suite(&self) -> CommandOutput {
        run_command(self.create_command("tranchelock").args(["suite", "check"]).arg(&self.suite))
    }

    pub fn pack_suite(&self) -> PathBuf {
        let file = self.join("suite.tar");
        run_command(
            self.create_command("tranchelock").args(["suite", "pack"]).arg(&self.suite).arg("--output").arg(&file),
        )
        .assert_success();
        file
    }

    /// Returns the public brief archive, decoded as lossy UTF-8.
    pub fn read_brief(&self) -> String {
        String::from_utf8_lossy(Suite::read(&self.pack_suite()).unwrap().pack_brief().unwrap().bytes()).into()
    }

    /// Exports `revision` to a new directory without `.git`, writes `files` over it, and returns its path.
    pub fn export_tree(&self, revision: &str, files: Files) -> PathBuf {
        let tree = TempDir::new_in(self.root.path()).unwrap().keep();
        run_script(&self.repository.path, &format!("git archive {revision} | tar -x -C '{}'", tree.display()));
        write_files(&tree, files.iter().copied());
        tree
    }

    pub fn create_grade_command(&self, suite: &Path, tree: &Path) -> Command {
        let mut command = self.create_command("tranchelock-oracle");
        command.args(["grade", "--suite"]).arg(suite).arg("--submission").arg(tree);
        command
    }

    pub fn grade_submission(&self, revision: &str, files: Files) -> Value {
        let output = run_command(&mut self.create_grade_command(&self.suite, &self.export_tree(revision, files)));
        output.assert_exit_status(output.status)
    }
}

/// `expected` is `pass`, `public failure` or `private failure`.
#[track_caller]
pub fn assert_result(grade: &Value, expected: &str) {
    let actual = match (grade["verdict"].as_str(), grade["public_failure"] == true) {
        (Some("fail"), true) => "public failure",
        (Some("fail"), false) => "private failure",
        (verdict, _) => verdict.unwrap_or("no verdict"),
    };
    assert_eq!(actual, expected, "{}", grade["output"].as_str().map_or_else(|| grade.to_string(), String::from));
}

#[track_caller]
pub fn assert_contains(value: &Value, text: &str) {
    assert!(value.to_string().contains(text), "expected {text:?} in {value:#}");
}

/// A `node --test` project, which needs no download. Its task adds `triple`.
pub mod node_project {
    pub const LIBRARY: &str = "export const double = (n) => 2 * n;\n";
    pub const SOLVED_LIBRARY: &str = "export const double = (n) => 2 * n;\nexport const triple = (n) => 3 * n;\n";
    pub const HEADER: &str =
        "import { test } from 'node:test';\nimport assert from 'node:assert';\nimport * as lib from '../src/lib.js';\n";
    pub const PRIVATE_TEST: &str = "import { test } from 'node:test';\nimport assert from 'node:assert';\n\
        import * as lib from '../src/lib.js';\ntest('triples', () => assert.equal(lib.triple(4107), 12321));\n";
    pub const BASE: [(&str, &str); 3] = [
        ("package.json", r#"{"type": "module", "scripts": {"test": "node --test"}}"#),
        ("src/lib.js", LIBRARY),
        (
            "test/double.test.js",
            "import { test } from 'node:test';\nimport assert from 'node:assert';\n\
             import * as lib from '../src/lib.js';\ntest('doubles', () => assert.equal(lib.double(2), 4));\n",
        ),
    ];
    pub const SOLUTION: [(&str, &str); 2] = [("src/lib.js", SOLVED_LIBRARY), ("test/triple.test.js", PRIVATE_TEST)];
}
