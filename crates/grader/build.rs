//! Declares the embedded Python package as a build input, which `include_dir!` does not do.

fn main() {
    println!("cargo::rerun-if-changed=python/tranchelock");
}
