//! Detects a JUnit report that came from the submission, and that the test tool only copied.

use std::collections::{HashMap, HashSet};

use quick_xml::{Reader, events::Event};
use tranchelock_sandbox::wire::{Frame, Kind, mode};

/// All bytes that the submission has sent to the tests, by stream. The session's output limit bounds the size.
#[derive(Default)]
pub struct SubmissionOutput(HashMap<(u32, u8), Vec<u8>>);

impl SubmissionOutput {
    pub fn record_frame(&mut self, frame: &Frame) {
        let data = match (frame.kind, frame.parse_file()) {
            (Kind::Stdout | Kind::Stderr | Kind::Input, _) => &frame.body,
            (Kind::Sync, Some((mode::APPEND, _, contents))) => contents,
            _ => return,
        };
        self.0.entry((frame.id, frame.kind as u8)).or_default().extend(data);
    }

    /// The start tag of a test case in `reports` that also occurs in the submission's output.
    pub fn find_shared_test_case(&self, reports: &[Vec<u8>]) -> Option<String> {
        let fragments = self.0.values().flat_map(|stream| stream.split(|&byte| byte == b'<'));
        let tags = fragments.filter(|fragment| fragment.starts_with(b"testcase"));
        let submitted_tags: HashSet<_> = tags.map(|tag| trim_tag(&String::from_utf8_lossy(tag)).to_owned()).collect();
        if submitted_tags.is_empty() {
            return None;
        }
        // A substring search would also match submission output that a report quotes in a CDATA section.
        reports.iter().find_map(|report| {
            let xml = String::from_utf8_lossy(report);
            let mut reader = Reader::from_str(&xml);
            loop {
                match reader.read_event().ok()? {
                    Event::Start(tag) | Event::Empty(tag) if submitted_tags.contains(trim_tag(&tag)) => {
                        return Some(trim_tag(&tag).into());
                    }
                    Event::Eof => return None,
                    _ => {}
                }
            }
        })
    }
}

/// A tag's name and attributes, up to the first angle bracket.
fn trim_tag(tag: &str) -> &str {
    tag.split(['<', '>']).next().unwrap_or_default().trim_end_matches('/')
}
