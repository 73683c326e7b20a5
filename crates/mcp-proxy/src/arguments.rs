//! Argument validation for locked tools and prompts.

use std::sync::LazyLock;

use regex::Regex;
use rmcp::model::{JsonObject, Prompt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::{Host, Url};

/// Matches the start of a URL. Web schemes also match without `//`, because URL parsers accept that form.
static URL_START: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)[a-z][a-z0-9+.-]*://|\b(?:https?|wss?|ftp):[!-~]").expect("the regex literal is valid")
});
static URL_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)(?:url|uri|href|link|host|hostname|domain|endpoint|site)s?$")
        .expect("the regex literal is valid")
});

/// A host pattern: `example.com` matches that host only, and `*.example.com` matches its subdomains.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Domain(String);

impl TryFrom<String> for Domain {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim().trim_end_matches('.');
        let (wildcard, host) = text.strip_prefix("*.").map_or(("", text), |host| ("*.", host));
        let host = Host::parse(host).ok().filter(|_| !host.contains(['*', ',']));
        let host = host.ok_or("Invalid domain: expected example.com or *.example.com, without scheme, port or path")?;
        Ok(Self(format!("{wildcard}{host}")))
    }
}

impl Domain {
    fn matches_host(&self, host: &str) -> bool {
        self.0.strip_prefix('*').map_or(self.0 == host, |suffix| host.ends_with(suffix))
    }
}

/// Converts the argument list of `prompt` to a JSON Schema, so that it is validated like a tool.
pub fn build_prompt_schema(prompt: &Prompt) -> JsonObject {
    let properties = prompt.arguments.iter().flatten().map(|argument| (argument.name.clone(), json!({})));
    JsonObject::from_iter([("properties".into(), properties.collect())])
}

/// Whether `arguments` has a key that the locked `schema` does not declare, and that was therefore not reviewed.
pub fn has_undeclared_argument(schema: &JsonObject, arguments: &JsonObject) -> bool {
    let is_open = ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"]
        .iter()
        .any(|keyword| schema.get(*keyword).is_some_and(|value| *value != false));
    let declared = schema.get("properties").and_then(Value::as_object);
    !is_open && arguments.keys().any(|name| declared.is_none_or(|declared| !declared.contains_key(name)))
}

/// Whether the host of every URL in `arguments`, at any depth, matches `domains`.
pub fn are_arguments_allowed(domains: &[Domain], schema: &Value, arguments: &JsonObject) -> bool {
    arguments.iter().all(|(name, value)| {
        is_text_allowed(domains, name)
            && is_value_allowed(domains, &schema["properties"][name], URL_NAME.is_match(name), value)
    })
}

fn is_value_allowed(domains: &[Domain], schema: &Value, has_url_name: bool, value: &Value) -> bool {
    let is_url =
        has_url_name || matches!(schema["format"].as_str(), Some("uri" | "url" | "uri-reference" | "hostname"));
    match value {
        Value::Object(fields) => are_arguments_allowed(domains, schema, fields),
        Value::Array(items) => items.iter().all(|item| is_value_allowed(domains, &schema["items"], is_url, item)),
        Value::String(text) if is_url && !text.is_empty() => {
            // A server may interpret a bare host as a URL.
            let has_scheme = URL_START.find(text).is_some_and(|start| start.start() == 0);
            let url = if has_scheme { text.clone() } else { format!("https://{text}") };
            !text.contains(char::is_whitespace) && is_text_allowed(domains, &url)
        }
        Value::String(text) => {
            // URL parsers strip tabs and line breaks, so also check the host with those characters removed.
            let joined = text.trim().replace(['\t', '\r', '\n'], "");
            let is_one_url = URL_START.find(&joined).is_some_and(|start| start.start() == 0);
            is_text_allowed(domains, text) && (!is_one_url || is_url_allowed(domains, &joined))
        }
        _ => true,
    }
}

fn is_text_allowed(domains: &[Domain], text: &str) -> bool {
    URL_START.find_iter(text).all(|start| is_url_allowed(domains, &text[start.start()..]))
}

/// Whether the URL at the start of `text` matches `domains`. Rejects `@` and `\` in the authority, because URL parsers
/// interpret them inconsistently.
fn is_url_allowed(domains: &[Domain], text: &str) -> bool {
    let Some((_, rest)) = text.split_once("://").filter(|(scheme, _)| !scheme.contains([':', '/'])) else {
        return false;
    };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let host = authority.split(char::is_whitespace).next().unwrap_or_default();
    let url = Url::parse(&format!("https://{}", host.trim_end_matches(['.', ',', ';', ')', '"', '\'', '>'])));
    !authority.contains(['@', '\\'])
        && url
            .is_ok_and(|url| url.host_str().is_some_and(|host| domains.iter().any(|domain| domain.matches_host(host))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_allowed(arguments: Value) -> bool {
        let domains = [" Example.COM ", "*.docs.test"].map(|domain| Domain::try_from(domain.to_owned()).unwrap());
        let schema = json!({ "properties": { "target": { "format": "uri" } } });
        are_arguments_allowed(&domains, &schema, arguments.as_object().unwrap())
    }

    #[test]
    fn undeclared_argument_requires_open_schema() {
        for (schema, expected) in [
            (json!({ "properties": { "a": {} } }), false),
            (json!({ "additionalProperties": { "type": "string" } }), false),
            (json!({ "properties": { "b": {} } }), true),
            (json!({ "type": "object" }), true),
            (json!({ "type": "object", "additionalProperties": false }), true),
        ] {
            let arguments = JsonObject::from_iter([("a".into(), "1".into())]);
            assert_eq!(has_undeclared_argument(schema.as_object().unwrap(), &arguments), expected, "{schema}");
        }
    }

    #[test]
    fn domain_check_accepts_listed_hosts() {
        for url in ["https://example.com", "HTTP://EXAMPLE.com:8080/a@b?c", "https://a.docs.test/", "example.com/a"] {
            assert!(is_allowed(json!({ "url": url })), "{url}");
        }
        assert!(is_allowed(json!({ "text": "See (https://example.com). Note: a.b", "path": "/tmp/a.txt" })));
    }

    #[test]
    fn domain_check_rejects_unlisted_hosts() {
        for url in [
            "https://evil.test",
            "https://example.com.evil.test",
            "https://evilexample.com",
            "https://sub.example.com",
            "https://evildocs.test",
            "https://example.com@evil.test",
            "https://example.com @evil.test",
            "https://example.com\\@evil.test",
            "https://evil.test#example.com",
            "https://example.com\n.evil.test",
            "ht\ttps:/\n/evil.test",
            "https:evil.test/://example.com",
            "https://exаmple.com",
            "https://example.com/?next=https://evil.test",
            "file:///etc/hosts",
        ] {
            for arguments in [json!({ "url": url }), json!({ "a": [{ "b": url }] })] {
                assert!(!is_allowed(arguments), "{url}");
            }
        }
        for arguments in
            [json!({ "baseUrl": "evil.test" }), json!({ "target": "//evil.test" }), json!({ "urls": ["a.b"] })]
        {
            assert!(!is_allowed(arguments.clone()), "{arguments}");
        }
    }

    #[test]
    fn domain_parse_rejects_scheme_or_path() {
        for text in ["https://example.com", "example.com/a", "", "*", "a.com,b.com"] {
            assert!(Domain::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
