use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use tranchelock_console::Outcome;
use tranchelock_rpc::Signer;
use tranchelock_types::Failure;

#[derive(Args)]
pub struct Keygen {
    /// The file to write; it must not exist yet
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

impl Keygen {
    pub fn run(self) -> Result<Outcome, Failure> {
        let address = Signer::create_key_file(&self.output)?.address();
        let text =
            format!("{address}\nIts secret key is in {}. Keep a copy: it cannot be recovered.", self.output.display());
        Ok(Outcome::new(json!({ "address": address.to_string() }), text))
    }
}
