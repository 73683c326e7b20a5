//! Token accounts and balances, and the mint settings that can affect a payout.

use anchor_lang::solana_program::program_pack::Pack;
use anchor_spl::{
    associated_token::spl_associated_token_account::instruction::create_associated_token_account_idempotent,
    token_2022::spl_token_2022::{
        extension::{BaseStateWithExtensions, ExtensionType, StateWithExtensions, memo_transfer::memo_required},
        state,
    },
};
use solana_account::Account;
use solana_instruction::Instruction;
use solana_pubkey::Pubkey;
use tranche_lock::custody::{Custody, validate_escrow_mint};
use tranchelock_rpc::LAMPORTS_PER_SIGNATURE;
use tranchelock_types::{Asset, Cluster, Mint, parse_address};

use crate::{Chain, Error, Result};

/// The token account fields that determine whether a transfer to it succeeds.
#[derive(Clone, Copy, Debug)]
pub struct TokenAccount {
    pub mint: Pubkey,
    pub owner: Pubkey,
    pub amount: u64,
    pub frozen: bool,
    pub requires_memo: bool,
}

impl TokenAccount {
    pub fn from_account(account: &Account) -> Option<Self> {
        let state =
            StateWithExtensions::<state::Account>::unpack(&account.data).ok().filter(|_| is_token_owned(account))?;
        Some(Self {
            mint: state.base.mint,
            owner: state.base.owner,
            amount: state.base.amount,
            frozen: state.base.is_frozen(),
            requires_memo: memo_required(&state),
        })
    }
}

fn is_token_owned(account: &Account) -> bool {
    [anchor_spl::token::ID, anchor_spl::token_2022::ID].contains(&account.owner)
}

pub fn build_custody_asset(custody: &Custody, cluster: Cluster) -> Asset {
    if custody.is_sol() {
        return Asset::SOL;
    }
    Asset::from_mint(Mint { address: custody.mint, token_program: custody.token_program }, custody.decimals, cluster)
}

/// Returns the `Custody` that a vault stores for this asset in `token_account`.
pub fn build_custody(asset: &Asset, token_account: Pubkey) -> Custody {
    asset.mint.map_or(Custody::SOL, |mint| Custody {
        mint: mint.address,
        token_program: mint.token_program,
        token_account,
        decimals: asset.decimals,
    })
}

/// Builds an idempotent instruction that creates `wallet`'s associated token account. `None` for SOL.
pub fn build_create_account(asset: &Asset, payer: &Pubkey, wallet: &Pubkey) -> Option<Instruction> {
    asset.mint.map(|mint| create_associated_token_account_idempotent(payer, wallet, &mint.address, &mint.token_program))
}

/// Returns the balance of `account` in base units, or 0 if it does not exist.
pub fn read_balance(asset: &Asset, account: Option<&Account>) -> u64 {
    match asset.mint {
        None => account.map_or(0, |account| account.lamports),
        Some(_) => account.and_then(TokenAccount::from_account).map_or(0, |token_account| token_account.amount),
    }
}

/// The size of an associated token account: Token-2022 adds the immutable-owner extension.
fn compute_account_size(asset: &Asset) -> usize {
    let is_token_2022 = asset.mint.is_some_and(|mint| mint.token_program == anchor_spl::token_2022::ID);
    state::Account::LEN + if is_token_2022 { 5 } else { 0 }
}
/// Resolves `text`, which is `SOL`, `USDC` or a mint address.
pub async fn fetch_asset(chain: &Chain, text: &str) -> Result<Asset> {
    Ok(resolve_asset(chain, text).await?.0)
}

/// Like [`fetch_asset`], but rejects a mint that is unsafe to escrow.
pub async fn fetch_escrow_asset(chain: &Chain, text: &str) -> Result<Asset> {
    let (asset, mint) = resolve_asset(chain, text).await?;
    mint.map(|mint| validate_escrow_mint(&mint.data)).transpose()?;
    Ok(asset)
}

pub async fn fetch_custody_asset(chain: &Chain, custody: &Custody) -> Result<Asset> {
    Ok(if custody.is_sol() { Asset::SOL } else { build_custody_asset(custody, chain.rpc.fetch_cluster().await?) })
}

async fn resolve_asset(chain: &Chain, text: &str) -> Result<(Asset, Option<Account>)> {
    let invalid_asset = |reason: String| Error::invalid_value("asset", reason);
    let address = match text.trim().to_uppercase().as_str() {
        "SOL" => return Ok((Asset::SOL, None)),
        "USDC" => {
            let cluster = chain.rpc.fetch_cluster().await?;
            cluster
                .find_usdc_mint()
                .ok_or_else(|| invalid_asset(format!("cluster {cluster} has no USDC mint; specify a mint address")))?
        }
        _ => parse_address("asset", text).map_err(|_| invalid_asset("expected SOL, USDC or a mint address".into()))?,
    };
    let invalid_mint = || invalid_asset(format!("{address} is not a token mint on this cluster"));
    let [account] = chain.rpc.fetch_accounts([address]).await?;
    let account = account.filter(is_token_owned).ok_or_else(invalid_mint)?;
    let decimals = StateWithExtensions::<state::Mint>::unpack(&account.data).map_err(|_| invalid_mint())?.base.decimals;
    let asset =
        Asset::from_mint(Mint { address, token_program: account.owner }, decimals, chain.rpc.fetch_cluster().await?);
    Ok((asset, Some(account)))
}

pub async fn fetch_balance(chain: &Chain, asset: &Asset, wallet: &Pubkey) -> Result<u64> {
    let [account] = chain.rpc.fetch_accounts([asset.derive_account_address(wallet)]).await?;
    Ok(read_balance(asset, account.as_ref()))
}

/// Returns the rent, in lamports, for creating `wallet`'s token account: 0 if it exists or `asset` is SOL.
pub async fn fetch_account_creation_rent(chain: &Chain, asset: &Asset, wallet: &Pubkey) -> Result<u64> {
    if asset.mint.is_none() {
        return Ok(0);
    }
    match chain.rpc.fetch_accounts([asset.derive_account_address(wallet)]).await? {
        [Some(account)] if TokenAccount::from_account(&account).is_some() => Ok(0),
        _ => Ok(chain.rpc.fetch_rent_minimum(compute_account_size(asset)).await?),
    }
}

/// Returns `InsufficientBalance` unless `wallet` can pay `amount` of `asset`, `rent` and one signature fee.
pub async fn check_funds(chain: &Chain, wallet: &Pubkey, asset: &Asset, amount: u64, rent: u64) -> Result<()> {
    let [wallet_account, asset_account] =
        chain.rpc.fetch_accounts([*wallet, asset.derive_account_address(wallet)]).await?;
    let required_lamports = rent + LAMPORTS_PER_SIGNATURE;
    let required_lamports =
        if asset.mint.is_none() { required_lamports.saturating_add(amount) } else { required_lamports };
    for (asset, account, required, suffix) in
        [(&Asset::SOL, wallet_account, required_lamports, ", with rent and fees"), (asset, asset_account, amount, "")]
    {
        let balance = read_balance(asset, account.as_ref());
        if balance < required {
            let (balance, required) = (asset.format_amount(balance), asset.format_amount(required));
            return Err(tranchelock_rpc::Error::InsufficientBalance(format!(
                "{wallet} has {balance} and needs {required}{suffix}."
            ))
            .into());
        }
    }
    Ok(())
}

/// Rejects token accounts, mints, tranche vaults and programs in `addresses`: funds sent to them are unrecoverable.
pub async fn check_wallet_addresses(chain: &Chain, field: &str, addresses: &[Pubkey]) -> Result<()> {
    for (address, account) in addresses.iter().zip(chain.rpc.fetch_snapshot(addresses).await?.accounts) {
        let Some(account) = account else { continue };
        let is_tranche_vault =
            chain.program.decode_state::<tranche_lock::state::TrancheVault>(address, &account)?.is_some();
        let kind = match TokenAccount::from_account(&account) {
            Some(token_account) => format!("a token account of {}", token_account.owner),
            None if is_token_owned(&account) => "a mint".to_owned(),
            None if is_tranche_vault => "a tranche vault".to_owned(),
            None if account.executable || account.owner == solana_sdk_ids::sysvar::ID => {
                "a program or sysvar".to_owned()
            }
            None => continue,
        };
        return Err(Error::invalid_value(
            field,
            format!("{address} is {kind}, not a wallet; specify the wallet address"),
        ));
    }
    Ok(())
}

/// Returns a warning for each condition that can block or affect a transfer from token account `source` to `payee`.
pub async fn fetch_payout_risks(
    chain: &Chain,
    asset: &Asset,
    source: &Pubkey,
    payee: Option<&Pubkey>,
) -> Result<Vec<String>> {
    let Some(mint) = asset.mint else { return Ok(Vec::new()) };
    let destination = payee.map_or(*source, |payee| asset.derive_account_address(payee));
    let [mint_account, source, destination] = chain.rpc.fetch_accounts([mint.address, *source, destination]).await?;
    let data = mint_account.map(|account| account.data).unwrap_or_default();
    let state = StateWithExtensions::<state::Mint>::unpack(&data).map_err(|_| {
        chain.rpc.build_unavailable_error(&format!("mint account {} is missing or malformed", mint.address))
    })?;
    let [source, destination] =
        [source, destination].map(|account| account.as_ref().and_then(TokenAccount::from_account));
    let is_scaling_extension = |extension: &ExtensionType| {
        matches!(extension, ExtensionType::InterestBearingConfig | ExtensionType::ScaledUiAmount)
    };

    let mut risks = Vec::new();
    let mut add_risk = |applies: bool, risk: &str| risks.extend(applies.then(|| risk.to_owned()));
    add_risk(
        asset.symbol.is_none(),
        "The mint is unrecognised: its name and symbol are unverified, and the token may have no value.",
    );
    if let Some(authority) = Option::<Pubkey>::from(state.base.freeze_authority) {
        add_risk(
            true,
            &format!("The mint's freeze authority, {authority}, can stop payouts by freezing a token account."),
        );
    }
    add_risk(
        state.get_extension_types().is_ok_and(|extensions| extensions.iter().any(is_scaling_extension)),
        "Wallets scale this token's amounts by a factor that its issuer sets; the amounts shown here are unscaled.",
    );
    add_risk(
        source.is_some_and(|source| source.frozen),
        "The vault's token account is frozen: transfers from it fail until it is thawed.",
    );
    if let (Some(payee), Some(destination)) = (payee, destination) {
        add_risk(destination.frozen, "The payee's token account is frozen: transfers to it fail until it is thawed.");
        add_risk(
            destination.owner != *payee,
            "The payee's associated token account has a different owner, so payments to it fail.",
        );
        add_risk(
            destination.requires_memo,
            "The payee's token account requires memos; disable required memo transfers to receive payments.",
        );
    }
    Ok(risks)
}
