//! A sponsor's git repository with a `node --test` project, and the suites made from it.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tranchelock_e2e::{Localnet, User, run_command};

pub const SOURCE_PATH: &str = "src/math.js";
pub const BASE_SOURCE: &str = "export const add = (a, b) => a + b;\nexport const multiply = () => 0;\n";
pub const CORRECT_SOURCE: &str = "export const add = (a, b) => a + b;\nexport const multiply = (a, b) => b * a;\n";
/// Source code that passes the public test and fails the private one.
pub const INCORRECT_SOURCE: &str = "export const add = (a, b) => a + b;\nexport const multiply = (a, b) => a ** b;\n";
pub const MANIFEST_WITH_NEW_DEPENDENCY: &str = r#"{"type": "module", "dependencies": {"left-pad": "1.3.0"}}"#;
/// Text that occurs only in the private test or in the reference.
pub const PRIVATE_MARKERS: [&str; 3] = ["private multiplication", "7006652", "reference solution"];

const REFERENCE_SOURCE: &str =
    "export const add = (a, b) => a + b;\n// The reference solution.\nexport const multiply = (a, b) => a * b;\n";
const TEST_IMPORTS: &str =
    "import assert from 'node:assert';\nimport test from 'node:test';\nimport * as math from '../src/math.js';\n";

pub struct ProjectRepository {
    pub root: PathBuf,
    /// The project's directory: `root` or a subdirectory of it.
    pub directory: PathBuf,
}

/// Returns standard output. Panics if git fails.
#[track_caller]
pub fn run_git(directory: &Path, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.current_dir(directory).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let output =
        run_command(git.args(["-c", "user.name=Sponsor", "-c", "user.email=sponsor@example.com"]).args(arguments));
    assert_eq!(output.status, 0, "{output:#?}");
    output.stdout
}

pub fn write_file(directory: &Path, path: &str, content: impl AsRef<[u8]>) {
    let path = directory.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn to_str(path: &Path) -> &str {
    path.to_str().unwrap()
}

impl ProjectRepository {
    /// Creates an empty repository whose project is in `subdirectory`.
    pub fn init(net: &Localnet, subdirectory: &str) -> Self {
        let root = net.get_directory().join("repository");
        let directory = root.join(subdirectory);
        fs::create_dir_all(&directory).unwrap();
        run_git(&root, &["init", "--initial-branch=main"]);
        Self { root, directory }
    }

    /// Writes the base revision's files without committing them.
    pub fn write_base(&self) {
        self.write("package.json", r#"{"name": "math", "type": "module", "scripts": {"test": "node --test"}}"#);
        self.write(".gitignore", "node_modules\n*.log\n");
        self.write("README.md", "# Math\n");
        self.write("src/unused.js", "export {};\n");
        self.write(SOURCE_PATH, BASE_SOURCE);
        self.write_test("add", "public addition", "math.add(2, 3), 5");
    }

    /// Adds a locked `file:` tarball dependency, which needs no registry, and a public test that imports it.
    pub fn add_dependency(&self) {
        let staging = tempfile::tempdir().unwrap();
        write_file(staging.path(), "package/package.json", r#"{"name": "answer", "version": "1.0.0"}"#);
        write_file(staging.path(), "package/index.js", "module.exports = 42;\n");
        let mut tar = Command::new("tar");
        assert_eq!(
            run_command(tar.current_dir(&staging).arg("-czf").arg(self.directory.join("answer.tgz")).arg("package"))
                .status,
            0
        );
        let mut npm = Command::new("npm");
        npm.current_dir(&self.directory).env("npm_config_cache", staging.path().join("cache"));
        let output =
            run_command(npm.args(["install", "--offline", "--package-lock-only", "--no-audit", "./answer.tgz"]));
        assert_eq!(output.status, 0, "{output:#?}");
        self.write_test("dependency", "public dependency", "(await import('answer')).default, 42");
    }

    /// Commits the written files with the tag `base`, then the solution with the tag `solution`.
    pub fn commit_task(&self, write_other_changes: impl FnOnce(&Self)) {
        self.commit("base", "Add addition");
        self.write(SOURCE_PATH, REFERENCE_SOURCE);
        self.write_test("multiply", "private multiplication", "math.multiply(1234, 5678), 7006652");
        write_other_changes(self);
        self.commit("solution", "Implement multiply");
    }

    pub fn write(&self, path: &str, content: &str) {
        write_file(&self.directory, path, content);
    }

    pub fn write_test(&self, file_stem: &str, name: &str, operands: &str) {
        let source = format!("{TEST_IMPORTS}test('{name}', async () => assert.equal({operands}));\n");
        self.write(&format!("test/{file_stem}.test.js"), &source);
    }

    pub fn commit(&self, tag: &str, message: &str) {
        run_git(&self.root, &["add", "--all"]);
        run_git(&self.root, &["commit", "--message", message]);
        run_git(&self.root, &["tag", tag]);
    }

    /// Runs `suite from-git` and `suite pack`, and returns the packed file's path.
    pub fn pack_suite(&self, sponsor: &User, base: &str, solution: &str) -> String {
        let suite_directory = self.root.with_file_name(format!("suite-{solution}"));
        let (repository, output) = (to_str(&self.directory), to_str(&suite_directory));
        sponsor
            .run_cli(&["suite", "from-git", repository, "--base", base, "--solution", solution, "-o", output])
            .assert_success();
        let packed_path = format!("{output}.tar");
        sponsor.run_cli(&["suite", "pack", output, "--output", &packed_path]).assert_success();
        packed_path
    }
}
