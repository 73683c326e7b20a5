//! Negative controls: each tampers with a copy of the evidence in a way that one check must catch.

use ed25519_dalek::SigningKey;
use wasm_encoder::{
    CodeSection, ComponentExportKind, ComponentExportSection, ComponentImportSection, ComponentSection,
    ComponentTypeRef, DataSection, Function, FunctionSection, Module, ModuleSection,
};

use super::evidence::Evidence;

/// A substring of the expected error message, and the function that tampers with the evidence.
pub type Control = (&'static str, fn(&mut Evidence));

/// Copied from FIPS 180-4, so that they also test the constants that the check computes.
const SHA512_FIRST_ROUND: u64 = 0x428a_2f98_d728_ae22;
const SHA512_LAST_ROUND: u64 = 0x6c44_198c_4a47_5817;
const SHA512_LAST_INITIAL: u64 = 0x5be0_cd19_137e_2179;

pub const IMPORTS: &[Control] = &[
    ("imports wasi:filesystem", |evidence| append_import(evidence, "wasi:filesystem/types@0.2.0")),
    ("imports wasi:sockets", |evidence| append_import(evidence, "wasi:sockets/tcp@0.2.0")),
    ("imports wasi:random", |evidence| append_import(evidence, "wasi:random/random@0.2.0")),
    ("imports zeroclaw", |evidence| append_import(evidence, "zeroclaw:plugin/secrets@0.1.0")),
];

pub const SHA512: &[Control] = &[
    ("contains 1 of", |evidence| append_data(evidence, SHA512_FIRST_ROUND.to_le_bytes())),
    ("contains 1 of", |evidence| append_data(evidence, SHA512_LAST_INITIAL.to_be_bytes())),
    ("contains 1 of", |evidence| append_constant_instructions(evidence, &[SHA512_LAST_ROUND.to_le_bytes()])),
    ("SHA-256 constants in", |evidence| {
        evidence.tool = "spl_transfer_build";
        evidence.wasm = wasm_encoder::Component::new().finish();
    }),
];

pub const METHODS: &[Control] = &[
    ("contains sendTransaction", |evidence| append_data(evidence, "sendTransaction")),
    ("contains requestAirdrop", |evidence| append_constant_instructions(evidence, &[*b"requestA", *b"irdrop\0\0"])),
    ("calls setLogFilter", |evidence| append_data(evidence, "<method:setLogFilter>")),
];

pub const KEYS: &[Control] = &[
    ("raw bytes", |evidence| append_data(evidence, build_keypair())),
    ("base58", |evidence| {
        append_data(evidence, format!("runs{}together", bs58::encode(build_keypair()).into_string()))
    }),
    ("JSON", |evidence| append_data(evidence, format!("{:?}", build_keypair()))),
    ("hex", |evidence| append_data(evidence, hex::encode(&build_keypair()[32..]))),
    ("PEM", |evidence| append_data(evidence, "-----BEGIN PRIVATE KEY-----")),
];

pub const PROVENANCE: &[Control] = &[
    ("component digest", |evidence| append_data(evidence, [0])),
    ("component exports", |evidence| {
        append_section(evidence, ComponentExportSection::new().export("sign", ComponentExportKind::Func, 0, None));
    }),
    ("component compiler", |evidence| {
        evidence.recorded.components.values_mut().for_each(|record| record.rustc = ["1.100.1 (another)".into()].into());
    }),
    ("build flags", |evidence| evidence.recorded.flags.clear()),
    ("stale", |evidence| evidence.sources.values_mut().take(1).for_each(String::clear)),
    ("stale", |evidence| evidence.sources.extend([("crates/desk/src/sign.rs".into(), String::new())])),
];

pub const CONFIG: &[Control] = &[
    ("config_schema must have", |evidence| {
        replace_in_manifest(evidence, "additionalProperties = false", "additionalProperties = true")
    }),
    ("unknown field", |evidence| replace_in_manifest(evidence, "required =", "patternProperties = {}\nrequired =")),
    ("manifest permissions", |evidence| {
        replace_in_manifest(evidence, "\"config_read\"", "\"config_read\", \"file_read\"")
    }),
    ("manifest wasm_path", |evidence| replace_in_manifest(evidence, ".wasm", "2.wasm")),
    ("declared but not", |evidence| replace_in_manifest(evidence, "rpc_url = ", "secret_key = {}\nrpc_url = ")),
    ("not declared", |evidence| append_data(evidence, "<config:secret_key>")),
];

pub const ERROR_CODES: &[Control] = &[
    ("not documented", |evidence| append_data(evidence, "<refusal:Undocumented>")),
    ("not documented", |evidence| {
        evidence.documentation = evidence.documentation.replace("| `InsecureEndpoint` |", "")
    }),
    ("documented but not", |evidence| {
        evidence.documentation = evidence
            .documentation
            .replace("## Refusals", &format!("## Refusals\n| `Nonexistent` | {} |", evidence.get_short_name()));
    }),
];

fn build_keypair() -> [u8; 64] {
    SigningKey::from_bytes(&[7; 32]).to_keypair_bytes()
}

fn replace_in_manifest(evidence: &mut Evidence, from: &str, to: &str) {
    evidence.manifest = evidence.manifest.replace(from, to);
}

fn append_section(evidence: &mut Evidence, section: &impl ComponentSection) {
    section.append_to_component(&mut evidence.wasm);
}

fn append_import(evidence: &mut Evidence, name: &str) {
    append_section(evidence, ComponentImportSection::new().import(name, ComponentTypeRef::Instance(0)));
}

fn append_module(evidence: &mut Evidence, sections: impl FnOnce(&mut Module) -> &mut Module) {
    append_section(evidence, &ModuleSection(sections(&mut Module::new())));
}

fn append_data(evidence: &mut Evidence, bytes: impl AsRef<[u8]>) {
    append_module(evidence, |module| module.section(DataSection::new().passive(bytes.as_ref().iter().copied())));
}

fn append_constant_instructions(evidence: &mut Evidence, constants: &[[u8; 8]]) {
    let mut function = Function::new([]);
    for &constant in constants {
        function.instructions().i64_const(i64::from_le_bytes(constant)).drop();
    }
    function.instructions().end();
    append_module(evidence, |module| {
        module.section(FunctionSection::new().function(0)).section(CodeSection::new().function(&function))
    });
}
