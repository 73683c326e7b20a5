fn main() {
    // `sqlx::migrate!` embeds `migrations/`, but cannot make cargo rebuild when a file is added to it.
    println!("cargo::rerun-if-changed=migrations");
}
