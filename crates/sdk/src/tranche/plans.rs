//! Tranche vault plans. Each is validated with the program's checks, and simulated.

use anchor_lang::solana_program::program_pack::Pack;
use anchor_spl::token::spl_token;
use futures_util::TryFutureExt;
use solana_pubkey::Pubkey;
use tranche_lock::{
    Payload, VaultError,
    state::{SpendVault, Terms, TrancheVault},
};
use tranchelock_types::{Asset, Cluster};

use crate::{
    Chain, Deployment, Error, Result,
    account::{ProgramAccount, find_program_account, generate_vault_id},
    asset::{TokenAccount, check_funds, check_wallet_addresses, fetch_asset, fetch_custody_asset, fetch_escrow_asset},
    plan::{Plan, PlanBuilder, Warning},
    program::fetch_deployment,
    time::format_deadline,
    tranche::{Proof, TermsFile, fetch_tranche_vault},
};

#[derive(Clone)]
pub struct VaultCreation {
    pub address: Pubkey,
    pub cluster: Cluster,
    pub deployment: Deployment,
    pub asset: Asset,
    pub terms: Terms,
    /// The sum of the tranches, in base units.
    pub total: u64,
    /// The rent for the new accounts, in lamports.
    pub rent: u64,
    /// The cluster's Unix time.
    pub now: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct TrancheRelease {
    pub asset: Asset,
    pub payload: Payload,
}

#[derive(Clone, Copy, Debug)]
pub struct Clawback {
    pub address: Pubkey,
    pub asset: Asset,
    /// The amount to transfer, in base units.
    pub amount: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct VaultClosure {
    pub address: Pubkey,
    /// The balance of the vault account, including its rent.
    pub lamports: u64,
}

/// `vault_id` defaults to a random id.
pub async fn plan_tranche_vault(
    chain: &Chain,
    sponsor: &Pubkey,
    terms_file: &TermsFile,
    vault_id: Option<u64>,
) -> Result<Plan<VaultCreation>> {
    let (asset, now, rent_minimum, deployment) = tokio::try_join!(
        fetch_escrow_asset(chain, &terms_file.asset),
        chain.rpc.fetch_unix_time().err_into::<Error>(),
        chain.rpc.fetch_rent_minimum(0).err_into::<Error>(),
        fetch_deployment(chain,)
    )?;
    let amounts = terms_file
        .milestones
        .iter()
        .enumerate()
        .map(|(index, milestone)| asset.parse_amount(&format!("milestone {index}"), &milestone.amount));
    let terms = Terms {
        agent: terms_file.agent,
        oracle: terms_file.oracle,
        expires_at: terms_file.expires.to_unix_time(now),
        amounts: amounts.collect::<Result<_, _>>()?,
        spec_hashes: terms_file.milestones.iter().map(|milestone| milestone.spec_hash).collect(),
    };
    let total = terms.validate_and_sum_amounts(now, if asset.mint.is_some() { 0 } else { rent_minimum }).map_err(
        |vault_error| match vault_error {
            VaultError::BelowRentMinimum => Error::from_vault_error(
                vault_error,
                &format!("The minimum is {}.", Asset::SOL.format_amount(rent_minimum)),
            ),
            vault_error => vault_error.into(),
        },
    );
    let total = total.map_err(|error| error.into_invalid_value("terms"))?;
    check_agent_payable(chain, &terms.agent, &asset).await?;

    let vault_id = vault_id.unwrap_or_else(generate_vault_id);
    let address = chain.program.derive_tranche_vault_address(sponsor, vault_id);
    if find_program_account::<TrancheVault>(chain, &address).await?.is_some() {
        return Err(Error::invalid_value("vault id", format!("vault {address} already exists with this id")));
    }
    let token_rent =
        if asset.mint.is_some() { chain.rpc.fetch_rent_minimum(spl_token::state::Account::LEN).await? } else { 0 };
    let rent = chain.rpc.fetch_rent_minimum(TrancheVault::SPACE).await? + token_rent;
    check_funds(chain, sponsor, &asset, total, rent).await?;

    let mut builder = PlanBuilder::new(chain, sponsor);
    builder.warnings.extend((terms.agent == terms.oracle).then_some(Warning::AgentIsOracle));
    let initialize = chain.program.build_initialize_vault(sponsor, vault_id, &asset, &terms);
    let cluster = chain.rpc.fetch_cluster().await?;
    builder
        .build(VaultCreation { address, cluster, deployment, asset, terms, total, rent, now }, vec![initialize])
        .await
}

async fn check_agent_payable(chain: &Chain, agent: &Pubkey, asset: &Asset) -> Result<()> {
    check_wallet_addresses(chain, "agent", &[*agent]).await?;
    let Some(vault) = find_program_account::<SpendVault>(chain, agent).await? else { return Ok(()) };
    let vault_asset = fetch_custody_asset(chain, &vault.state.custody).await?;
    if vault_asset != *asset {
        return Err(Error::invalid_value(
            "agent",
            format!(
                "the spend vault's asset is {}, so it cannot spend {}",
                vault_asset.format_name(),
                asset.format_name()
            ),
        ));
    }
    Ok(())
}

/// `payer` can be any account: it pays the fee, and the rent of the agent's token account if that is missing.
pub async fn plan_release(chain: &Chain, payer: &Pubkey, proof: &Proof) -> Result<Plan<TrancheRelease>> {
    let ProgramAccount { address, state: vault, unix_time: now, .. } =
        fetch_tranche_vault(chain, &proof.payload.vault).await?;
    let payload =
        vault.build_release_payload(&address, proof.payload.milestone_idx, proof.payload.submission_hash, now)?;
    if !proof.has_valid_signature() {
        return Err(Error::InvalidProofSignature);
    }
    let asset = fetch_custody_asset(chain, &vault.custody).await?;
    let mut builder = PlanBuilder::new(chain, payer);
    builder.prepare_token_account(&asset, &vault.agent).await?;
    let release = chain.program.build_release_tranche(&address, &vault, &proof.payload);
    builder.build(TrancheRelease { asset, payload }, vec![proof.build_verify_instruction(), release]).await
}

pub async fn plan_clawback(chain: &Chain, sponsor: &Pubkey, address: &Pubkey) -> Result<Plan<Clawback>> {
    let (ProgramAccount { state: vault, unix_time: now, .. }, asset) =
        fetch_sponsored_vault(chain, sponsor, address).await?;
    let amount = vault.compute_refundable_amount(now).map_err(|vault_error| match vault_error {
        VaultError::VaultNotExpired => Error::from_vault_error(
            vault_error,
            &format!("The vault expires at {}.", format_deadline(vault.expires_at, now)),
        ),
        vault_error => vault_error.into(),
    })?;
    let mut builder = PlanBuilder::new(chain, sponsor);
    let clawback = chain.program.build_clawback(address, &vault, builder.prepare_refund_account(&asset).await?);
    builder.build(Clawback { address: *address, asset, amount }, vec![clawback]).await
}

pub async fn plan_close(chain: &Chain, sponsor: &Pubkey, address: &Pubkey) -> Result<Plan<VaultClosure>> {
    let (ProgramAccount { state: vault, lamports, .. }, asset) = fetch_sponsored_vault(chain, sponsor, address).await?;
    vault.check_closable()?;
    let mut builder = PlanBuilder::new(chain, sponsor);
    let destination = builder.prepare_refund_account(&asset).await?;

    // Only the vault's mint and USDC are recovered, because an untrusted mint could make `close_vault` fail.
    let mut trusted_assets = Vec::from_iter(asset.mint.map(|_| asset));
    if chain.rpc.fetch_cluster().await?.find_usdc_mint().is_some_and(|usdc| usdc != vault.custody.mint) {
        trusted_assets.push(fetch_asset(chain, "USDC").await?);
    }
    let mut extra_token_accounts = Vec::new();
    for extra_asset in trusted_assets {
        let [account] = chain.rpc.fetch_accounts([extra_asset.derive_account_address(address)]).await?;
        if account
            .as_ref()
            .and_then(TokenAccount::from_account)
            .is_some_and(|token_account| token_account.amount > 0 && !token_account.frozen)
        {
            let refund_account =
                if extra_asset == asset { destination } else { builder.prepare_refund_account(&extra_asset).await? };
            extra_token_accounts.push((extra_asset, refund_account));
        }
    }
    let close = chain.program.build_close_vault(address, &vault, destination, &extra_token_accounts);
    builder.build(VaultClosure { address: *address, lamports }, vec![close]).await
}

async fn fetch_sponsored_vault(
    chain: &Chain,
    sponsor: &Pubkey,
    address: &Pubkey,
) -> Result<(ProgramAccount<TrancheVault>, Asset)> {
    let vault = fetch_tranche_vault(chain, address).await?;
    if vault.state.sponsor != *sponsor {
        return Err(Error::from_vault_error(
            VaultError::NotSponsor,
            &format!("The sponsor is {}.", vault.state.sponsor),
        ));
    }
    let asset = fetch_custody_asset(chain, &vault.state.custody).await?;
    Ok((vault, asset))
}
