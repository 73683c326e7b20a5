//! `jobs`: lists jobs for the operator, including their private output.

use std::fmt::Write;

use clap::Args;
use jiff::Timestamp;
use serde::Serialize;
use tranchelock_console::Outcome;
use tranchelock_types::{Failure, Report};

use crate::{config::DataArgs, store::Part};

#[derive(Args)]
pub struct Command {
    /// Show the full output of the jobs whose id contains TEXT: a vault address, a hash or a complete id
    #[arg(value_name = "TEXT")]
    filter: Option<String>,
    /// The maximum number of jobs to list, newest first
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: u32,
    #[command(flatten)]
    data: DataArgs,
}

#[derive(Serialize)]
struct JobListing {
    jobs: Vec<JobSummary>,
}

#[derive(Serialize)]
struct JobSummary {
    id: String,
    sponsor: String,
    state: &'static str,
    accepted_at: Timestamp,
    /// The number of times that a worker's lease on this job expired.
    losses: i64,
    output: Option<String>,
    #[serde(skip)]
    show_full_output: bool,
}

impl Command {
    pub async fn run(self) -> Result<Outcome, Failure> {
        let config = self.data.load()?;
        config.require_database()?;
        let store = config.open_store().await?;
        let mut session = store.acquire_session().await?;
        let mut jobs = Vec::new();
        for job in
            session.as_reader().search_jobs(self.filter.as_deref().unwrap_or_default().trim(), self.limit).await?
        {
            let output = session.as_reader().read_blob(&job.task, Part::Output).await?;
            jobs.push(JobSummary {
                id: job.task.format_id(),
                sponsor: job.task.get_suite_id().sponsor.to_string(),
                state: job.state.into(),
                accepted_at: Timestamp::from_second(job.created_at).unwrap_or_default(),
                losses: job.expired_lease_count,
                output: output.map(|bytes| String::from_utf8_lossy(&bytes).into()),
                show_full_output: self.filter.is_some(),
            });
        }
        Ok(JobListing { jobs }.into())
    }
}

impl Report for JobListing {
    fn format_text(&self) -> String {
        let mut text = String::from(if self.jobs.is_empty() { "No jobs." } else { "" });
        for JobSummary { id, state, accepted_at, output, show_full_output, .. } in &self.jobs {
            let _ = writeln!(text, "{accepted_at}  {state:7}  {id}");
            // Output is indented so that a run cannot spoof a job line.
            for line in
                output.iter().flat_map(|output| output.lines()).take(if *show_full_output { usize::MAX } else { 1 })
            {
                let _ = writeln!(text, "    {line}");
            }
        }
        text
    }
}
