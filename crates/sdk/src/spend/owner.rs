//! Transaction plans for the operations of a spend vault's owner.

use futures_util::TryFutureExt;
use solana_pubkey::Pubkey;
use solana_system_interface::instruction::transfer;
use tranche_lock::{
    VaultError,
    state::{Limits, Payment, Request, SpendVault},
};
use tranchelock_types::{Asset, Cluster};

use crate::{
    Chain, Deployment, Error, Result,
    account::{find_program_account, generate_vault_id},
    asset::{
        check_funds, check_wallet_addresses, fetch_account_creation_rent, fetch_asset, fetch_balance,
        fetch_custody_asset, fetch_escrow_asset,
    },
    plan::{Plan, PlanBuilder},
    program::fetch_deployment,
    spend::{
        FundedSpendVault, PolicyFile, SpendInstructionBuilder,
        allowlist::{PolicyStep, split_initial_allowlist, split_policy_change, subtract_payees},
        attach_memo_and_reference, fetch_spend_vault,
    },
};

#[derive(Clone, Debug)]
pub struct SpendVaultCreation {
    pub vault: SpendInstructionBuilder,
    pub cluster: Cluster,
    pub deployment: Deployment,
    pub policy: PolicyFile,
    pub limits: Limits,
    /// The initial deposit, in base units.
    pub deposit: u64,
    /// The rent for the new accounts, in lamports.
    pub rent: u64,
    pub agent_lamports: u64,
    /// The cluster's Unix time.
    pub now: i64,
}

#[derive(Clone, Debug)]
pub struct PolicyUpdate {
    pub vault: SpendInstructionBuilder,
    pub policy: PolicyFile,
    pub limits: Limits,
    pub removed_payees: Vec<Pubkey>,
    pub added_payees: Vec<Pubkey>,
    /// Replacing the agent cancels the open requests.
    pub replaces_agent: bool,
    /// The cluster's Unix time.
    pub now: i64,
}

/// An operation of the owner that needs one transaction.
#[derive(Clone, Debug)]
pub struct OwnerOperation {
    pub vault: SpendInstructionBuilder,
    pub action: OwnerAction,
}

/// The parameters of an owner operation. Amounts are in base units.
#[derive(Clone, Debug)]
pub enum OwnerAction {
    Deposit {
        amount: u64,
    },
    Withdraw {
        amount: u64,
    },
    SetPaused {
        paused: bool,
    },
    /// `memo` is untrusted text from the agent.
    Approve {
        payment: Payment,
        memo: String,
    },
    Reject {
        payment: Payment,
    },
    Close {
        balance: u64,
    },
}

/// A spend vault whose `owner` has been checked against the caller's address.
pub struct OwnedSpendVault<'a> {
    chain: &'a Chain,
    pub funded_vault: FundedSpendVault,
    builder: SpendInstructionBuilder,
}

/// Plans the creation of a vault. `agent_lamports` is transferred to the agent for transaction fees.
pub async fn plan_spend_vault(
    chain: &Chain,
    owner: &Pubkey,
    policy: &PolicyFile,
    vault_id: Option<u64>,
    agent_lamports: u64,
) -> Result<Plan<SpendVaultCreation>> {
    let (asset, now, deployment) = tokio::try_join!(
        fetch_escrow_asset(chain, &policy.asset),
        chain.rpc.fetch_unix_time().err_into::<Error>(),
        fetch_deployment(chain,)
    )?;
    let (limits, deposit) = (policy.resolve_limits(&asset, now)?, policy.parse_deposit(&asset)?);
    check_policy_addresses(chain, owner, policy).await?;
    let builder =
        SpendInstructionBuilder::new(chain.program, *owner, vault_id.unwrap_or_else(generate_vault_id), asset);
    if find_program_account::<SpendVault>(chain, &builder.address).await?.is_some() {
        return Err(Error::invalid_value("vault id", format!("vault {} already exists with this id", builder.address)));
    }
    let rent = chain.rpc.fetch_rent_minimum(SpendVault::SPACE).await?
        + fetch_account_creation_rent(chain, &asset, &builder.address).await?;
    check_funds(chain, owner, &asset, deposit, rent.saturating_add(agent_lamports)).await?;

    let (initial_payees, additions) = split_initial_allowlist(&policy.allowlist);
    let mut instructions = vec![builder.build_initialize(policy.agent, limits, initial_payees.to_vec())];
    instructions.extend((deposit > 0).then(|| builder.build_deposit(deposit)));
    instructions.extend((agent_lamports > 0).then(|| transfer(owner, &policy.agent, agent_lamports)));
    let follow_up_steps = additions.iter().map(|step| vec![builder.build_set_policy(None, &[], step.add)]).collect();
    let cluster = chain.rpc.fetch_cluster().await?;
    let creation = SpendVaultCreation {
        vault: builder,
        cluster,
        deployment,
        policy: policy.clone(),
        limits,
        deposit,
        rent,
        agent_lamports,
        now,
    };
    Ok(Plan { follow_up_steps, ..PlanBuilder::new(chain, owner).build(creation, instructions).await? })
}

/// Plans a withdrawal of `amount` (default: the whole balance) from the vault's address, even if the vault is
/// closed.
pub async fn plan_withdrawal(
    chain: &Chain,
    builder: &SpendInstructionBuilder,
    amount: Option<&str>,
) -> Result<Plan<OwnerOperation>> {
    let (asset, owner) = (&builder.asset, &builder.owner);
    let mut balance = fetch_balance(chain, asset, &builder.address).await?;
    if asset.mint.is_none() && find_program_account::<SpendVault>(chain, &builder.address).await?.is_some() {
        balance = balance.saturating_sub(chain.rpc.fetch_rent_minimum(SpendVault::SPACE).await?);
    }
    let amount = amount.map_or(Ok(balance), |amount| asset.parse_amount("amount", amount))?;
    if amount > balance || balance == 0 {
        return Err(Error::from_vault_error(
            VaultError::InsufficientFunds,
            &format!("The vault balance is {}.", asset.format_amount(balance)),
        ));
    }
    let mut plan = PlanBuilder::new(chain, owner);
    let withdraw = builder.build_withdraw(plan.prepare_refund_account(asset).await?, amount);
    plan.build(OwnerOperation { vault: *builder, action: OwnerAction::Withdraw { amount } }, vec![withdraw]).await
}

/// Returns the instruction builder for `owner`'s vault at `address`. For a closed vault, `vault_id` defaults to the
/// id in its transaction history. `asset` defaults to the vault's asset, or to SOL for a closed vault.
pub async fn resolve_withdrawal_vault(
    chain: &Chain,
    owner: &Pubkey,
    address: &Pubkey,
    vault_id: Option<u64>,
    asset: Option<&str>,
) -> Result<SpendInstructionBuilder> {
    let (vault_id, default_asset) = match (find_program_account::<SpendVault>(chain, address).await?, vault_id) {
        (Some(vault), _) => (Some(vault.state.vault_id), fetch_custody_asset(chain, &vault.state.custody).await?),
        (None, Some(vault_id)) => (Some(vault_id), Asset::SOL),
        (None, None) => {
            let vault_id_search = chain.rpc.search_transactions(address, 0, |transaction| {
                let mut calls =
                    chain.program.list_calls::<tranche_lock::instruction::InitializeSpendVault>(transaction);
                calls
                    .find(|(_, call)| call.accounts.get(1).is_some_and(|vault| vault.pubkey == *address))
                    .map(|(call, _)| call.vault_id)
            });
            (vault_id_search.await?, Asset::SOL)
        }
    };
    let vault_id = vault_id.ok_or_else(|| {
        Error::invalid_value("vault history", format!("the RPC node has no record of a spend vault at {address}"))
    })?;
    let asset = match asset {
        Some(asset) => fetch_asset(chain, asset).await?,
        None => default_asset,
    };
    let builder = SpendInstructionBuilder::new(chain.program, *owner, vault_id, asset);
    if builder.address != *address {
        return Err(VaultError::NotOwner.into());
    }
    Ok(builder)
}

pub async fn fetch_owned_vault<'a>(chain: &'a Chain, owner: &Pubkey, address: &Pubkey) -> Result<OwnedSpendVault<'a>> {
    let funded_vault = fetch_spend_vault(chain, address).await?;
    if funded_vault.vault.state.owner != *owner {
        return Err(Error::from_vault_error(
            VaultError::NotOwner,
            &format!("The owner is {}.", funded_vault.vault.state.owner),
        ));
    }
    Ok(OwnedSpendVault { chain, builder: funded_vault.create_instruction_builder(chain), funded_vault })
}

async fn check_policy_addresses(chain: &Chain, owner: &Pubkey, policy: &PolicyFile) -> Result<()> {
    if policy.agent == *owner {
        return Err(Error::invalid_value(
            "agent",
            format!("{owner} is the owner's key, which the policy does not restrict; use a separate agent key"),
        ));
    }
    tokio::try_join!(
        check_wallet_addresses(chain, "agent", std::slice::from_ref(&policy.agent)),
        check_wallet_addresses(chain, "allowlist", &policy.allowlist)
    )
    .map(drop)
}

impl OwnedSpendVault<'_> {
    pub async fn plan_deposit(&self, amount: &str) -> Result<Plan<OwnerOperation>> {
        let SpendInstructionBuilder { asset, owner, .. } = &self.builder;
        let amount = asset.parse_amount("amount", amount)?;
        check_funds(self.chain, owner, asset, amount, 0).await?;
        self.start_plan()
            .build(self.describe_action(OwnerAction::Deposit { amount }), vec![self.builder.build_deposit(amount)])
            .await
    }

    pub async fn plan_policy_update(&self, policy: &PolicyFile) -> Result<Plan<PolicyUpdate>> {
        let (vault, now, builder) = (&self.funded_vault.vault.state, self.funded_vault.vault.unix_time, &self.builder);
        if fetch_asset(self.chain, &policy.asset).await? != builder.asset {
            return Err(Error::invalid_value(
                "asset",
                format!("the vault's asset is {}, and cannot be changed", builder.asset.format_name()),
            ));
        }
        let limits = policy.resolve_limits(&builder.asset, now)?;
        check_policy_addresses(self.chain, &builder.owner, policy).await?;
        let removed_payees = subtract_payees(vault.allowlist(), &policy.allowlist);
        let added_payees = subtract_payees(&policy.allowlist, vault.allowlist());
        let replaces_agent = policy.agent != vault.agent;

        let build_step = |PolicyStep { sets_limits, remove, add }| {
            let set_agent = (sets_limits && replaces_agent).then(|| builder.build_set_agent(policy.agent));
            set_agent
                .into_iter()
                .chain([builder.build_set_policy(sets_limits.then_some(limits), remove, add)])
                .collect()
        };
        let mut steps: Vec<Vec<_>> =
            split_policy_change(&removed_payees, &added_payees).into_iter().map(build_step).collect();
        let update = PolicyUpdate {
            vault: *builder,
            policy: policy.clone(),
            limits,
            removed_payees,
            added_payees,
            replaces_agent,
            now,
        };
        let plan = self.start_plan().build(update, steps.remove(0)).await?;
        Ok(Plan { follow_up_steps: steps, ..plan })
    }

    pub async fn plan_pause_update(&self, paused: bool) -> Result<Plan<OwnerOperation>> {
        self.start_plan()
            .build(self.describe_action(OwnerAction::SetPaused { paused }), vec![self.builder.build_set_paused(paused)])
            .await
    }

    pub async fn plan_approval(&self, sequence: u64) -> Result<Plan<OwnerOperation>> {
        let (request, payment) = self.get_request(sequence)?;
        if !request.is_open(self.funded_vault.vault.unix_time) {
            return Err(VaultError::RequestExpired.into());
        }
        self.funded_vault.check_payment(&payment.payee, payment.amount)?;
        let mut plan = self.start_plan();
        plan.prepare_token_account(&self.builder.asset, &payment.payee).await?;
        let memo = String::from_utf8_lossy(request.memo()).into_owned();
        let instructions =
            attach_memo_and_reference(self.builder.build_approve_request(payment), &memo, request.reference());
        plan.build(self.describe_action(OwnerAction::Approve { payment, memo }), instructions).await
    }

    pub async fn plan_rejection(&self, sequence: u64) -> Result<Plan<OwnerOperation>> {
        let (_, payment) = self.get_request(sequence)?;
        self.start_plan()
            .build(
                self.describe_action(OwnerAction::Reject { payment }),
                vec![self.builder.build_reject_request(payment)],
            )
            .await
    }

    pub async fn plan_close(&self) -> Result<Plan<OwnerOperation>> {
        let mut plan = self.start_plan();
        let close = self.builder.build_close(plan.prepare_refund_account(&self.builder.asset).await?);
        plan.build(self.describe_action(OwnerAction::Close { balance: self.funded_vault.balance }), vec![close]).await
    }

    fn get_request(&self, sequence: u64) -> Result<(&Request, Payment)> {
        let vault = &self.funded_vault.vault.state;
        let request = vault.find_request(sequence).ok_or(VaultError::RequestNotFound)?;
        Ok((
            request,
            Payment { created_slot: vault.created_slot, sequence, payee: request.payee, amount: request.amount },
        ))
    }

    fn start_plan(&self) -> PlanBuilder<'_> {
        PlanBuilder::new(self.chain, &self.builder.owner)
    }

    fn describe_action(&self, action: OwnerAction) -> OwnerOperation {
        OwnerOperation { vault: self.builder, action }
    }
}
