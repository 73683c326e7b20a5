//! Tokens and passwords in the credential files of package managers and git.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

/// A file name and a pattern whose first group captures the credential.
static FORMATS: LazyLock<[(&str, Regex); 5]> = LazyLock::new(|| {
    const NETRC: &str = r"^(?:[^#\n]*[ \t])?password\s+(\S+)";
    [
        (".npmrc", r"^[^#;=\n]*(?:_authToken|_auth|_password)[ \t]*=[ \t]*(\S+)"),
        (".pypirc", r"^[ \t]*password[ \t]*[=:][ \t]*(\S+)"),
        (".netrc", NETRC),
        ("_netrc", NETRC),
        (".git-credentials", r"://(?:[^\s:/@]*:)?([^\s/@]+)@"),
    ]
    .map(|(name, pattern)| (name, Regex::new(&format!("(?im-u){pattern}")).expect("the pattern is valid")))
});

pub(super) fn find_tokens(path: &str, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let file_name = path.rsplit('/').next().unwrap_or(path);
    FORMATS
        .iter()
        .filter(move |(name, _)| file_name.eq_ignore_ascii_case(name))
        .flat_map(|(_, pattern)| pattern.captures_iter(text).filter_map(|captures| captures.get(1)))
        .filter(|value| !is_placeholder(value.as_bytes()))
        .map(|value| value.range())
}

/// An empty string, `${VARIABLE}`, `<token>` or `{{ template }}`.
fn is_placeholder(value: &[u8]) -> bool {
    value.iter().find(|byte| !matches!(byte, b'"' | b'\'')).is_none_or(|byte| matches!(byte, b'$' | b'<' | b'{'))
}
