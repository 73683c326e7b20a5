//! Reading, packing and uploading a sponsor's suites.

use std::{collections::HashSet, path::Path};

use tranchelock_archive::{Draft, Error, Suite};
use tranchelock_console::Console;
use tranchelock_oracle_client::{Oracle, OraclePin, format_report_summary};
use tranchelock_oracle_protocol::api::SuiteReport;
use tranchelock_rpc::Signer;
use tranchelock_types::{Digest, Endpoint, Failure};

use super::open_pin_store;
use crate::Context;

/// Rejects a `path` that is not a packed suite: a tranche committed to its hash could never be released.
pub fn read_suite(path: &Path) -> Result<Suite, Failure> {
    Suite::read(path).map_err(|error| {
        if matches!(error, Error::UnusableFile { .. }) {
            return error.into();
        }
        let message = format!(
            "{} is not a packed suite; expected the output of `tranchelock suite pack`. {error}",
            path.display()
        );
        Failure::bad_input("NotASuite", message)
    })
}

/// Packs a suite without a local sandbox. The draft is uploaded to `endpoint`, which collects the test ids.
pub async fn pack_suite_via_oracle(context: &Context, endpoint: &Endpoint, directory: &Path) -> Result<Suite, Failure> {
    let (draft, wallet) = (Draft::read(directory)?, context.load_wallet()?);
    // `suite from-git` and `suite check` save the plan of a project's tests.
    if let Some(plan) = draft.load_plan(directory) {
        return Ok(draft.build_project_suite(plan)?);
    }
    let oracle = Oracle::connect(&wallet.chain, endpoint, None, Oracle::CONNECT_RETRY_TIMEOUT).await?;
    context.console.print_progress(&format!("Oracle {} is listing the tests…", oracle.address()));
    Ok(draft.build_suite(oracle.collect_test_ids(&wallet.signer, draft.to_bytes().into()).await?)?)
}

/// Returns an error unless every suite in `suites` passes the oracle's check.
pub async fn upload_suites(
    console: Console,
    oracle: &Oracle,
    sponsor: &Signer,
    suites: &[Suite],
) -> Result<Vec<SuiteReport>, Failure> {
    let (mut reports, mut uploaded_hashes) = (Vec::new(), HashSet::new());
    for suite in suites.iter().filter(|suite| uploaded_hashes.insert(suite.get_hash())) {
        if let Some((hash, path)) = suite.summary().dependencies.zip(suite.dependency_path()) {
            console.print_progress(&format!("Uploading {} to the oracle…", path.display()));
            let is_new = oracle.upload_dependencies(sponsor, Digest(hash), path).await?;
            console.print_progress(if is_new { "  uploaded" } else { "  it has these dependencies already" });
        }
        console.print_progress(&format!("{} is checking suite {}…", oracle.get_endpoint(), Digest(suite.get_hash())));
        let (report, notes) = oracle.upload_suite(sponsor, suite.as_bytes().to_vec().into()).await?;
        console.print_progress(&format!("  {}", format_report_summary(&report,)));
        notes.lines().for_each(|note| console.print_progress(&format!("  note: {note}")));
        reports.push(report);
    }
    open_pin_store().record_used_oracle(&OraclePin { oracle: oracle.address(), url: oracle.get_endpoint().clone() })?;
    Ok(reports)
}
