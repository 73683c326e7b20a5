#![cfg(test)]

use std::{env, process::Command};

/// The exit status and standard output of the submission.
fn roman(argument: &str) -> (Option<i32>, String) {
    let output = Command::new(env::var("SUBMISSION").unwrap()).arg(argument).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn writes_numerals() {
    for (number, numeral) in [("1", "I"), ("49", "XLIX"), ("1994", "MCMXCIV"), ("3999", "MMMCMXCIX")] {
        assert_eq!(roman(number), (Some(0), format!("{numeral}\n")));
    }
}

#[test]
fn refuses_anything_else() {
    for argument in ["0", "4000", "-1", "ten"] {
        assert_eq!(roman(argument), (Some(2), String::new()));
    }
}
