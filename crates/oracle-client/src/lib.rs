//! The client for the oracle's HTTP API. `docs/oracle-api.md` describes the protocol.

mod body;
mod checkout;
mod dependencies;
mod download_cache;
mod error;
mod http;
mod paid_work;
mod pins;
mod releases;
mod report;
mod review;
mod service;
mod submit;
mod task;
mod work;
mod work_source;

pub use checkout::{Checkout, DependencySource};
pub use error::OracleError;
pub use paid_work::PaidWork;
pub use pins::{OraclePin, PayeePin, PinStore};
pub use releases::{fetch_releases, fetch_transaction_releases, wait_for_finality};
pub use report::format_report_summary;
pub use review::{OracleStatus, VaultReview, review_vault};
pub use service::Oracle;
pub use submit::{PreparedSubmission, SubmissionResult, prepare_submission};
pub use task::{MilestoneTask, fetch_task};
pub use work::{ChangeSummary, PackedWork};
pub use work_source::{PackWork, WorkSource};
