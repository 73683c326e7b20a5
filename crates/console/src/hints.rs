//! The command or flag that resolves an error. A library's message names neither, since the library has other callers.

use tranchelock_types::Failure;

fn find_hint(error_code: &str) -> Option<&'static str> {
    Some(match error_code {
        "BaseCommitMissing" => "Fetch that commit, or pass --repository DIR.",
        "ConfigExists" => "Edit it, or pass another path with --config.",
        "InvalidCheckpoint" => "Create one with `tranchelock audit verify --json`.",
        "KeyInRepository" => "Remove them, or pass --allow-key PATH for each file that is meant to be public.",
        "LocalDevNotAllowed" => "Pass --allow-local-dev to enable it.",
        "NoSuchHold" => "Run `tranchelock guard holds`.",
        "NotAProject" => "Use --output DIR.",
        "NotAWorkingCopy" => {
            "Create one with `tranchelock vault brief VAULT --output DIR`, for a vault whose suite is a repository."
        }
        "OracleNotKnown" => "Pass --oracle URL.",
        "OracleNotTrusted" => "If you trust that operator, run `tranchelock oracle trust URL` or pass --oracle URL.",
        "OtherCluster" => "Check --url.",
        "ProgramNotDeployed" => "Check --url and --program-id.",
        "TransactionExpired" => "Retry, optionally with a higher --max-priority-fee.",
        "WrongWorkingCopy" => {
            "Check the vault's address, or run `tranchelock vault brief` with a new directory and copy your changes there."
        }
        _ => return None,
    })
}

/// For a hint that depends on the error's subject, or on a code that errors without a subject share.
fn find_subject_hint(error_code: &str, subject: &str) -> Option<String> {
    Some(match error_code {
        "DependenciesMissing" => format!("Run `tranchelock vault brief VAULT --output {subject}` again."),
        "InvalidValue" if subject == "vault history" => "Pass --vault-id.".into(),
        "InvalidValue" if subject.starts_with("suite of milestone") => "Pack it with `tranchelock suite pack`.".into(),
        "NodeUnavailable" => "Check --url, or retry.".into(),
        "NotTheAgent" | "WrongSigner" => "Check --keypair.".into(),
        "PayeeNotTrusted" => format!("If you work for that owner, run `tranchelock payee trust {subject}`."),
        "VaultNotFound" => "Check the address, --url and --program-id; it may also have been closed.".into(),
        _ => return None,
    })
}

/// Returns the flag that sets a library's `field`.
fn find_flag(field: &str) -> Option<&'static str> {
    Some(match field {
        "milestone index" => "--milestone",
        "nonce seed" => "--name",
        "program id" => "--program-id",
        "release signature" => "--release",
        "RPC URL" => "--url",
        "vault id" => "--vault-id",
        _ => return None,
    })
}

/// Appends the hint for `failure` to its message, and names an invalid value by its flag.
pub fn add_hint(mut failure: Failure) -> Failure {
    let (code, subject) = (failure.code.as_str(), failure.subject.as_deref());
    if let Some(field) = subject.filter(|_| code == "InvalidValue")
        && let Some(flag) = find_flag(field)
    {
        failure.message = failure.message.replacen(field, flag, 1);
    }
    if let Some(hint) = find_hint(code).map(String::from).or_else(|| find_subject_hint(code, subject?)) {
        failure.message = format!("{} {hint}", failure.message);
    }
    failure
}

#[cfg(test)]
mod tests {
    use tranchelock_types::InvalidValue;

    use super::*;

    #[test]
    fn add_hint_names_invalid_value_by_its_flag() {
        assert_eq!(add_hint(InvalidValue::new("RPC URL", "expected a URL").into()).message, "--url: expected a URL.");
        assert_eq!(add_hint(InvalidValue::new("agent", "expected a key").into()).message, "agent: expected a key.");
    }

    #[test]
    fn add_hint_names_subject() {
        let failure = Failure::refused("PayeeNotTrusted", "Not pinned.").with_subject("ADDRESS");
        assert!(add_hint(failure).message.ends_with("run `tranchelock payee trust ADDRESS`."));
    }

    #[test]
    fn add_hint_skips_shared_code_without_subject() {
        assert_eq!(add_hint(Failure::refused("WrongSigner", "Another key signed.")).message, "Another key signed.");
    }
}
