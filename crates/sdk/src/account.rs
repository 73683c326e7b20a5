//! Fetches and decodes the accounts that the program owns.

use anchor_lang::ZeroCopy;
use solana_account::Account;
use solana_pubkey::Pubkey;
use tranchelock_rpc::AccountSnapshot;
use tranchelock_types::generate_random_bytes;

use crate::{Chain, Result};

/// A decoded account that the program owns, read at `slot`.
#[derive(Clone, Debug)]
pub struct ProgramAccount<T> {
    pub address: Pubkey,
    pub state: T,
    pub lamports: u64,
    pub slot: u64,
    pub unix_time: i64,
}

/// Fetches the program account of type `T` at `address`, if it exists.
pub async fn find_program_account<T: ZeroCopy>(chain: &Chain, address: &Pubkey) -> Result<Option<ProgramAccount<T>>> {
    let snapshot = chain.rpc.fetch_snapshot(&[*address]).await?;
    snapshot.accounts[0]
        .as_ref()
        .map_or(Ok(None), |account| decode_program_account(chain, *address, account, &snapshot))
}

/// Fetches the program accounts of type `T` that contain `key` at one of `offsets`, counted after the
/// discriminator.
pub(crate) async fn list_program_accounts<T: ZeroCopy>(
    chain: &Chain,
    key: &Pubkey,
    offsets: &[usize],
) -> Result<Vec<ProgramAccount<T>>> {
    let (snapshot, mut matches) = (chain.rpc.fetch_snapshot(&[]).await?, Vec::new());
    for offset in offsets {
        let filters = [(0, T::DISCRIMINATOR), (T::DISCRIMINATOR.len() + offset, key.as_ref())];
        for (address, account) in chain.rpc.fetch_program_accounts(&chain.program.0, &filters).await? {
            matches.extend(decode_program_account(chain, address, &account, &snapshot)?);
        }
    }
    matches.sort_by_key(|program_account| program_account.address);
    matches.dedup_by_key(|program_account| program_account.address);
    Ok(matches)
}

fn decode_program_account<T: ZeroCopy>(
    chain: &Chain,
    address: Pubkey,
    account: &Account,
    snapshot: &AccountSnapshot,
) -> Result<Option<ProgramAccount<T>>> {
    let state = chain.program.decode_state(&address, account)?;
    Ok(state.map(|state| ProgramAccount {
        address,
        state,
        lamports: account.lamports,
        slot: snapshot.slot,
        unix_time: snapshot.unix_time,
    }))
}

/// Returns a random 53-bit id, which JSON parsers that use `f64` represent exactly.
pub(crate) fn generate_vault_id() -> u64 {
    u64::from_le_bytes(generate_random_bytes()) >> 11
}
