//! Frames read from a sandbox never exceed `MAX_BODY_BYTES`, and each serializes back to its input bytes.
#![no_main]

#[expect(dead_code, reason = "the grader uses the rest")]
#[path = "../../../crates/sandbox/init/src/wire.rs"]
mod wire;

use wire::Frame;

/// Small enough for fuzz inputs to exceed.
const MAX_BODY_BYTES: usize = 300;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut rest, mut written) = (input, Vec::new());
    while let Ok(frame) = Frame::read(&mut rest, MAX_BODY_BYTES) {
        assert!(frame.body.len() <= MAX_BODY_BYTES);
        frame.write(&mut written).unwrap();
        assert_eq!(written, input[..input.len() - rest.len()]);

        assert_eq!(Frame::from_fields(frame.kind, frame.id, frame.split_fields()).body, frame.body);
        if let Some((mode, path, contents)) = frame.parse_file() {
            assert!(!mode.contains(&0) && !path.contains(&0));
            assert_eq!([mode, path, contents].join(&0), frame.body);
        }
        assert!(frame.parse_number::<u16>().is_none() || frame.body.is_ascii());
    }
});
