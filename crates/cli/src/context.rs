use clap::Args;
use serde_json::{Value, json};
use solana_pubkey::Pubkey;
use tranchelock_arguments::{ChainArgs, GraderArgs, KeypairArgs};
use tranchelock_console::{Console, Outcome};
use tranchelock_grader::Grader;
use tranchelock_rpc::Signer;
use tranchelock_sdk::{Chain, plan::Plan};
use tranchelock_types::{Failure, parse_address};

use crate::text::plan::{FormatFacts, format_plan};

/// Global command-line options.
#[derive(Args)]
pub struct Context {
    #[command(flatten)]
    pub console: Console,
    #[command(flatten)]
    pub chain: ChainArgs,
    #[command(flatten)]
    pub keypair: KeypairArgs,
}

/// An RPC client and the signer for its transactions.
pub struct Wallet {
    pub chain: Chain,
    pub signer: Signer,
    console: Console,
}

impl Context {
    /// Creates a grader that reports its progress to the console.
    pub fn create_grader(&self, sandbox: &GraderArgs) -> Result<Grader, Failure> {
        let console = self.console;
        Ok(sandbox.build_grader()?.with_progress(move |line| console.print_progress(line)))
    }

    pub fn load_wallet(&self) -> Result<Wallet, Failure> {
        Ok(Wallet { signer: self.keypair.load_signer()?, chain: self.chain.create_chain()?, console: self.console })
    }

    /// Parses `address`, or returns the address of `--keypair` if it is `None`.
    pub fn resolve_address(&self, address: Option<&str>) -> Result<Pubkey, Failure> {
        Ok(match address {
            Some(address) => parse_address("--address", address)?,
            None => self.keypair.load_signer()?.address(),
        })
    }
}

impl Wallet {
    pub fn get_address(&self) -> Pubkey {
        self.signer.address()
    }

    /// Prompts for confirmation, then calls [`Self::send_plan`].
    pub async fn execute_plan(
        &self,
        plan: &Plan<impl FormatFacts>,
        vault: &Pubkey,
        summary: &str,
        fields: Value,
    ) -> Result<Outcome, Failure> {
        self.console.require_confirmation(&format_plan(plan))?;
        self.send_plan(plan, vault, summary, fields).await
    }

    /// Sends each transaction of `plan`, and returns `fields` with `vault` and the first signature added.
    pub async fn send_plan<F>(
        &self,
        plan: &Plan<F>,
        vault: &Pubkey,
        summary: &str,
        mut fields: Value,
    ) -> Result<Outcome, Failure> {
        let (rpc, signers) = (&self.chain.rpc, [&self.signer]);
        let signature = rpc.send_instructions(&plan.instructions, &signers).await?;
        for instructions in &plan.follow_up_steps {
            rpc.send_instructions(instructions, &signers).await.map_err(|error| {
                let message = format!(
                    "The plan was partially applied (transaction {signature}); complete it with `spend set-policy`. {error}"
                );
                Failure { message, ..error.into() }
            })?;
        }
        fields["vault"] = json!(vault.to_string());
        fields["signature"] = json!(signature.to_string());
        Ok(Outcome::new(fields, format!("{summary}\n  vault        {vault}\n  transaction  {signature}")))
    }
}

#[derive(Args)]
pub struct VaultArg {
    /// The vault's address
    vault: String,
}

impl VaultArg {
    pub fn parse_address(&self) -> Result<Pubkey, Failure> {
        Ok(parse_address("VAULT", &self.vault)?)
    }
}
