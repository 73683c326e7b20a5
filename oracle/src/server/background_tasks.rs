//! The server's periodic background tasks.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::time;
use tranchelock_audit::Store as _;
use tranchelock_types::Failure;

use crate::{
    service::Service,
    store::{PROBE_INTERVAL, StoreError},
};

const HOUR: Duration = Duration::from_secs(3600);

pub async fn expire_leases_periodically(service: Arc<Service>) {
    loop {
        time::sleep(service.config.lease).await;
        match service.store.expire_leases().await {
            Ok(0) => {}
            Ok(requeued_count) => {
                tracing::warn!(lost = requeued_count, "worker leases expired; jobs requeued");
                service.metrics.requeued_jobs.inc_by(requeued_count);
                service.notifier.notify_remote_subscribers();
            }
            Err(error) => service.report_task_failure("end a lease", error),
        }
        service.limits.evict_idle_entries().await;
    }
}

pub async fn expire_worker_probes(service: Arc<Service>) {
    loop {
        time::sleep(PROBE_INTERVAL).await;
        service
            .store
            .increment_probe_ages()
            .await
            .unwrap_or_else(|error| service.report_task_failure("expire worker probes", error));
    }
}

pub async fn release_held_results_periodically(service: Arc<Service>) {
    let interval = service.config.fail_interval.as_nanos() as i128;
    loop {
        let delay_nanos = interval - Timestamp::now().as_nanosecond().rem_euclid(interval);
        time::sleep(Duration::from_nanos(delay_nanos as u64)).await;
        match service.store.release_held_results().await {
            Ok(()) => service.notifier.notify_local_subscribers(),
            Err(error) => service.report_task_failure("release fails", error),
        }
    }
}

pub async fn seal_audit_log_periodically(service: Arc<Service>) {
    loop {
        let _ = time::timeout(Duration::from_secs(10), service.seal_request.notified()).await;
        // The delay batches a burst of verdicts into one seal.
        time::sleep(Duration::from_millis(100)).await;
        if let Err(error) = seal_audit_log(&service).await {
            service.report_task_failure("seal", error);
        }
    }
}

/// Signs the head of the audit log, if it is unsealed.
pub async fn seal_audit_log(service: &Service) -> Result<(), Failure> {
    let signers = [service.attester.get_address().to_string()];
    let unsealed_position =
        tranchelock_audit::find_position_to_seal(service.store.acquire_session().await?.as_connection(), &signers)
            .await?;
    if let Some(position) = unsealed_position {
        let seal = service.attester.sign_audit_seal(position).await?;
        let mut writer = service.store.begin_write().await?;
        writer.as_connection().save_seal(&seal).await?;
        writer.commit().await?;
    }
    Ok(())
}

pub async fn enforce_retention_periodically(service: Arc<Service>) {
    let retention = &service.config.retention;
    let interval = (retention.unfunded.min(retention.after_vault) / 4).min(HOUR);
    loop {
        match async { service.store.acquire_session().await?.as_reader().list_sponsors().await }.await {
            Ok(sponsors) => {
                for sponsor in sponsors {
                    delete_expired_jobs(&service, &sponsor)
                        .await
                        .unwrap_or_else(|error| service.report_task_failure("sweep", error));
                }
            }
            Err(error) => service.report_task_failure("sweep", error),
        }
        delete_expired_dependencies(&service).await.unwrap_or_else(|error| service.report_task_failure("sweep", error));
        time::sleep(interval).await;
    }
}

/// Needs no RPC node: an archive's retention depends only on the stored suites.
async fn delete_expired_dependencies(service: &Service) -> Result<(), StoreError> {
    service.store.expire_dependencies(Timestamp::now().as_second()).await?;
    service.store.purge_dependencies().await
}

async fn delete_expired_jobs(service: &Service, sponsor: &str) -> Result<(), Failure> {
    let Ok(address) = sponsor.parse() else { return Ok(()) };
    let now = Timestamp::now().as_second();
    let live_subjects = service.attester.node.fetch_live_subjects(&address, &service.attester.get_address()).await?;
    let grace_seconds = service.config.retention.after_vault.as_secs() as i64;
    let deleted_count = service.store.enforce_retention(sponsor, &live_subjects, now, grace_seconds).await?;
    if deleted_count > 0 {
        tracing::info!(sponsor, deleted = deleted_count, "deleted expired jobs");
    }
    Ok(())
}
