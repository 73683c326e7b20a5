//! pytest's judge, which evaluates Python. It runs in the native run's sandbox, before the work enters it.
//!
//! It reads one line of JSON for each request, and writes one for each response.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tranchelock_blinding::Rating;

use super::{BlindedSuite, Failures, Files, Judge};
use crate::{
    Reason,
    frameworks::list_top_level_modules,
    project::{
        ProcessId, STATE_DIRECTORY, Selection, Workspace,
        changes::Changes,
        pipeline::{PrivateTests, Project},
        report::get_group,
        selection::{Units, list_units},
    },
    runners::Abort,
};

#[derive(Deserialize)]
struct StartResponse {
    files: Files,
    units: Units,
    candidates: String,
    has_expectations: bool,
}

pub struct SandboxedJudge<'a>(&'a mut Workspace);

impl<'a> SandboxedJudge<'a> {
    pub fn start(
        project: &Project,
        private: &PrivateTests,
        workspace: &'a mut Workspace,
    ) -> Result<(BlindedSuite, Box<dyn Judge + 'a>), Abort> {
        let (adapter, config) = (project.environment.adapter, &project.brief.config);
        let partial_tests = private.tests.ignored.iter().map(|id| get_group(adapter, id));
        let request = json!({
            "private_paths": Vec::from_iter(private.list_files().map(|file| file.path)),
            "units": list_units(adapter, private.tests),
            "partial_tests": BTreeSet::from_iter(partial_tests.map(|(unit, name)| format!("{unit}::{name}"))),
            "project_modules": list_top_level_modules(&config.modules),
            "has_reference": private.reference.is_some(),
            // With a reference, its blinded run identifies the comparisons that need the work's operators.
            "operators": if private.reference.is_some() { &[] } else { &config.operators[..] },
        });
        private.overlay_files(&Changes::new(&project.brief.base)).apply_to_workspace(workspace);
        let mut judge = Self(workspace);
        // Only the sponsor's code has run. An exceeded limit is attributed to the suite, whose constants the judge
        // computes.
        let StartResponse { files, units, candidates, has_expectations } =
            judge.send_request(&request).map_err(|Abort(reason, detail)| {
                let reason = if reason == Reason::TestsFailed { Reason::BrokenRuntime } else { reason };
                Abort(reason, format!("The tests could not be blinded. {detail}"))
            })?;
        Ok((BlindedSuite { files, selection: Selection::Units(units), candidates, has_expectations }, Box::new(judge)))
    }

    fn write_observations(&self, observations: &[u8]) {
        self.0.write_file(&format!("{STATE_DIRECTORY}/observed.jsonl"), observations);
    }

    fn send_request<T: DeserializeOwned>(&mut self, request: &Value) -> Result<T, Abort> {
        // Reset the timeout, since this sandbox was idle during the blinded run.
        self.0.begin_run()?;
        let response = self.0.exchange_line(ProcessId::Judge, &request.to_string())?;
        serde_json::from_slice(&response)
            .map_err(|_| Abort(Reason::TestsFailed, "The judge's response is not JSON of the expected schema.".into()))
    }
}

impl Judge for SandboxedJudge<'_> {
    fn find_failures(&mut self, observations: &[u8]) -> Result<Failures, Abort> {
        self.write_observations(observations);
        self.send_request(&json!({ "action": "find_failures" }))
    }

    fn create_forger_files(&mut self) -> Result<Files, Abort> {
        self.send_request(&json!({ "action": "create_forger_files" }))
    }

    fn rate_tests(&mut self, public_text: &str, observations: &[u8]) -> Result<BTreeMap<String, Rating>, Abort> {
        self.write_observations(observations);
        self.send_request(&json!({ "action": "rate_tests", "public_text": public_text }))
    }
}
