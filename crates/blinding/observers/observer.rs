// Records what the blinded tests observe, as text. It shares a process with the work, so nothing here is
// trusted. It compiles in every edition, and in a crate without `std`.

extern crate std;

use self::std::{fmt, format, fs, io::Write, panic, prelude::v1::*, process, thread};

const MAX_TEXT_BYTES: usize = 1 << 20;

/// A value's `Debug` or `Display` text. It is empty where the type has none.
pub struct Text(pub String);

pub struct Probe<'a, T: ?Sized + 'a>(pub &'a T);

// Method resolution prefers these two traits to `Fallback`, which takes one more reference.
pub trait WithDebug {
    fn tranchelock_debug(&self) -> Text;
}

pub trait WithDisplay {
    fn tranchelock_display(&self) -> Text;
}

pub trait Fallback {
    fn tranchelock_debug(&self) -> Text {
        Text(String::new())
    }

    fn tranchelock_display(&self) -> Text {
        Text(String::new())
    }
}

impl<T: fmt::Debug + ?Sized> WithDebug for Probe<'_, T> {
    fn tranchelock_debug(&self) -> Text {
        describe(self.0)
    }
}

impl<T: fmt::Display + ?Sized> WithDisplay for Probe<'_, T> {
    fn tranchelock_display(&self) -> Text {
        // The original test never calls `Display::fmt`, so it may be unimplemented and panic.
        Text(panic::catch_unwind(panic::AssertUnwindSafe(|| self.0.to_string())).unwrap_or_default())
    }
}

impl<T: ?Sized> Fallback for &Probe<'_, T> {}

impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Records whether the test panics.
pub struct PanicGuard(pub &'static str);

impl Drop for PanicGuard {
    fn drop(&mut self) {
        follow(self.0, thread::panicking());
    }
}

pub fn describe<T: fmt::Debug + ?Sized>(value: &T) -> Text {
    Text(format!("{:?}", value))
}

/// Encodes `texts` as JSON. A text longer than `MAX_TEXT_BYTES` is encoded as an empty string.
fn encode(texts: &[Text; 2]) -> String {
    let quote = |text: &str| {
        let mut quoted = String::new();
        for character in text.chars().take_while(|_| text.len() <= MAX_TEXT_BYTES) {
            match character {
                '"' | '\\' | '\0'..='\x1f' => quoted.push_str(&format!("\\u{:04x}", character as u32)),
                _ => quoted.push(character),
            }
        }
        quoted
    };
    format!("{{\"texts\":[\"{}\",\"{}\"]}}", quote(&texts[0].0), quote(&texts[1].0))
}

/// Records `values` under `label`. The call replaces a failure condition, so it returns `false`.
pub fn observe(label: &str, values: &[[Text; 2]]) -> bool {
    // The test harness names each thread after its test.
    let thread = thread::current();
    let test = thread.name().and_then(|name| name.rsplit("::").next()).unwrap_or("");
    let line = format!("/{}\t{}\t[{}]\n", test, label, values.iter().map(encode).collect::<Vec<_>>().join(","));
    let file = fs::OpenOptions::new().create(true).append(true).open(format!("OUTPUT_DIRECTORY/{}", process::id()));
    let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
    false
}

pub fn follow(label: &str, condition: bool) -> bool {
    observe(label, &[[describe(&condition), Text(String::new())]]);
    condition
}
