fn main() {
    todo!("see README.md");
}
