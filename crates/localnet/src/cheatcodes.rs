//! Surfpool cheatcodes that load the program, set balances and advance the clock.

use anchor_lang::solana_program::program_pack::Pack;
use anchor_spl::token::spl_token::{self, state::Mint};
use serde_json::{Value, json};
use solana_pubkey::Pubkey;
use tranchelock_sdk::{
    Chain, Error, Result,
    asset::{fetch_asset, fetch_balance},
    time::Expiry,
};
use tranchelock_types::Asset;

const PROGRAM: &[u8] = include_bytes!("../../../programs/tranche-lock/dist/tranche_lock.so");
pub const MINT: Pubkey = Pubkey::from_str_const("TestToken1111111111111111111111111111111111");
const FUND_LAMPORTS: u64 = 100_000_000_000;
const FUND_TOKENS: &str = "1000";

/// Loads the program, and creates a test mint with six decimals and a freeze authority, like USDC.
pub async fn install_program_and_mint(chain: &Chain) -> Result<()> {
    chain
        .rpc
        .call_rpc::<Value>("surfnet_writeProgram", json!([chain.program.0.to_string(), hex::encode(PROGRAM), 0]))
        .await?;
    // Omitting the authority makes the program immutable.
    chain.rpc.call_rpc::<Value>("surfnet_setProgramAuthority", json!([chain.program.0.to_string()])).await?;

    // `supply` is large because `fund_address` sets balances without minting.
    let mint = Mint {
        supply: u64::MAX / 2,
        decimals: 6,
        is_initialized: true,
        freeze_authority: Some(MINT).into(),
        ..Mint::default()
    };
    let mut data = [0; Mint::LEN];
    mint.pack_into_slice(&mut data);
    let account = json!({"lamports": chain.rpc.fetch_rent_minimum(Mint::LEN).await?, "data": hex::encode(data), "owner": spl_token::ID.to_string()});
    chain.rpc.call_rpc::<Value>("surfnet_setAccount", json!([MINT.to_string(), account])).await?;
    Ok(())
}

/// Returns the new balances of `address`, in SOL and in the test token.
pub async fn fund_address(chain: &Chain, address: &Pubkey) -> Result<(String, String)> {
    let token = fetch_asset(chain, &MINT.to_string()).await?;
    let (lamports, tokens) =
        tokio::try_join!(fetch_balance(chain, &Asset::SOL, address), fetch_balance(chain, &token, address))?;
    let (lamports, tokens) =
        (lamports.saturating_add(FUND_LAMPORTS), tokens.saturating_add(token.parse_amount("amount", FUND_TOKENS)?));
    chain.rpc.call_rpc::<Value>("surfnet_setAccount", json!([address.to_string(), {"lamports": lamports}])).await?;
    chain
        .rpc
        .call_rpc::<Value>(
            "surfnet_setTokenAccount",
            json!([address.to_string(), MINT.to_string(), {"amount": tokens}]),
        )
        .await?;
    Ok((Asset::SOL.format_decimal(lamports), token.format_decimal(tokens)))
}

/// Returns the Clock sysvar's Unix timestamp after the update.
pub async fn advance_clock(chain: &Chain, time: Expiry) -> Result<i64> {
    let now = chain.rpc.fetch_unix_time().await?;
    let target = time.to_unix_time(now);
    if target <= now {
        return Err(Error::invalid_value("TIME", format!("Unix time {target} must be after the cluster time, {now}")));
    }
    chain
        .rpc
        .call_rpc::<Value>("surfnet_timeTravel", json!([{"absoluteTimestamp": target.saturating_mul(1_000)}]))
        .await?;
    Ok(chain.rpc.fetch_unix_time().await?)
}
