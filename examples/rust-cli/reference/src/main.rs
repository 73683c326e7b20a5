use std::{env, process::ExitCode};

#[rustfmt::skip]
const NUMERALS: [(u16, &str); 13] = [
    (1000, "M"), (900, "CM"), (500, "D"), (400, "CD"), (100, "C"), (90, "XC"), (50, "L"), (40, "XL"),
    (10, "X"), (9, "IX"), (5, "V"), (4, "IV"), (1, "I"),
];

fn main() -> ExitCode {
    let Some(mut number @ 1..=3999) = env::args().nth(1).and_then(|word| word.parse::<u16>().ok()) else {
        eprintln!("usage: roman NUMBER, from 1 to 3999");
        return ExitCode::from(2);
    };
    for (value, numeral) in NUMERALS {
        print!("{}", numeral.repeat((number / value).into()));
        number %= value;
    }
    println!();
    ExitCode::SUCCESS
}
