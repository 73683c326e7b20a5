//! Reads the command trees of the three binaries from clap's `-h` output.

use std::{process::Command, sync::LazyLock};

use tranchelock_e2e::{get_binary_path, run_command};

pub static BINARIES: LazyLock<[CommandHelp; 3]> = LazyLock::new(|| {
    ["tranchelock", "tranchelock-oracle", "tranchelock-localnet"].map(|binary| CommandHelp::read(binary, &[]))
});

pub struct CommandHelp {
    /// The binary and its subcommands, such as `tranchelock vault create`.
    pub name: String,
    pub about: String,
    pub usage: String,
    pub arguments: Vec<ArgumentHelp>,
    pub subcommands: Vec<CommandHelp>,
}

/// The parsed help entry of an option or a positional argument.
#[derive(PartialEq)]
pub struct ArgumentHelp {
    /// The argument's usage syntax, such as `-u, --url <URL>` or `[LOG]`.
    pub syntax: String,
    pub description: String,
}

impl CommandHelp {
    fn read(binary: &str, path: &[&str]) -> Self {
        // clap prints the current value of an option's environment variable.
        let output = run_command(Command::new(get_binary_path(binary)).args(path).arg("-h").env_clear());
        assert_eq!(output.status, 0, "{output:#?}");
        let (about, rest) = output.stdout.split_once("Usage: ").unwrap();
        let mut sections = rest.split("\n\n");
        let mut command = Self {
            name: [&[binary], path].concat().join(" "),
            about: about.trim().into(),
            usage: sections.next().unwrap().into(),
            arguments: Vec::new(),
            subcommands: Vec::new(),
        };
        for section in sections {
            for line in section.lines().skip(1).map(str::trim) {
                let (syntax, description) = line.split_once("  ").unwrap_or((line, ""));
                if !section.starts_with("Commands:") {
                    assert!(syntax.starts_with(['-', '<', '[']), "{}: expected an argument: {line}", command.name);
                    command
                        .arguments
                        .push(ArgumentHelp { syntax: syntax.into(), description: description.trim().into() });
                } else if syntax != "help" {
                    command.subcommands.push(Self::read(binary, &[path, &[syntax]].concat()));
                }
            }
        }
        command.arguments.retain(|argument| argument.syntax != "-h, --help");
        command
    }

    /// Returns whether this command and all commands below it accept `argument`.
    pub fn accepts_argument_recursively(&self, argument: &ArgumentHelp) -> bool {
        self.arguments.contains(argument)
            && self.subcommands.iter().all(|command| command.accepts_argument_recursively(argument))
    }
}

impl ArgumentHelp {
    /// Returns `VALUE` if the description contains `[key: VALUE]`.
    pub fn find_annotation(&self, key: &str) -> Option<&str> {
        self.description.split_once(&format!("[{key}: "))?.1.split(']').next()
    }
}
