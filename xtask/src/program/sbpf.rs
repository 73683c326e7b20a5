//! Compiles the Anchor crate to sBPF v3 with stock rustc, its own LLVM and `sbpf-linker`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use xshell::{Shell, cmd};

use crate::toolchain::{RUST, Toolchain, install_crate, patch_file};

const LINKER_VERSION: &str = "0.2.6";
const TARGET: &str = "bpfel-solana";

const LLVM_OPTIONS: [&str; 6] = [
    "-bpf-stack-size=4096",
    "--bpf-max-stores-per-memfunc=10",
    // eBPF v4 instructions that sBPF lacks.
    "--disable-gotox",
    "--disable-ldsx",
    "--disable-movsx",
    "--disable-bswap",
];

/// Builds the program, with `program_id` as its ID if set, and returns the binary.
pub fn build_program(sh: &Shell, program_id: Option<&str>) -> Result<Vec<u8>> {
    let toolchain = Toolchain::install(sh)?;
    let (linker, target) = (install_crate(sh, "sbpf-linker", LINKER_VERSION)?, write_target_spec(sh, &toolchain)?);
    let std_source = toolchain.copy_std_source(sh)?;
    patch_std(sh, &std_source)?;

    let features = ["upstream-llvm,lean-entrypoint", if program_id.is_some() { ",custom-id" } else { "" }].concat();
    toolchain
        .build_command(sh, "cargo")
        .args(["rustc", "--locked", "--release", "--package", "tranche-lock", "--crate-type", "cdylib"])
        .args(["-Zjson-target-spec", "-Zbuild-std=std,panic_abort", "-Zbuild-std-features=", "--features", &features])
        .args([
            Path::new("--target"),
            &target,
            Path::new("--target-dir"),
            &crate::get_target_directory(sh).join("sbpf"),
        ])
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", std_source)
        // The second `target_os` in `flags` makes the build script of std treat the platform as unsupported.
        .env("RUSTC_BOOTSTRAP_SYNTHETIC_TARGET", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", build_rustc_flags(sh).join("\x1f"))
        .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
        .env("SBPF_LLVM", link_llvm(sh, &toolchain)?)
        .env("SBPF_LINKER", linker)
        .envs(program_id.map(|id| ("TRANCHE_LOCK_PROGRAM_ID", id)))
        .quiet()
        .run()?;
    Ok(sh.read_binary_file(
        crate::get_target_directory(sh).join("sbpf").join(TARGET).join("release/libtranche_lock.so"),
    )?)
}

fn build_rustc_flags(sh: &Shell) -> Vec<String> {
    let linker = sh.current_dir().join("xtask/src/program/link.sh");
    let compiler_flags = [
        "-Zunstable-options",
        "-Cpanic=immediate-abort",
        "-Crelocation-model=static",
        "-Ctarget-cpu=v4",
        "-Ctarget-feature=+allows-misaligned-mem-access",
        "--cfg=target_os=\"solana\"",
        "--cfg=target_feature=\"static-syscalls\"",
        "-Aexplicit_builtin_cfgs_in_flags",
    ];
    let linker_arguments =
        ["--arch=v3".into()].into_iter().chain(LLVM_OPTIONS.map(|option| format!("--llvm-args={option}")));
    let mut flags = Vec::from(compiler_flags.map(String::from));
    flags.push(format!("-Clinker={}", linker.display()));
    flags.extend(linker_arguments.map(|argument| format!("-Clink-arg={argument}")));
    flags
}

/// Returns a directory that holds only a symbolic link to rustc's LLVM. `sbpf-linker` tries to load each `libLLVM*`
/// on its library path, and warns about the linker script of that name in the sysroot.
fn link_llvm(sh: &Shell, toolchain: &Toolchain) -> Result<PathBuf> {
    let library = sh
        .read_dir(toolchain.sysroot.join("lib"))?
        .into_iter()
        .find(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libLLVM.")))
        .with_context(|| format!("{}/lib has no libLLVM shared library", toolchain.sysroot.display()))?;
    let directory = sh.create_dir(toolchain.cache_directory.join(format!("llvm-{RUST}")))?;
    cmd!(sh, "ln -sf {library} {directory}").quiet().run()?;
    Ok(directory)
}

/// The stock BPF target has no std. Calling its OS "zkvm" selects std's smallest single-threaded layer.
fn write_target_spec(sh: &Shell, toolchain: &Toolchain) -> Result<PathBuf> {
    let print_arguments = ["-Zunstable-options", "--print", "target-spec-json", "--target", "bpfel-unknown-none"];
    let mut target: Value = serde_json::from_str(&toolchain.build_command(sh, "rustc").args(print_arguments).read()?)?;
    target["os"] = json!("zkvm");
    target["atomic-cas"] = json!(true);
    target["min-atomic-width"] = json!(8);
    target["metadata"]["std"] = json!(true);
    let (path, text) = (toolchain.cache_directory.join(format!("{TARGET}.json")), target.to_string());
    if sh.read_file(&path).ok().as_ref() != Some(&text) {
        sh.write_file(&path, text)?;
    }
    Ok(path)
}

fn patch_std(sh: &Shell, library: &Path) -> Result<()> {
    // std's allocator requires a minimum alignment for this architecture.
    patch_file(
        sh,
        &library.join("std/src/sys/alloc/mod.rs"),
        "    target_arch = \"x86_64\",",
        " target_arch = \"bpf\",",
    )?;
    // Anchor uses a HashSet, and sBPF has neither randomness nor writable statics to seed one.
    let fixed_keys = " if cfg!(target_arch = \"bpf\") { return RandomState { k0: 0, k1: 0 }; }";
    patch_file(sh, &library.join("std/src/hash/random.rs"), "    pub fn new() -> RandomState {", fixed_keys)
}
