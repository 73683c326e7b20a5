# Rust's test harness writes JUnit XML only as an unstable option, which this variable allows on a stable toolchain.
RUSTC_BOOTSTRAP=1 exec cargo test --lib -- -Z unstable-options --format junit > "$1"
