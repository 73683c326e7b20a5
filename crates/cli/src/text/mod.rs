//! Formats the plans and views of the library crates for the terminal.

pub mod desk;
pub mod oracle;
pub mod plan;
pub mod spend;
pub mod tranche;

use tranchelock_sdk::Deployment;

fn format_deployment(Deployment { program_id, upgradeable, upgrade_authority }: &Deployment) -> String {
    match (upgrade_authority, upgradeable) {
        (Some(authority), _) => format!("{program_id}, which {authority} can still upgrade"),
        (None, true) => format!("{program_id}, under a loader that may allow upgrades"),
        (None, false) => format!("{program_id}, which can no longer be upgraded"),
    }
}
