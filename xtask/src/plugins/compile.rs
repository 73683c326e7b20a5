use std::collections::BTreeMap;

use anyhow::Result;
use xshell::Shell;

use super::TOOLS;
use crate::toolchain::Toolchain;

/// Not `wasm32-wasip2`, whose standard library imports the environment, stdio and `exit` whether or not they are used.
pub const CARGO_ARGUMENTS: [&str; 4] =
    ["--release", "--target=wasm32-unknown-unknown", "-Zbuild-std=std,panic_abort", "-Zbuild-std-features="];

pub const RUSTC_FLAGS: [&str; 7] = [
    "-Zunstable-options",
    // Omitting panic messages keeps the build machine's paths out of the binary.
    "-Cpanic=immediate-abort",
    "-Zlocation-detail=none",
    // `wasm-component-ld` is distributed with rustc. It links a core Wasm module and encodes it as a component.
    "-Clinker=wasm-component-ld",
    "-Clinker-flavor=wasm-lld",
    "-Clink-arg=--compress-relocations",
    "-Clink-arg=--keep-section=producers",
];

pub fn compile_components(sh: &Shell) -> Result<BTreeMap<&'static str, Vec<u8>>> {
    let (toolchain, target) = (Toolchain::install(sh)?, crate::get_target_directory(sh).join("plugins"));
    toolchain
        .build_command(sh, "cargo")
        .args(["build", "--locked", "--manifest-path=plugins/Cargo.toml", "--examples"])
        .args(CARGO_ARGUMENTS)
        .env("CARGO_TARGET_DIR", &target)
        .env("RUSTC_WRAPPER", sh.current_dir().join("plugins/stable-rustc.sh"))
        .env("CARGO_ENCODED_RUSTFLAGS", RUSTC_FLAGS.join("\x1f"))
        .quiet()
        .run()?;
    let output_directory = target.join("wasm32-unknown-unknown/release/examples");
    TOOLS
        .into_iter()
        .map(|tool| Ok((tool, sh.read_binary_file(output_directory.join(format!("{tool}.wasm")))?)))
        .collect()
}
