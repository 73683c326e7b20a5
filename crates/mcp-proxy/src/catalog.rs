use rmcp::model::{Prompt, Resource, ResourceTemplate, Tool};
use serde::{Deserialize, Serialize};

/// The tool, prompt and resource definitions that a server exposes to a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Catalog {
    pub tools: Vec<Tool>,
    pub prompts: Vec<Prompt>,
    pub resources: Vec<Resource>,
    pub resource_templates: Vec<ResourceTemplate>,
}

/// Returns the `locked` items that are unchanged and uniquely named in `live`, and appends other names to `drifted`.
fn filter_unchanged_items<T: Clone + PartialEq>(
    locked: &[T],
    live: &[T],
    get_name: fn(&T) -> &str,
    drifted: &mut Vec<String>,
) -> Vec<T> {
    let mut unchanged_items = Vec::new();
    for item in locked {
        let mut same_name_items = live.iter().filter(|other| get_name(other) == get_name(item));
        if same_name_items.next() == Some(item) && same_name_items.next().is_none() {
            unchanged_items.push(item.clone());
        } else {
            drifted.push(get_name(item).to_owned());
        }
    }
    unchanged_items
}

impl Catalog {
    /// Returns the items that are unchanged in `live`, and the names of the items that drifted.
    pub fn partition_items_by_drift(&self, live: &Self) -> (Self, Vec<String>) {
        let mut drifted = Vec::new();
        let (templates, live_templates) = (&self.resource_templates, &live.resource_templates);
        let verified = Self {
            tools: filter_unchanged_items(&self.tools, &live.tools, |tool| &tool.name, &mut drifted),
            prompts: filter_unchanged_items(&self.prompts, &live.prompts, |prompt| &prompt.name, &mut drifted),
            resources: filter_unchanged_items(&self.resources, &live.resources, |resource| &resource.uri, &mut drifted),
            resource_templates: filter_unchanged_items(
                templates,
                live_templates,
                |template| &template.uri_template,
                &mut drifted,
            ),
        };
        (verified, drifted)
    }

    pub fn has_resources(&self) -> bool {
        !self.resources.is_empty() || !self.resource_templates.is_empty()
    }

    pub fn has_resource(&self, uri: &str) -> bool {
        self.resources.iter().any(|resource| resource.uri == uri)
            || self.resource_templates.iter().any(|template| matches_template(&template.uri_template, uri))
    }
}

/// Matches `uri` against an RFC 6570 `template`: `{name}` matches one path segment, and other expressions match any
/// text. A `uri` that contains `..` never matches.
fn matches_template(template: &str, uri: &str) -> bool {
    let mut parts = template.split('{');
    let mut pattern = regex::escape(parts.next().unwrap_or_default());
    for (variable, literal) in parts.map(|part| part.split_once('}').unwrap_or((part, ""))) {
        let is_simple = variable.starts_with(|first: char| first.is_alphanumeric()) && !variable.ends_with('*');
        pattern += if is_simple { "[^/?#]+" } else { ".*" };
        pattern += &regex::escape(literal);
    }
    !percent_encoding::percent_decode_str(uri).decode_utf8_lossy().contains("..")
        && regex::Regex::new(&format!("^{pattern}$")).is_ok_and(|pattern| pattern.is_match(uri))
}

#[cfg(test)]
mod tests {
    use super::matches_template;

    #[test]
    fn matches_template_rejects_other_uris() {
        assert!(
            matches_template("notes://{id}/text", "notes://7/text")
                && matches_template("file:///docs/{+path}", "file:///docs/a/b")
        );
        for (template, uri) in [
            ("notes://{id}/text", "notes://7/8/text"),
            ("notes://{id}", "file://notes://7"),
            ("file:///docs/{+path}", "file:///docs/%2e%2e/key"),
        ] {
            assert!(!matches_template(template, uri), "{uri}");
        }
    }
}
