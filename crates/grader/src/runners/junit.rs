//! JUnit XML, as pytest, Node.js, Rust's test harness, Jest and Maven write it.

use std::collections::{HashMap, HashSet};

use quick_xml::{
    Reader,
    events::{BytesStart, Event},
};

const MAX_DEPTH: usize = 64;
const MAX_ID_BYTES: usize = 4096;
const MAX_TESTS: usize = 100_000;

type ParseError = Box<dyn std::error::Error>;

/// Returns each test case's id and whether it passed. Duplicate ids get a numeric suffix, so that each must pass.
pub fn parse_reports(reports: &[Vec<u8>]) -> Result<Vec<(String, bool)>, ParseError> {
    let mut tests = Vec::new();
    reports.iter().try_for_each(|report| parse_report(&String::from_utf8_lossy(report), &mut tests))?;
    let (mut assigned_ids, mut counts) = (HashSet::new(), HashMap::<String, usize>::new());
    for (id, _) in &mut tests {
        let name = id.clone();
        while !assigned_ids.insert(id.clone()) {
            let count = counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(2);
            *id = format!("{name} #{count}");
        }
    }
    Ok(tests)
}

fn parse_report(xml: &str, tests: &mut Vec<(String, bool)>) -> Result<(), ParseError> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    // The suite name of each open element, and the depth of the open test case.
    let (mut open_elements, mut case_depth) = (Vec::<String>::new(), None);
    loop {
        match reader.read_event()? {
            Event::Start(element) => {
                let tag = element.name().0;
                if let Some((depth, (_, passed))) = case_depth.zip(tests.last_mut()) {
                    // A passing test case may contain only these child elements.
                    let is_allowed = matches!(tag, "system-out" | "system-err" | "properties");
                    *passed &= is_allowed || open_elements.len() > depth + 1;
                } else if tag == "testcase" {
                    case_depth = Some(open_elements.len());
                    tests.push(parse_test_case(&element, &open_elements)?);
                }
                open_elements.push(if tag == "testsuite" { read_attribute(&element, "name")? } else { String::new() });
                if open_elements.len() > MAX_DEPTH || tests.len() > MAX_TESTS {
                    return Err(format!("it exceeds {MAX_TESTS} tests or depth {MAX_DEPTH}").into());
                }
            }
            Event::End(_) => {
                open_elements.pop();
                case_depth = case_depth.filter(|&depth| depth < open_elements.len());
            }
            Event::DocType(_) => return Err("DOCTYPE declarations are not allowed".into()),
            Event::Eof if open_elements.is_empty() => return Ok(()),
            Event::Eof => return Err("unexpected end of file inside an element".into()),
            _ => {}
        }
    }
}

fn read_attribute(element: &BytesStart, name: &str) -> Result<String, ParseError> {
    let Some(attribute_entry) = element.try_get_attribute(name)? else { return Ok(String::new()) };
    // Not `normalized_value`: it replaces tabs and newlines with spaces, which would change the ids in stored suites.
    Ok(quick_xml::escape::unescape(&attribute_entry.value)?.into())
}

fn parse_test_case(element: &BytesStart, suites: &[String]) -> Result<(String, bool), ParseError> {
    let case_parts = [read_attribute(element, "classname")?, read_attribute(element, "name")?];
    let mut parts: Vec<&str> =
        suites.iter().chain(&case_parts).map(String::as_str).filter(|part| !part.is_empty()).collect();
    parts.dedup();
    if parts.iter().map(|part| part.len()).sum::<usize>() > MAX_ID_BYTES {
        return Err(format!("a test id exceeds the limit of {MAX_ID_BYTES} bytes").into());
    }
    let has_passing_status = ["", "run", "passed", "pass", "ok"].contains(&read_attribute(element, "status")?.as_str());
    Ok((parts.join("::"), has_passing_status && element.try_get_attribute("failure")?.is_none()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_outcomes(xml: &str) -> Vec<(String, bool)> {
        parse_reports(&[xml.into()]).unwrap()
    }

    #[test]
    fn parse_fails_cases_with_failure_markers() {
        let tests = parse_outcomes(
            r#"<?xml version="1.0"?><testsuite name="s">
            <testcase name="a"><system-out>ok</system-out></testcase><testcase name="a"><failure/></testcase>
            <testcase name="b"><skipped/></testcase><testcase name="c"><error/></testcase>
            <testcase name="d"><flakyFailure/></testcase><testcase name="e" status="notrun"/></testsuite>"#,
        );
        assert_eq!(tests[..2], [("s::a".into(), true), ("s::a #2".into(), false)]);
        assert_eq!(tests.iter().filter(|(_, passed)| !passed).count(), 5);
    }

    #[test]
    fn parse_assigns_unique_ids() {
        let tests = parse_outcomes(r#"<r><testcase name="a"/><testcase name="a"/><testcase name="a #2"/></r>"#);
        assert_eq!(tests.iter().map(|(id, _)| id).collect::<Vec<_>>(), ["a", "a #2", "a #2 #2"]);
    }

    #[test]
    fn parse_preserves_whitespace_in_ids() {
        assert_eq!(parse_outcomes("<testcase name='a\tb\nc&#10;&lt;'/>")[0].0, "a\tb\nc\n<");
    }

    #[test]
    fn parse_rejects_entities_and_deep_nesting() {
        assert!(parse_reports(&[r#"<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>"#.into()]).is_err());
        for opening in ["<a>", "<a b='/>'>", "<a><!--</a>-->", "<a><![CDATA[</a>]]>"] {
            assert!(parse_reports(&[opening.repeat(200_000).into()]).is_err(), "{opening}");
        }
    }
}
