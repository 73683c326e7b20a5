//! Builds the first process of every sandbox. It is linked statically so that it runs in any runtime or image.
//!
//! Stable Cargo cannot depend on an executable, so a nested Cargo builds a generated package around the `init` library.
//! That package gets a copy of the workspace's lock file, and this crate depends on the same library, so the nested
//! build uses only locked versions that are already downloaded.

use std::{env, fs, io, path::PathBuf, process::Command};

const LOCK_FILE: &str = "../../Cargo.lock";
const MAIN_SOURCE: &str = "use tranchelock_sandbox_init::main;\n";

fn read_variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo did not set the environment variable {name}"))
}

fn format_manifest() -> String {
    let library_path = PathBuf::from(read_variable("CARGO_MANIFEST_DIR")).join("init");
    let library_path = library_path.display().to_string().replace('\\', r"\\").replace('"', r#"\""#);
    format!(
        r#"
        [workspace]

        [package]
        name = "init"
        edition = "2024"

        [dependencies]
        tranchelock-sandbox-init.path = "{library_path}"

        [profile.init]
        inherits = "release"
        opt-level = 2
        lto = true
        panic = "abort"
        strip = true
        "#
    )
}

fn main() -> io::Result<()> {
    for path in ["init/src", "init/Cargo.toml", LOCK_FILE] {
        println!("cargo::rerun-if-changed={path}");
    }
    let output_directory = PathBuf::from(read_variable("OUT_DIR"));
    if read_variable("CARGO_CFG_TARGET_OS") != "linux" {
        return Ok(());
    }

    let package_directory = output_directory.join("package");
    fs::create_dir_all(package_directory.join("src"))?;
    // Writing the same source again would change its modification time, and repeat the link step.
    let source_path = package_directory.join("src/main.rs");
    if !fs::read_to_string(&source_path).is_ok_and(|source| source == MAIN_SOURCE) {
        fs::write(source_path, MAIN_SOURCE)?;
    }
    fs::write(package_directory.join("Cargo.toml"), format_manifest())?;
    // `fs::copy` would keep a read-only mode, and Cargo must remove the unused packages from the copy.
    fs::write(package_directory.join("Cargo.lock"), fs::read(LOCK_FILE)?)?;

    let (target, target_directory) = (read_variable("TARGET"), output_directory.join("target"));
    let mut rustc_flags = vec!["-Ctarget-feature=+crt-static".to_owned()];
    rustc_flags.extend(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let status = Command::new(read_variable("CARGO"))
        .args(["build", "--profile=init", "--target", &target, "--manifest-path"])
        .arg(package_directory.join("Cargo.toml"))
        // The outer build holds the locks on its own directories.
        .env("CARGO_TARGET_DIR", &target_directory)
        .env("CARGO_BUILD_BUILD_DIR", &target_directory)
        .env("CARGO_ENCODED_RUSTFLAGS", rustc_flags.join("\x1f"))
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    assert!(
        status.success(),
        "cannot build the sandbox's init; it needs the static C library (libc6-dev on Debian, glibc-static on Fedora)"
    );
    fs::copy(target_directory.join(target).join("init/init"), output_directory.join("init")).map(drop)
}
