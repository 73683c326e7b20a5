use std::{io, time::Duration};

use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::{sync::oneshot, time};
use tranchelock_oracle_protocol::api::DependencyArchiveId;

use super::*;
use crate::store::dependencies::BATCH_BYTES;

const DELETE_AT: i64 = 100;

pub fn create_dependencies(sponsor: u8, size: u64) -> (DependencyArchiveId, Vec<u8>) {
    let bytes: Vec<_> = (0..size).map(|index| (index % 251) as u8).collect();
    (DependencyArchiveId { sponsor: build_suite_id(sponsor).sponsor, hash: Digest::compute_sha256(&bytes) }, bytes)
}

impl Store {
    pub async fn add_dependencies(&self, id: DependencyArchiveId, bytes: &[u8]) -> DependencyUpload {
        let upload = self.begin_upload(id, bytes).await;
        self.write_dependencies(&upload, bytes.to_vec().into()).await.unwrap();
        upload
    }

    async fn begin_upload(&self, id: DependencyArchiveId, bytes: &[u8]) -> DependencyUpload {
        let mut writer = self.begin_write().await.unwrap();
        let upload = writer.begin_dependency_upload(id, bytes.len() as u64, DELETE_AT).await.unwrap();
        writer.commit().await.unwrap();
        upload
    }

    async fn is_stored(&self, id: DependencyArchiveId) -> bool {
        self.acquire_session().await.unwrap().as_reader().find_dependencies(id).await.unwrap().is_some()
    }

    async fn assert_empty_after_purge(&self) {
        self.purge_dependencies().await.unwrap();
        let query = sqlx::query_as(
            "SELECT (SELECT COUNT(*) FROM pieces), (SELECT COUNT(*) FROM dependency_archives), MAX(ABS(bytes)) FROM usage",
        );
        assert_eq!(query.fetch_one(&self.pool).await.ok(), Some((0_i64, 0_i64, 0_i64)));
    }
}

#[tokio::test]
async fn write_dependencies_unlocks_between_batches_and_cleans_up_on_error() {
    let (store, _directory) = create_store().await;
    let (id, bytes) = create_dependencies(1, BATCH_BYTES + 1);
    let upload = store.begin_upload(id, &bytes).await;
    let ((paused_sender, paused), (resume, resumed)) = (oneshot::channel(), oneshot::channel());
    let read_error = stream::once(async move {
        paused_sender.send(()).unwrap();
        resumed.await.unwrap();
        Err(io::Error::other("injected read error"))
    });
    let blob = Blob { size: upload.size + 1, chunks: Blob::from(bytes).chunks.chain(read_error).boxed() };
    let other_writer = async {
        paused.await.unwrap();
        time::timeout(Duration::from_secs(60), store.expire_leases()).await.unwrap().unwrap();
        assert!(!store.is_stored(id).await);
        resume.send(()).unwrap();
    };
    let (result, ()) = tokio::join!(store.write_dependencies(&upload, blob), other_writer);
    assert!(matches!(result, Err(StoreError::Spool(_))) && !store.is_stored(id).await);
    store.assert_empty_after_purge().await;
}

#[tokio::test]
async fn write_dependencies_rejects_aborted_upload() {
    let (store, _directory) = create_store().await;
    let (id, bytes) = create_dependencies(1, 10);
    let upload = store.begin_upload(id, &bytes).await;
    store.abort_dependency_uploads().await.unwrap();
    assert!(matches!(store.write_dependencies(&upload, bytes.into()).await, Err(StoreError::UploadAborted(_))));
    store.assert_empty_after_purge().await;
}

#[tokio::test]
async fn concurrent_uploads_of_one_archive_store_it_once() {
    let (store, _directory) = create_store().await;
    let (id, bytes) = create_dependencies(1, 10);
    tokio::join!(store.add_dependencies(id, &bytes), store.add_dependencies(id, &bytes));
    assert!(store.is_stored(id).await);
    let usage = store
        .acquire_session()
        .await
        .unwrap()
        .as_reader()
        .read_usage(UsageKey::for_dependencies(id.sponsor))
        .await
        .unwrap();
    assert_eq!(usage.sponsor, 10 + usage::ROW_OVERHEAD_BYTES as u64);
}

#[tokio::test]
async fn database_write_cannot_reassign_an_archive_to_another_sponsor_or_hash() {
    let (store, _directory) = create_store().await;
    let (id, bytes) = create_dependencies(1, 10);
    store.add_dependencies(id, &bytes).await;
    for forged in [create_dependencies(2, 10).0, create_dependencies(1, 11).0] {
        let statement = sqlx::query("UPDATE dependency_archives SET sponsor = $1, hash = $2");
        statement.bind(forged.sponsor.to_string()).bind(forged.hash.to_string()).execute(&store.pool).await.unwrap();
        let mut session = store.acquire_session().await.unwrap();
        let key = session.as_reader().find_dependencies(forged).await.unwrap().unwrap().build_blob_key();
        assert!(matches!(session.as_reader().read_chunk(&key, 0).await, Err(StoreError::Undecryptable(_))));
    }
}

#[tokio::test]
async fn expire_dependencies_retains_referenced_archives() {
    let (store, _directory) = create_store().await;
    let archives = [create_dependencies(1, 10), create_dependencies(1, 11), create_dependencies(2, 10)];
    for (id, bytes) in &archives {
        store.add_dependencies(*id, bytes).await;
    }
    let [referenced, unreferenced, other_sponsor_archive] = archives.map(|(id, _)| id);
    let list_stored_at = async |now| {
        store.expire_dependencies(now).await.unwrap();
        [
            store.is_stored(referenced).await,
            store.is_stored(unreferenced).await,
            store.is_stored(other_sponsor_archive).await,
        ]
    };
    assert_eq!(list_stored_at(DELETE_AT - 1).await, [true, true, true]);

    let task = Task::Suite(build_suite_id(1));
    store.enqueue_task(&task).await;
    assert_eq!(list_stored_at(DELETE_AT).await, [true, true, false]);

    let report = json!({
        "sponsor": referenced.sponsor.to_string(), "spec_hash": build_suite_id(1).spec_hash, "runner": "project", "runtime": "",
        "limits": {}, "attempts": 1, "tests": 1, "isolation": "", "reference_passed": true, "brief_hash": referenced.hash,
        "dependencies_hash": referenced.hash,
    });
    let result = JobResult::Checked { report: serde_json::from_value(report).unwrap(), notes: String::new() };
    store.commit_result(&store.claim_next_job().await, &result).await;
    store.commit_verdict(&store.find_job(&task).await.unwrap(), State::Pass).await;
    assert_eq!(list_stored_at(DELETE_AT).await, [true, false, false]);

    for _ in 0..2 {
        store.enforce_retention(&referenced.sponsor.to_string(), &HashSet::new(), DELETE_AT, 0).await.unwrap();
    }
    assert_eq!(list_stored_at(DELETE_AT).await, [false, false, false]);
    store.assert_empty_after_purge().await;
}
