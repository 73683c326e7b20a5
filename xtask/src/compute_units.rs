//! Measures compute units, and checks that none exceeds its baseline in `BASELINE_PATH`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

const BASELINE_PATH: &str = "docs/benchmarks.md";
/// The table's columns after the instruction's name.
const ASSETS: [&str; 3] = ["sol", "token", "token2022"];

/// Returns compute units keyed by `instruction.asset`. A `.spread` entry is the maximum minus the minimum over key
/// sets.
pub fn measure_compute_units(sh: &Shell) -> Result<BTreeMap<String, u64>> {
    cmd!(sh, "cargo build --quiet --locked --workspace --bin compute-units").run()?;
    let binary = crate::get_target_directory(sh).join("debug/compute-units");
    Ok(serde_json::from_str(&cmd!(sh, "{binary}").read()?)?)
}

pub fn check_compute_units(sh: &Shell) -> Result<()> {
    let measured = measure_compute_units(sh)?;
    compare_units_with_baseline(&measured, &sh.read_file(BASELINE_PATH)?)?;
    eprintln!("{} compute unit measurements are within the baselines in {BASELINE_PATH}", measured.len());
    Ok(())
}

fn compare_units_with_baseline(measured: &BTreeMap<String, u64>, markdown: &str) -> Result<()> {
    for (name, &units) in measured {
        let limit = if name.ends_with(".spread") { Some(0) } else { find_baseline(markdown, name) };
        let limit = limit.with_context(|| format!("{BASELINE_PATH} has no baseline for {name} (measured: {units})"))?;
        ensure!(units <= limit, "{name} is {units} compute units; the baseline in {BASELINE_PATH} is {limit}");
    }
    Ok(())
}

fn find_baseline(markdown: &str, name: &str) -> Option<u64> {
    let (instruction, asset) = name.split_once('.')?;
    let cells = markdown.lines().find_map(|line| line.strip_prefix(&format!("| `{instruction}` |")))?;
    let (_, cell) = ASSETS.iter().zip(cells.split('|')).find(|(column, _)| **column == asset)?;
    cell.trim().replace(',', "").parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compare_rejects_increase_spread_or_missing_baseline() {
        let is_within_baseline = |name: &str, units| {
            compare_units_with_baseline(&[(name.into(), units)].into(), "| `spend` | 9 | 3,910 | 9,999 |").is_ok()
        };
        assert!(is_within_baseline("spend.token", 3_910) && is_within_baseline("spend.token.spread", 0));
        assert!(
            !is_within_baseline("spend.token", 3_911)
                && !is_within_baseline("spend.token.spread", 1)
                && !is_within_baseline("deposit.token", 1)
        );
    }
}
