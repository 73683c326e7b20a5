/// Converts `title` to a URL path segment.
pub fn slugify(title: &str) -> String {
    let spaced = title.to_lowercase().replace(|character: char| !character.is_alphanumeric(), " ");
    spaced.split_whitespace().collect::<Vec<_>>().join("-")
}
