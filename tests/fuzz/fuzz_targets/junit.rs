//! Parsed JUnit test IDs are unique, and no test passes that a second XML parser reports as failed or skipped.
#![no_main]

#[path = "../../../crates/grader/src/runners/junit.rs"]
mod junit;

use std::collections::HashSet;

use roxmltree::{Document, Node};

fn is_test_case(node: &Node) -> bool {
    node.has_tag_name("testcase")
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(tests) = junit::parse_reports(&[input.to_vec()]) else { return };
    // With duplicate IDs, a passing test could mask a failing one.
    assert_eq!(tests.iter().map(|(id, _)| id).collect::<HashSet<_>>().len(), tests.len(), "{tests:?}");

    // The grader treats a namespace prefix as part of the tag name, and `roxmltree` does not.
    let text = str::from_utf8(input).ok().filter(|text| !text.contains(':'));
    let Some(document) = text.and_then(|text| Document::parse(text).ok()) else { return };
    let is_top_level_case =
        |case: &Node| is_test_case(case) && !case.ancestors().skip(1).any(|outer| is_test_case(&outer));
    let cases: Vec<_> = document.descendants().filter(is_top_level_case).collect();
    assert_eq!(cases.len(), tests.len());
    for (case, (id, passed)) in cases.iter().zip(&tests) {
        let is_failure_or_skip = |child: Node| ["failure", "error", "skipped"].contains(&child.tag_name().name());
        assert!(!(*passed && case.children().any(is_failure_or_skip)), "{id}");
    }
});
