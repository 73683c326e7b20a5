//! Command-line options shared by all commands that run the grader.

use std::path::PathBuf;

use tranchelock_input::read_toml;

use tranchelock_grader::{Error, Grader, Isolation, Runtime, Settings};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Sandbox")]
pub struct GraderArgs {
    /// Isolation mode for the tests and the submission [default: bubblewrap]
    #[arg(long, value_enum, ignore_case = true)]
    isolation: Option<Isolation>,
    /// Define a runtime that suites can select: NAME=DIRECTORY or NAME=image:IMAGE
    #[arg(long = "runtime", value_name = "NAME=LOCATION", value_parser = parse_runtime)]
    runtimes: Vec<(String, Runtime)>,
    /// TOML file that sets isolation, runtimes and ceilings
    #[arg(long, value_name = "FILE", env = "TRANCHELOCK_GRADER_CONFIG")]
    grader_config: Option<PathBuf>,
    /// Allow --isolation LOCAL_DEV, which runs untrusted code as the current user without a sandbox
    #[arg(long)]
    allow_local_dev: bool,
}

impl GraderArgs {
    pub fn build_grader(&self) -> Result<Grader, Error> {
        let mut settings: Settings = self.grader_config.as_deref().map(read_toml).transpose()?.unwrap_or_default();
        settings.isolation = self.isolation.unwrap_or(settings.isolation);
        settings.runtimes.extend(self.runtimes.iter().cloned());
        if self.allow_local_dev { Grader::with_local_dev(settings) } else { Grader::new(settings) }
    }
}

fn parse_runtime(text: &str) -> Result<(String, Runtime), String> {
    let (name, location) = text.split_once('=').ok_or("expected NAME=DIRECTORY or NAME=image:IMAGE")?;
    let runtime = match location.strip_prefix("image:") {
        Some(image) => Runtime { image: Some(image.into()), ..Runtime::default() },
        None => {
            let directory = std::path::absolute(location).map_err(|error| error.to_string())?;
            Runtime { directories: vec![directory], ..Runtime::default() }
        }
    };
    Ok((name.into(), runtime))
}
