//! Installs Debian packages. `sudo` runs only with the user's consent.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

/// Set to `1`, it consents to `sudo` in advance, for unattended runs.
const CONSENT_VARIABLE: &str = "TRANCHELOCK_ALLOW_SUDO";

pub fn install_packages(sh: &Shell, names: &[&str]) -> Result<()> {
    let names = names.join(" ");
    let mut command_line =
        format!("env DEBIAN_FRONTEND=noninteractive sh -c 'apt-get update -qq && apt-get install -y -qq {names}'");
    if cmd!(sh, "id -u").read()? != "0" {
        if sh.var(CONSENT_VARIABLE).is_ok_and(|value| value == "1") {
            command_line = format!("sudo --non-interactive {command_line}");
        } else {
            command_line = format!("sudo {command_line}");
            ensure!(
                request_consent(&command_line)?,
                "required packages are missing; run this, then retry:\n{command_line}"
            );
        }
    }
    cmd!(sh, "sh -c {command_line}")
        .quiet()
        .ignore_stdout()
        .run()
        .with_context(|| format!("required packages are missing; install them, then retry: {names}"))
}

/// Asks whether to run `command_line`. Returns false if there is no terminal.
fn request_consent(command_line: &str) -> Result<bool> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(false);
    }
    eprint!("Required packages are missing. This command installs them:\n{command_line}\nRun it? [y/N] ");
    let mut response = String::new();
    io::stdin().read_line(&mut response)?;
    Ok(matches!(response.trim().to_lowercase().as_str(), "y" | "yes"))
}
