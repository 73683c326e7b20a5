use clap::Subcommand;
use serde_json::json;
use tranchelock_console::Outcome;
use tranchelock_oracle_client::PayeePin;
use tranchelock_sdk::spend::fetch_spend_vault_account;
use tranchelock_types::Failure;

use super::open_pin_store;
use crate::{Context, context::VaultArg};

#[derive(Subcommand)]
pub enum Command {
    /// Allow `submit` for tranche vaults that pay into this spend vault
    Trust(VaultArg),
    /// List the spend vaults that you have pinned
    List,
    /// Remove a spend vault's pin
    Forget(VaultArg),
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Outcome, Failure> {
        match self {
            Self::Trust(vault) => {
                let payee = vault.parse_address()?;
                let owner = fetch_spend_vault_account(&context.chain.create_chain()?, &payee).await?.state.owner;
                context.console.require_confirmation(&format!(
                    "Let your work be paid into spend vault {payee}. Its owner, {owner}, can withdraw all of it."
                ))?;
                let pin = PayeePin { payee, owner };
                open_pin_store().trust_payee(&pin)?;
                Ok(Outcome::new(json!(pin), format!("Pinned spend vault {payee}.")))
            }
            Self::List => {
                let payees = open_pin_store().list_payees()?;
                let lines = payees.iter().map(|pin| format!("{}  owned by {}", pin.payee, pin.owner));
                Ok(Outcome::from_lines(json!({ "payees": payees }), lines, "No spend vault is pinned."))
            }
            Self::Forget(vault) => {
                let payee = vault.parse_address()?;
                if !open_pin_store().remove_payee(&payee)? {
                    let message = format!("Spend vault {payee} is not pinned. Run `payee list` to list the pins.");
                    return Err(Failure::bad_input("NotPinned", message));
                }
                Ok(Outcome::new(json!({ "forgotten": [payee.to_string()] }), format!("Unpinned {payee}.")))
            }
        }
    }
}
