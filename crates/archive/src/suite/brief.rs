//! The public part of a `project` suite: the agent-readable data, which is also the only input of the public run.

use std::fmt::Write;

use serde::{Deserialize, Serialize};
use serde_with::serde_as;

use super::{Config, Framework, Hex, TestSet, build_suite_error};
use crate::{Archive, Error, File, Hash};

const FORMAT: u32 = 1;
const METADATA_DIRECTORY: &str = ".tranchelock/";
const METADATA_PATH: &str = ".tranchelock/brief.json";
const TASK_PATH: &str = ".tranchelock/TASK.md";

#[derive(Clone, Debug)]
pub struct Brief {
    pub framework: Framework,
    /// The suite's configuration, without the keys that contain private test ids or paths.
    pub config: Config,
    /// The hash of the dependency archive, if the project has dependencies.
    pub dependencies: Option<Hash>,
    pub public_tests: TestSet,
    /// The sponsor's task statement, in Markdown.
    pub task: String,
    pub base: Archive,
}

#[serde_as]
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Metadata {
    format: u32,
    config: Config,
    #[serde_as(as = "Option<Hex>")]
    dependencies: Option<Hash>,
    public_tests: TestSet,
}

impl Brief {
    /// Returns `None` if `archive` has no brief metadata, which is the case for every runner except `project`.
    pub fn open(archive: &Archive) -> Result<Option<Self>, Error> {
        let Some(json) = archive.get_content(METADATA_PATH) else { return Ok(None) };
        let metadata = serde_json::from_slice::<Metadata>(json).ok().filter(|metadata| metadata.format == FORMAT);
        let Metadata { config, dependencies, public_tests, .. } = metadata.ok_or_else(|| {
            build_suite_error(format!(
                "brief.json is malformed, or its format requires a newer TrancheLock; expected `format` {FORMAT}"
            ))
        })?;
        config.validate()?;
        let framework =
            config.framework.ok_or_else(|| build_suite_error("brief.json does not set `config.framework`"))?;
        let task = String::from_utf8_lossy(archive.get_content(TASK_PATH).unwrap_or_default()).into();
        let base = Archive::from_files(archive.iter_files().filter(|file| !file.path.starts_with(METADATA_DIRECTORY)))?;
        Ok(Some(Self { framework, config, dependencies, public_tests, task, base }))
    }

    pub fn pack(&self) -> Result<Archive, Error> {
        let Self { config, dependencies, public_tests, .. } = self.clone();
        let json = serde_json::to_vec(&Metadata { format: FORMAT, config, dependencies, public_tests })
            .map_err(build_suite_error)?;
        let metadata = [File::new_regular(METADATA_PATH, &json), File::new_regular(TASK_PATH, self.task.as_bytes())];
        Archive::from_files(self.base.iter_files().chain(metadata))
    }
}

/// Formats `statement`, followed by the grading rules and the `interface` that the private tests use.
pub(super) fn render_task(statement: &str, config: &Config, interface: &[String]) -> String {
    let mut task = format!("{}\n\n", statement.trim());
    // An indented code block prevents `lines` from being interpreted as Markdown.
    let mut add_section = |heading: &str, introduction: &str, lines: &[String]| {
        let _ = writeln!(task, "## {heading}\n\n{introduction}\n");
        task.extend(lines.iter().map(|line| format!("    {}\n", line.replace(['\r', '\n'], " "))));
        task.push('\n');
    };
    add_section(
        "Editable paths",
        "Only these paths are graded. Tests, configuration and dependencies come from the suite, wherever they are.\n\
         `tranchelock test .` runs the public tests as the oracle does.",
        &config.editable,
    );
    if !interface.is_empty() {
        add_section(
            "Interface",
            "The private tests use these names, which are new or have a new signature.",
            interface,
        );
    }
    task.trim().to_owned() + "\n"
}
