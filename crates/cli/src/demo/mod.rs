//! `tranchelock demo`: runs the main workflow on a temporary local network, using the public CLI commands.

mod environment;
mod repository;

use environment::{Actor, DemoEnvironment, build_demo_error, get_string};
use repository::{copy_example, create_repository, run_git};
use serde_json::{Value, json};
use tranchelock_console::{Console, Outcome};
use tranchelock_types::Failure;

const BRANCH: &str = "paid-work";

pub async fn run_demo(console: Console) -> Result<Outcome, Failure> {
    let environment = DemoEnvironment::start(console).await?;
    let (sponsor, agent) =
        (environment.create_actor("sponsor", true).await?, environment.create_actor("agent", true).await?);
    let vault = run_tranche_scenario(&environment, &sponsor, &agent).await?;
    let branch = collect_branch(&environment, &sponsor, &vault).await?;
    let tranche_balances = refund_expired_vault(&environment, &sponsor, &agent).await?;
    let spend_balances = run_spend_scenario(&environment, &sponsor, &agent).await?;
    let summary = "\nThe failing patch was not paid. The passing one was, and is a branch in the sponsor's repo.\n\
                   The agent's next tranche went to a spend vault, which paid out only within its owner's policy.";
    Ok(Outcome::new(json!({ "earn": tranche_balances, "branch": branch, "spend": spend_balances }), summary))
}

/// Creates a vault with one 100-token tranche for `payee`, and returns its address.
async fn create_tranche_vault(
    environment: &DemoEnvironment,
    sponsor: &Actor,
    payee: &Actor,
) -> Result<String, Failure> {
    let (agent, DemoEnvironment { oracle, oracle_url, mint, .. }) = (payee.address, environment);
    let terms = format!(
        "agent = \"{agent}\"\noracle = \"{oracle}\"\nasset = \"{mint}\"\nexpires = \"14d\"\n\
         [[milestones]]\namount = \"100\"\nsuite = \"suite.tar\"\n"
    );
    environment.write_file("terms.toml", &terms)?;
    Ok(get_string(
        &environment.run_command(sponsor, &format!("vault create terms.toml --oracle {oracle_url}")).await?["vault"],
    ))
}

/// Returns the address of the vault whose tranche was released.
async fn run_tranche_scenario(
    environment: &DemoEnvironment,
    sponsor: &Actor,
    agent: &Actor,
) -> Result<String, Failure> {
    environment.print_heading(
        "1. A sponsor has a git repository with a bug, and escrows 100 test tokens against the fix's tests.",
    );
    create_repository(&environment.resolve_path("slug"))?;
    environment.run_command(sponsor, "suite from-git slug --base main --solution solution --output suite").await?;
    environment.run_command(sponsor, "suite pack suite --output suite.tar").await?;
    let vault = create_tranche_vault(environment, sponsor, agent).await?;
    let holders = [sponsor, agent];
    environment.report_balances(&holders, Some(&vault)).await?;

    environment.print_heading(
        "2. The agent gets a working copy. Its first patch passes the public test, but not the private ones.",
    );
    environment.run_command(agent, &format!("oracle trust {}", environment.oracle_url)).await?;
    environment.run_command(agent, &format!("vault brief {vault} --output work")).await?;
    copy_example("agent/wrong", &environment.resolve_path("work"))?;
    environment.print_line(
        get_string(&environment.run_command(agent, "test work").await?["output"]).lines().next().unwrap_or_default(),
    );
    let fail_result =
        environment.run_command_expecting_rejection(agent, &format!("submit {vault} work"), "fail").await?;
    environment.print_line(&format!(
        "verdict: fail, with {} attempts left and proof: {}",
        fail_result["attempts_left"], fail_result["proof"]
    ));
    environment.report_balances(&holders, Some(&vault)).await?;

    environment.print_heading(
        "3. The correct patch passes. The oracle signs a 153-byte proof, which releases the tranche once.",
    );
    copy_example("agent/right", &environment.resolve_path("work"))?;
    let pass_result = environment.run_command(agent, &format!("submit {vault} work")).await?;
    environment.report_balances(&holders, Some(&vault)).await?;
    environment.write_file("proof.json", &pass_result["proof"].to_string())?;
    environment.run_command_expecting_rejection(agent, "release proof.json", "VaultAlreadyCompleted").await?;
    Ok(vault)
}

async fn collect_branch(environment: &DemoEnvironment, sponsor: &Actor, vault: &str) -> Result<Value, Failure> {
    environment.print_heading("4. The paid work becomes a branch in the sponsor's repository.");
    let result =
        environment.run_command(sponsor, &format!("vault collect {vault} --branch {BRANCH} --repository slug")).await?;
    let show_arguments = ["show", "--format=%h (%D) %s", BRANCH];
    run_git(&environment.resolve_path("slug"), &show_arguments)?.lines().for_each(|line| environment.print_line(line));
    environment.print_line(&format!("not graded, and saved as a patch: {}", result["collected"][0]["ungraded"]));
    let changed_paths = run_git(&environment.resolve_path("slug"), &["diff", "--name-only", "main", BRANCH])?;
    Ok(json!({ "name": BRANCH, "files": Vec::from_iter(changed_paths.lines()) }))
}

/// Runs the clawback scenario for an expired vault, and returns the final balances.
async fn refund_expired_vault(environment: &DemoEnvironment, sponsor: &Actor, agent: &Actor) -> Result<Value, Failure> {
    environment
        .print_heading("5. A second vault gets no submission. The sponsor can claw back its funds only after expiry.");
    let vault = create_tranche_vault(environment, sponsor, agent).await?;
    environment.run_command_expecting_rejection(sponsor, &format!("vault clawback {vault}"), "VaultNotExpired").await?;
    environment.advance_clock("15d").await?;
    environment.run_command(sponsor, &format!("vault clawback {vault}")).await?;
    environment.report_balances(&[sponsor, agent], Some(&vault)).await
}

async fn run_spend_scenario(environment: &DemoEnvironment, sponsor: &Actor, agent: &Actor) -> Result<Value, Failure> {
    environment.print_heading(
        "6. The agent's owner opens a spend vault: one payee, 40 a day, approval above 20. The agent earns into it.",
    );
    let (owner, supplier) =
        (environment.create_actor("owner", true).await?, environment.create_actor("supplier", false).await?);
    let unlisted_payee = environment.create_actor("stranger", false).await?;
    let policy = format!(
        "agent = \"{}\"\nasset = \"{}\"\nexpires = \"90d\"\nper_payment_cap = \"30\"\ndaily_cap = \"40\"\n\
         weekly_cap = \"100\"\napproval_threshold = \"20\"\nallowlist = [\"{}\"]\n",
        agent.address, environment.mint, supplier.address
    );
    environment.write_file("policy.toml", &policy)?;
    let vault = get_string(&environment.run_command(&owner, "spend create policy.toml").await?["vault"]);
    let spend_vault = Actor { name: "spend vault", address: vault.parse().map_err(build_demo_error)? };
    let tranche_vault = create_tranche_vault(environment, sponsor, &spend_vault).await?;
    environment.run_command(agent, &format!("payee trust {vault}")).await?;
    environment.run_command(agent, &format!("submit {tranche_vault} work")).await?;
    let holders = [&spend_vault, &supplier, &unlisted_payee];
    environment.report_balances(&holders, None).await?;

    environment
        .print_heading("7. A repeated invoice id is paid once. A compromised agent cannot pay outside the allowlist.");
    let build_pay_command =
        |payee: &Actor, amount, id| format!("spend pay {vault} --to {} --amount {amount} --id {id}", payee.address);
    environment.run_command(agent, &build_pay_command(&supplier, 10, "invoice-1")).await?;
    environment.run_command(agent, &build_pay_command(&supplier, 10, "invoice-1")).await?;
    environment
        .run_command_expecting_rejection(agent, &build_pay_command(&unlisted_payee, 10, "urgent"), "PayeeNotAllowed")
        .await?;
    environment.report_balances(&holders, None).await?;

    environment.print_heading(
        "8. A larger payment requires the owner's approval, and the daily cap applies to the sum of payments.",
    );
    let request = environment.run_command(agent, &build_pay_command(&supplier, 25, "invoice-2")).await?;
    environment.run_command(&owner, &format!("spend approve {vault} {}", request["sequence"])).await?;
    environment
        .run_command_expecting_rejection(agent, &build_pay_command(&supplier, 10, "invoice-3"), "DailyCapExceeded")
        .await?;
    environment.report_balances(&holders, None).await
}
