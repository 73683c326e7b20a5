use tranchelock_sdk::plan::{Plan, Warning};
use tranchelock_types::Asset;

/// The facts of a plan, as the text of its confirmation prompt.
pub trait FormatFacts {
    fn format_facts(&self) -> String;
}

pub fn format_plan(plan: &Plan<impl FormatFacts>) -> String {
    let warnings = plan.warnings.iter().map(|warning| format!("\n  {}", format_warning(warning)));
    plan.facts.format_facts() + &warnings.collect::<String>()
}

fn format_warning(warning: &Warning) -> String {
    match warning {
        Warning::TokenAccountRent { wallet, lamports } => {
            format!("You also pay {} to create the token account of {wallet}.", Asset::SOL.format_amount(*lamports))
        }
        Warning::RefundRedirected { destination } => {
            format!("Your associated token account cannot receive transfers, so the destination is {destination}.")
        }
        Warning::AgentIsOracle => {
            "warning: the agent is its own oracle, so it can pay itself without doing the work.".into()
        }
    }
}
