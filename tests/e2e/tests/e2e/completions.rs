use std::process::Command;

use tranchelock_e2e::{get_binary_path, run_command};

#[test]
fn bash_completes_commands_and_options() {
    let script = r#"
        source <("$0" completions bash)
        COMP_WORDS=(tranchelock "$@") COMP_CWORD=$#
        _tranchelock tranchelock "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo -n "${COMPREPLY[@]}""#;
    let complete = |words: &[&str]| {
        run_command(Command::new("bash").args(["-c", script]).arg(get_binary_path("tranchelock")).args(words))
    };
    assert_eq!(complete(&["vault", "cla"]).stdout, "clawback");
    assert_eq!(complete(&["spend", "pay", "--am"]).stdout, "--amount");
}
