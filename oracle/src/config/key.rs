//! Loads the oracle's signer. There is no default key, and no fallback between a key file and an external signer.

use std::path::{Path, PathBuf};

use clap::Args;
use solana_pubkey::Pubkey;
use tranchelock_rpc::Signer;
use tranchelock_types::{Failure, parse_address};

#[derive(Args)]
pub struct KeyArgs {
    /// The oracle's key file, of mode 0600. There is no default
    #[arg(long, short, value_name = "FILE", conflicts_with = "signer_command")]
    pub keypair: Option<PathBuf>,
    /// A program that reads a message on stdin and prints its base58 signature; repeat it for each argument
    #[arg(long, value_name = "WORD", requires = "address", allow_hyphen_values = true)]
    pub signer_command: Option<Vec<String>>,
    /// The expected address of the key
    #[arg(long)]
    address: Option<String>,
}

impl KeyArgs {
    pub fn has_signer(&self) -> bool {
        self.keypair.is_some() || self.signer_command.is_some()
    }

    pub fn load_signer(&self) -> Result<Signer, Failure> {
        let address = self.address.as_deref().map(|address| parse_address("--address", address)).transpose()?;
        create_signer(self.keypair.as_deref(), self.signer_command.as_deref(), address)
    }
}

pub fn create_signer(
    file: Option<&Path>,
    command: Option<&[String]>,
    address: Option<Pubkey>,
) -> Result<Signer, Failure> {
    let signer = match (file, command, address) {
        (Some(file), None, _) => Signer::from_private_file(file)?,
        (None, Some(command), Some(address)) => Signer::from_command(address, command)?,
        _ => {
            let message =
                "An oracle has no default key. Pass either --keypair FILE or --signer-command with --address.";
            return Err(Failure::bad_input("NoKey", message));
        }
    };
    match address.filter(|address| *address != signer.address()) {
        Some(address) => Err(Failure::bad_input(
            "WrongKey",
            format!("The key's address is {}; expected the oracle's address {address}.", signer.address()),
        )),
        None => Ok(signer),
    }
}
