//! Static checks that a component cannot sign or send transactions.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{
    component::Component,
    controls::{self, Control},
    evidence::Evidence,
    provenance::{self, ComponentRecord},
    secrets,
};
use crate::toolchain::RUST;

const REBUILD_HINT: &str = "run `cargo xtask build-plugins` and commit the result";

/// The HTTP interfaces, and the stream and clock interfaces that their types depend on.
const ALLOWED_IMPORTS: [&str; 6] = [
    "wasi:clocks/monotonic-clock",
    "wasi:http/outgoing-handler",
    "wasi:http/types",
    "wasi:io/error",
    "wasi:io/poll",
    "wasi:io/streams",
];
const EXPORTS: [&str; 2] = ["zeroclaw:plugin/plugin-info@0.1.0", "zeroclaw:plugin/tool@0.1.0"];

const READ_ONLY_METHODS: [&str; 8] = [
    "getEpochInfo",
    "getFirstAvailableBlock",
    "getGenesisHash",
    "getLatestBlockhash",
    "getMinimumBalanceForRentExemption",
    "getMultipleAccounts",
    "getSignaturesForAddress",
    "getTransaction",
];
/// Methods that change state on any node, on bundle relays or on Surfpool, and `simulateTransaction`, which accepts a
/// transaction.
const FORBIDDEN_METHODS: [&str; 5] =
    ["sendTransaction", "requestAirdrop", "sendBundle", "surfnet_", "simulateTransaction"];

pub struct Check {
    pub name: &'static str,
    run: fn(&Evidence, &Component) -> Result<String>,
    controls: &'static [Control],
}

pub const CHECKS: [Check; 7] = [
    Check { name: "imports", run: check_imports, controls: controls::IMPORTS },
    Check { name: "SHA-512", run: secrets::check_sha512_absent, controls: controls::SHA512 },
    Check { name: "RPC methods", run: check_rpc_methods, controls: controls::METHODS },
    Check { name: "key material", run: secrets::check_keys_absent, controls: controls::KEYS },
    Check { name: "provenance", run: check_provenance, controls: controls::PROVENANCE },
    Check { name: "config", run: check_config_schema, controls: controls::CONFIG },
    Check { name: "error codes", run: check_error_codes, controls: controls::ERROR_CODES },
];

impl Check {
    /// Succeeds only if the check accepts `evidence` and rejects each tampered copy with the expected error.
    pub fn run_with_controls(&self, evidence: &Evidence) -> Result<String> {
        let summary = (self.run)(evidence, &Component::parse(&evidence.wasm)?)?;
        for (expected_error, tamper) in self.controls {
            let mut tampered = evidence.clone();
            tamper(&mut tampered);
            let outcome = (self.run)(&tampered, &Component::parse(&tampered.wasm)?);
            let is_rejected = outcome.as_ref().is_err_and(|error| format!("{error:#}").contains(expected_error));
            ensure!(
                is_rejected,
                "negative control returned {outcome:?}; expected an error containing \"{expected_error}\""
            );
        }
        Ok(format!("{summary} ({} negative controls rejected)", self.controls.len()))
    }
}

fn check_imports(_: &Evidence, component: &Component) -> Result<String> {
    ensure!(!component.imports.is_empty(), "the component has no imports; expected at least the HTTP interfaces");
    for import in &component.imports {
        let interface = import.split_once('@').map_or(import.as_str(), |(interface, _)| interface);
        ensure!(
            ALLOWED_IMPORTS.contains(&interface),
            "the component imports {import}, which is not in ALLOWED_IMPORTS"
        );
    }
    Ok("only HTTP, its streams and a clock".into())
}

fn check_rpc_methods(evidence: &Evidence, component: &Component) -> Result<String> {
    let (file, immediates) = (String::from_utf8_lossy(&evidence.wasm), String::from_utf8_lossy(&component.immediates));
    for method in FORBIDDEN_METHODS {
        ensure!(
            !file.contains(method) && !immediates.contains(method),
            "the binary contains {method}, a forbidden RPC method"
        );
    }
    let called_methods = component.list_tags("method")?;
    ensure!(!called_methods.is_empty(), "the component has no <method:NAME> tags; expected at least one");
    for method in &called_methods {
        ensure!(
            READ_ONLY_METHODS.contains(&method.as_str()),
            "the component calls {method}, which is not an allowed read-only method"
        );
    }
    Ok(Vec::from_iter(called_methods).join(", "))
}

fn check_provenance(evidence: &Evidence, component: &Component) -> Result<String> {
    let Evidence { recorded, sources, .. } = evidence;
    let ComponentRecord { sha256, rustc, exports } = recorded
        .components
        .get(evidence.tool)
        .with_context(|| format!("provenance.json has no entry for {}", evidence.tool))?;
    ensure!(
        component.exports == *exports && exports.iter().eq(EXPORTS),
        "component exports are {:?}; expected {EXPORTS:?}, recorded {exports:?}",
        component.exports
    );
    let is_pinned = !rustc.is_empty() && rustc.iter().all(|version| version.split(' ').next() == Some(RUST));
    ensure!(
        is_pinned && component.compilers == *rustc,
        "component compiler is {:?}; expected {RUST}, recorded {rustc:?}",
        component.compilers
    );
    ensure!(
        recorded.flags == provenance::list_build_flags(),
        "the build flags differ from provenance.json: {REBUILD_HINT}"
    );
    ensure!(
        provenance::compute_digest(&evidence.wasm) == *sha256,
        "component digest differs from the recorded {sha256}"
    );
    for path in sources.keys().chain(recorded.sources.keys()) {
        ensure!(
            sources.get(path) == recorded.sources.get(path),
            "the component is stale because {path} has changed: {REBUILD_HINT}"
        );
    }
    Ok(format!("digest, exports, toolchain and {} sources match", sources.len()))
}

fn check_config_schema(evidence: &Evidence, component: &Component) -> Result<String> {
    #[derive(Deserialize)]
    struct Manifest {
        wasm_path: String,
        permissions: BTreeSet<String>,
        config_schema: Schema,
    }
    // Any other keyword, such as `patternProperties`, could allow undeclared properties.
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, rename_all = "camelCase")]
    struct Schema {
        #[serde(rename = "$schema")]
        _dialect: String,
        r#type: String,
        additional_properties: bool,
        required: BTreeSet<String>,
        properties: BTreeMap<String, toml::Table>,
    }
    let Manifest { wasm_path, permissions, config_schema: schema } = toml::from_str(&evidence.manifest)?;
    ensure!(
        wasm_path == format!("{}.wasm", evidence.tool),
        "manifest wasm_path is {wasm_path}; expected {}.wasm",
        evidence.tool
    );
    ensure!(
        permissions.iter().eq(["config_read", "http_client"]),
        "manifest permissions are {permissions:?}; expected config_read and http_client"
    );
    ensure!(
        schema.r#type == "object" && !schema.additional_properties,
        "config_schema must have type = \"object\" and additionalProperties = false; got {:?} and {}",
        schema.r#type,
        schema.additional_properties
    );
    let config_keys = component.list_tags("config")?;
    ensure_sets_equal("declared", &schema.properties.into_keys().chain(schema.required).collect(), &config_keys)?;
    Ok(format!("the schema allows only {}", Vec::from_iter(config_keys).join(", ")))
}

/// Compares the component's error codes with the rows ``| `Code` | tools | … |`` under `## Refusals` in docs/desk.md.
fn check_error_codes(evidence: &Evidence, component: &Component) -> Result<String> {
    let section = evidence.documentation.lines().skip_while(|line| *line != "## Refusals").skip(1);
    let rows = section.take_while(|line| !line.starts_with("## ")).filter_map(|line| {
        let (code, rest) = line.strip_prefix("| `")?.split_once("` |")?;
        rest.split('|').next()?.contains(evidence.get_short_name()).then(|| code.to_owned())
    });
    let code_names = component.list_tags("refusal")?;
    ensure_sets_equal("documented", &rows.collect(), &code_names)?;
    Ok(format!("{} error codes match docs/desk.md", code_names.len()))
}

fn ensure_sets_equal(source_label: &str, listed_names: &BTreeSet<String>, code_names: &BTreeSet<String>) -> Result<()> {
    ensure!(code_names.is_subset(listed_names), "in the code but not {source_label}: {:?}", code_names - listed_names);
    ensure!(listed_names.is_subset(code_names), "{source_label} but not in the code: {:?}", listed_names - code_names);
    ensure!(!code_names.is_empty(), "no names are {source_label} or in the code; expected at least one");
    Ok(())
}
