#[test]
fn slugify_joins_lowercase_words() {
    assert_eq!(slug::slugify("Hello World"), "hello-world");
}
