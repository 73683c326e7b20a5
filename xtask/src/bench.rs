//! Runs every benchmark on release builds. Each prints one JSON object.

use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Map, Value, json};
use xshell::{Shell, cmd};

use crate::{binaries, compute_units, setup};

const COMPUTE_UNITS: &str = "compute-units";

#[derive(Args)]
pub struct Bench {
    /// The benchmarks to run, such as compute-units [default: all]
    names: Vec<String>,
    /// Print the results as one JSON object
    #[arg(long)]
    json: bool,
}

impl Bench {
    pub fn run(&self, sh: &Shell) -> Result<()> {
        setup::install_packages(sh, setup::BUILD_PACKAGES)?;
        let available_names = [vec![COMPUTE_UNITS.to_owned()], list_timed_benchmarks(sh)?].concat();
        if let Some(unknown) = self.names.iter().find(|name| !available_names.contains(name)) {
            anyhow::bail!("unknown benchmark {unknown:?}; expected one of {}", available_names.join(", "));
        }
        let names = if self.names.is_empty() { &available_names } else { &self.names };
        if names.iter().any(|name| name != COMPUTE_UNITS) {
            setup::install_all_dependencies(sh)?;
            binaries::build_release_binaries(sh)?;
        }

        let mut results = Map::new();
        for name in names {
            let result = match name.as_str() {
                COMPUTE_UNITS => json!(compute_units::measure_compute_units(sh)?),
                _ => serde_json::from_str(
                    &cmd!(sh, "cargo bench --quiet --locked --package tranchelock-e2e --bench {name}").read()?,
                )
                .with_context(|| format!("failed to parse the output of benchmark {name} as JSON"))?,
            };
            for (metric, value) in result.as_object().into_iter().flatten().filter(|_| !self.json) {
                println!("{name:<14} {metric:<60} {value:>12}", value = value.to_string());
            }
            results.insert(name.clone(), result);
        }
        if self.json {
            println!("{}", Value::Object(results));
        }
        Ok(())
    }
}

fn list_timed_benchmarks(sh: &Shell) -> Result<Vec<String>> {
    let metadata: Value = serde_json::from_str(&cmd!(sh, "cargo metadata --no-deps --format-version 1").read()?)?;
    let to_array = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let targets = to_array(&metadata["packages"]).into_iter().flat_map(|package| to_array(&package["targets"]));
    let benchmarks = targets.filter(|target| target["kind"][0] == "bench");
    Ok(benchmarks.filter_map(|target| target["name"].as_str().map(String::from)).collect())
}
