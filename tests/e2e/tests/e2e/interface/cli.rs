//! The commands, flags, values and environment variables of the binaries, and `docs/cli.md`.

use super::{
    help::{ArgumentHelp, BINARIES, CommandHelp},
    snapshot::{Names, assert_file_is_current, assert_snapshot},
};

const REFERENCE_INTRODUCTION: &str = "\
# Command reference

<!-- Generated from the binaries' help: UPDATE_SNAPSHOTS=1 cargo test --workspace --test e2e interface::cli -->

Every command and option of [`tranchelock`](#tranchelock), [`tranchelock-oracle`](#tranchelock-oracle) and
[`tranchelock-localnet`](#tranchelock-localnet). Each command also takes `-h` for a summary and `--help` for the full text.
";

fn insert_names(names: &mut Names, command: &CommandHelp) {
    names.insert(command.name.clone());
    for (index, argument) in command.arguments.iter().enumerate() {
        // A placeholder such as `<FILE>` is help text, so only its presence is recorded.
        let syntax = match argument.syntax.split_once(['<', '[']) {
            None => argument.syntax.clone(),
            Some(("", _)) if argument.syntax.starts_with('[') => format!("[argument {index}]"),
            Some(("", _)) => format!("<argument {index}>"),
            Some((flags, _)) => format!("{flags}<value>"),
        };
        let repetition = if argument.syntax.ends_with("...") { "..." } else { "" };
        let name = format!("{} {syntax}{repetition}", command.name);
        let values = argument.find_annotation("possible values").into_iter().flat_map(|values| values.split(", "));
        names.extend(values.map(|value| format!("{name} value {value}")));
        names.extend(
            argument.find_annotation("env").map(|variable| format!("{name} env {}", variable.trim_end_matches('='))),
        );
        names.insert(name);
    }
    command.subcommands.iter().for_each(|subcommand| insert_names(names, subcommand));
}

/// Escapes Markdown syntax outside code spans.
fn escape_markdown(text: &str) -> String {
    let escape = |(index, part): (usize, &str)| match index % 2 {
        0 => part.replace('*', r"\*").replace('<', r"\<").replace('~', r"\~"),
        _ => part.to_owned(),
    };
    text.split('`').enumerate().map(escape).collect::<Vec<_>>().join("`")
}

fn render_arguments(arguments: &[&ArgumentHelp]) -> String {
    let render = |argument: &&ArgumentHelp| {
        let description = escape_markdown(&argument.description.replace("=]", "]"));
        let separator = if description.is_empty() { "" } else { ": " };
        format!("- `{}`{separator}{description}\n", argument.syntax)
    };
    arguments.iter().map(render).collect()
}

/// Appends the sections of `command` and its subcommands, omitting the `inherited` options.
fn render_command(page: &mut String, command: &CommandHelp, inherited: &[&ArgumentHelp]) {
    let heading = "#".repeat(command.name.split(' ').count() + 1);
    *page += &format!("\n{heading} {}\n\n{}.", command.name, escape_markdown(&command.about));
    if !command.usage.ends_with("<COMMAND>") {
        *page += &format!("\\\n`{}`", command.usage);
    }
    *page += "\n";
    let arguments = command.arguments.iter().filter(|argument| !inherited.contains(argument));
    let (global, local): (Vec<_>, Vec<_>) = arguments
        .partition(|argument| !command.subcommands.is_empty() && command.accepts_argument_recursively(argument));
    if !local.is_empty() {
        *page += &format!("\n{}", render_arguments(&local));
    }
    if !global.is_empty() {
        *page += &format!("\nOptions of every `{}` command:\n\n{}", command.name, render_arguments(&global));
    }
    for subcommand in &command.subcommands {
        render_command(page, subcommand, &[inherited, &global].concat());
    }
}

#[test]
fn commands_and_flags_match_snapshot() {
    let mut names = Names::new();
    BINARIES.iter().for_each(|binary| insert_names(&mut names, binary));
    assert_snapshot("cli.txt", &names);
}

#[test]
fn command_reference_matches_help_output() {
    let mut page = REFERENCE_INTRODUCTION.to_owned();
    BINARIES.iter().for_each(|binary| render_command(&mut page, binary, &[]));
    assert_file_is_current("docs/cli.md", &page, str::to_owned);
}
