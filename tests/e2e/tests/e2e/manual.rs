//! Runs the shell commands in the documentation, and checks its links.

use std::{fs, process::Command};

use tranchelock_e2e::{Postgres, get_binary_path, get_repository_root, run_command};

/// Returns the contents of the fenced code blocks in `page` that are tagged `language`.
fn extract_code_blocks(page: &str, language: &str) -> Vec<String> {
    let fence = format!("```{language}\n");
    page.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

fn read_page(name: &str) -> String {
    fs::read_to_string(get_repository_root().join("docs").join(name)).unwrap()
}

fn list_pages() -> Vec<std::path::PathBuf> {
    let file_list =
        run_command(Command::new("git").args(["ls-files", "*.md"]).current_dir(get_repository_root())).stdout;
    file_list.lines().map(|file| get_repository_root().join(file)).collect()
}

fn read_shell_blocks(name: &str) -> Vec<String> {
    let commands = extract_code_blocks(&read_page(name), "sh");
    assert!(!commands.is_empty(), "{name} has no sh code blocks");
    commands
}

/// Runs the commands of `install.md` and then `blocks` in one shell, in an empty directory. Returns stdout.
fn run_shell_blocks(blocks: &[Vec<String>]) -> String {
    let commands = read_shell_blocks("install.md").concat() + &blocks.concat().concat();
    let script = format!("set -euo pipefail\ntrap 'kill $(jobs -p) || true; wait' EXIT\n{commands}");
    let directory = tempfile::tempdir().unwrap();
    let path =
        format!("{}:{}", get_binary_path("tranchelock").with_file_name("").display(), std::env::var("PATH").unwrap());
    // `yes` confirms every prompt.
    let mut shell = Command::new("bash");
    shell.args(["-c", "yes | timeout 900 bash -c \"$0\"", &script]).env_remove("TRANCHELOCK_DATABASE_URL");
    shell.env("XDG_CACHE_HOME", directory.path().join("cache"));
    let output = run_command(shell.env("PATH", path).current_dir(&directory));
    assert_eq!(output.status, 0, "{}\n{}", output.stdout, output.stderr);
    output.stdout
}

/// Wraps a `command` that is not in the documentation as a code block.
fn create_extra_block(command: &str) -> Vec<String> {
    vec![format!("{command}\n")]
}

#[test]
fn sponsor_agent_and_owner_page_commands_succeed() {
    let [mut sponsor, api, agent, owner] =
        ["sponsor.md", "oracle-api.md", "agent.md", "owner.md"].map(read_shell_blocks);
    let collect_blocks = sponsor.split_off(3);
    let balances =
        create_extra_block("tranchelock-localnet fund \"$SUPPLIER\"; git -C stats show paid-work:src/mean.js");
    // Milestones that share a suite would pay twice for one solution.
    let suite_count = create_extra_block(
        r#"tranchelock vault show "$VAULT" --json | jq -r '"\([.tranches[].spec_hash] | unique | length) distinct suites"'"#,
    );
    let stdout = run_shell_blocks(&[sponsor, suite_count, api, agent, collect_blocks, owner, balances]);
    for expected in [
        "2 distinct suites",
        "\"reference_passed\": true",
        "milestone 0 paid 1.5 SOL",
        "The unreleased tranches are refunded",
        "has 101.3 SOL",
        "total / numbers.length",
    ] {
        assert!(stdout.contains(expected), "expected {expected:?} in stdout: {stdout}");
    }
}

#[test]
fn guard_audit_log_and_desk_page_commands_succeed() {
    let pages = ["owner.md", "guard.md", "audit-log.md", "desk.md"].map(read_shell_blocks);
    let stdout =
        run_shell_blocks(&[&pages[..], &[create_extra_block("tranchelock-localnet fund \"$SUPPLIER\"")]].concat());
    // 1.3 from the owner's page, 0.7 through the guard, 0.05 from the desk, and 100 from the faucet.
    assert!(stdout.contains("has 102.05 SOL"), "{stdout}");
}

#[test]
fn suites_page_commands_succeed() {
    let stdout = run_shell_blocks(&[read_shell_blocks("suites.md")]);
    assert!(stdout.lines().any(|line| line.starts_with("pass")), "{stdout}");
}

#[test]
fn operator_page_commands_succeed_and_restores_retain_suite() {
    let postgres = Postgres::start();
    let server = create_extra_block(&format!("POSTGRES={}", postgres.url.trim_end_matches("/postgres")));
    let brief = create_extra_block(
        r#"curl -sSf --noproxy '*' -o brief.tar \
            "$(jq -r .url started.json)/v1/suites/$SPONSOR/$(sha256sum sample.tar | cut -d ' ' -f 1)/brief""#,
    );
    let sqlite_restore = create_extra_block("stop; unset TRANCHELOCK_DATABASE_URL; rm -r service; start restored");
    let stdout = run_shell_blocks(&[server, read_shell_blocks("operator.md"), brief.clone(), sqlite_restore, brief]);
    // `jobs` lists the suite once initially and once after each restore.
    assert_eq!(stdout.matches("pass     suites/").count(), 3, "{stdout}");
}

#[test]
fn documented_commands_and_options_exist() {
    let mut checked_count = 0;
    for file in list_pages() {
        let page = fs::read_to_string(&file).unwrap();
        let code = [extract_code_blocks(&page, "sh"), extract_code_blocks(&page, "console")]
            .concat()
            .concat()
            .replace("\\\n", " ");
        for line in
            code.lines().map(|line| line.trim_start_matches("$ ")).filter(|line| line.starts_with("tranchelock"))
        {
            let words: Vec<_> = line.split_whitespace().take_while(|word| !["#", "|", "--"].contains(word)).collect();
            let help =
                |words: &[&str]| run_command(Command::new(get_binary_path(words[0])).arg("help").args(&words[1..]));
            let help_output =
                (1..=words.len().min(3)).rev().map(|depth| help(&words[..depth])).find(|help| help.status == 0);
            let help = help_output.unwrap().stdout;
            assert!(!help.contains("<COMMAND>"), "{}: unknown subcommand in: {line}", file.display());
            for option in words.iter().take_while(|word| !word.contains("$(")).filter(|word| word.starts_with("--")) {
                assert!(help.contains(option), "{}: unknown option {option} in: {line}", file.display());
            }
            checked_count += 1;
        }
    }
    assert!(checked_count > 30, "checked {checked_count} commands; expected more than 30");
}

#[test]
fn documentation_links_resolve() {
    for file in list_pages() {
        for link in fs::read_to_string(&file).unwrap().split("](").skip(1) {
            let target = link.split([')', '#']).next().unwrap();
            assert!(
                target.contains("://") || file.with_file_name("").join(target).exists(),
                "{}: {target}",
                file.display()
            );
        }
    }
}
