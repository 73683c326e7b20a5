/// Converts `title` to a URL path segment.
pub fn slugify(title: &str) -> String {
    title.to_lowercase().replace(' ', "-")
}
