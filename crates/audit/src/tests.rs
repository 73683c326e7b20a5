use ed25519_dalek::{Signer, SigningKey};
use serde_json::json;
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};
use tempfile::TempDir;

use crate::*;

const WRITER: u8 = 1;
const FORGER: u8 = 2;

fn derive_address(key: u8) -> String {
    bs58::encode(SigningKey::from_bytes(&[key; 32]).verifying_key()).into_string()
}

fn sign_position(key: u8, position: Position) -> Seal {
    let key = SigningKey::from_bytes(&[key; 32]);
    let signature = key.sign(&position.build_seal_message());
    Seal::new(position, key.verifying_key().to_bytes(), signature.to_bytes())
}

struct LogFixture {
    directory: TempDir,
    database: SqliteConnection,
}

async fn connect_database(directory: &TempDir) -> SqliteConnection {
    let options = SqliteConnectOptions::new().filename(directory.path().join("log")).create_if_missing(true);
    let options = options.pragma("journal_mode", "wal").pragma("synchronous", "off");
    let options = options.busy_timeout(std::time::Duration::from_secs(60));
    SqliteConnection::connect_with(&options).await.unwrap()
}

async fn append_intent(database: &mut SqliteConnection, id: &str) {
    let mut transaction = database.begin().await.unwrap();
    append_entry(&mut *transaction, "intent", &json!({ "id": id })).await.unwrap();
    transaction.commit().await.unwrap();
}

impl LogFixture {
    async fn create(key: u8, ids: &[&str]) -> Self {
        let directory = TempDir::new().unwrap();
        let mut log = Self { database: connect_database(&directory).await, directory };
        create_tables(&mut log.database).await.unwrap();
        log.seal(key).await.unwrap();
        for id in ids {
            append_intent(&mut log.database, id).await;
            log.seal(key).await.unwrap();
        }
        log
    }

    async fn seal(&mut self, key: u8) -> Result<(), AuditError> {
        let position = find_position_to_seal(&mut self.database, &[derive_address(key)]).await?.unwrap();
        self.database.save_seal(&sign_position(key, position)).await
    }

    async fn execute_sql(&mut self, sql: &'static str) {
        sqlx::raw_sql(sql).execute(&mut self.database).await.unwrap();
    }

    async fn open_source(&self, name: &str) -> Source {
        Source::open(self.directory.path().join(name).to_str().unwrap()).await.unwrap()
    }

    async fn verify(&self, name: &str, checkpoints: &[Seal]) -> Result<VerifyReport, AuditError> {
        let expected = VerifyOptions { signers: vec![derive_address(WRITER)], checkpoints: checkpoints.to_vec() };
        verify_log(&mut self.open_source(name).await, &expected, |_| ()).await
    }

    async fn export_to_string(&self, format: Format) -> String {
        let mut bytes = Vec::new();
        export_log(&mut self.open_source("log").await, format, &mut bytes).await.unwrap();
        String::from_utf8(bytes).unwrap()
    }
}

#[test]
fn compute_hash_matches_documented_format() {
    let entry = r#"{"version":1,"sequence":1,"time":"T","kind":"k","body":{"a":1},"previous":"00","hash":""}"#;
    assert_eq!(
        serde_json::from_str::<Entry>(entry).unwrap().compute_hash(),
        "3a8fc6ed38c5b1c8f29a9d4bf258f55e7f0c94b11c6763f98eccc10dbf5aba48"
    );
}

#[tokio::test]
async fn verify_detects_edit_removal_and_reordering() {
    for (sql, expected_error) in [
        (r#"UPDATE audit_entries SET body = '{"id":"x"}' WHERE sequence = 2"#, "EntryEdited(2)"),
        ("UPDATE audit_entries SET body = '{' WHERE sequence = 2", "EntryEdited(2)"),
        ("UPDATE audit_entries SET time = '2001' WHERE sequence = 1", "EntryEdited(1)"),
        ("UPDATE audit_entries SET kind = 'receipt' WHERE sequence = 3", "EntryEdited(3)"),
        ("UPDATE audit_entries SET version = 2 WHERE sequence = 3", "UnknownLogVersion(2)"),
        ("DELETE FROM audit_entries WHERE sequence = 1", "EntryMissing(1)"),
        ("DELETE FROM audit_entries WHERE sequence = 3", "TailRemoved { found: 2, expected: 3 }"),
        ("INSERT INTO audit_entries VALUES (-1, 1, '', '', '1', '', '')", "EntryMissing(1)"),
        (
            "UPDATE audit_entries SET sequence = sequence + 10; UPDATE audit_entries SET sequence = 14 - sequence",
            "EntryEdited(1)",
        ),
        (
            "DELETE FROM audit_entries WHERE sequence = 3;
             UPDATE audit_head SET sequence = 2, hash = (SELECT hash FROM audit_entries WHERE sequence = 2)",
            "TailRemoved { found: 2, expected: 3 }",
        ),
        ("UPDATE audit_head SET seal = 'null'", "SealMissing"),
        (r#"UPDATE audit_head SET seal = replace(seal, '"sequence":3', '"sequence":2')"#, "SealForged(2)"),
    ] {
        let mut log = LogFixture::create(WRITER, &["a", "b", "c"]).await;
        assert_eq!(log.verify("log", &[]).await.unwrap().entries, 3);
        log.execute_sql(sql).await;
        assert_eq!(format!("{:?}", log.verify("log", &[]).await.unwrap_err()), expected_error, "{sql}");
    }
}

#[tokio::test]
async fn verify_detects_rehashed_entry() {
    let mut log = LogFixture::create(WRITER, &["a", "b"]).await;
    log.execute_sql("DELETE FROM audit_entries WHERE sequence = 1").await;
    let forged = Entry::from_previous(Position::genesis(), "intent", serde_json::value::to_raw_value("x").unwrap());
    log.database.insert_entry(&forged).await.unwrap();
    assert!(matches!(log.verify("log", &[]).await, Err(AuditError::LinkBroken(2))));
}

#[tokio::test]
async fn verify_and_seal_reject_rewritten_log() {
    let mut log = LogFixture::create(FORGER, &["x"]).await;
    assert!(matches!(log.verify("log", &[]).await, Err(AuditError::WrongSigner(_))));
    assert!(matches!(log.seal(WRITER).await, Err(AuditError::WrongSigner(_))));
    log.execute_sql("UPDATE audit_head SET seal = 'null'").await;
    assert!(matches!(log.seal(WRITER).await, Err(AuditError::SealMissing)));
}

#[tokio::test]
async fn checkpoint_detects_rewrite_by_key_holder() {
    let checkpoint = [LogFixture::create(WRITER, &["a", "b"]).await.verify("log", &[]).await.unwrap().seal.unwrap()];
    let shortened = LogFixture::create(WRITER, &["a"]).await.verify("log", &checkpoint).await;
    assert!(matches!(shortened, Err(AuditError::TailRemoved { found: 1, expected: 2 })));
    let rewritten = LogFixture::create(WRITER, &["a", "x", "c"]).await.verify("log", &checkpoint).await;
    assert!(matches!(rewritten, Err(AuditError::LogRewritten(2))));
}

#[tokio::test]
async fn verify_rejects_non_genesis_seal_before_first_entry() {
    for sequence in [0, -1, i64::MIN] {
        let mut log = LogFixture::create(WRITER, &["a"]).await;
        let seal = json!(sign_position(WRITER, Position { sequence, hash: "other".into() })).to_string();
        sqlx::query("UPDATE audit_head SET seal = $1").bind(seal).execute(&mut log.database).await.unwrap();
        assert!(matches!(log.verify("log", &[]).await, Err(AuditError::LogRewritten(actual)) if actual == sequence));
    }
}

#[tokio::test]
async fn source_reads_snapshot_taken_at_open() {
    let mut log = LogFixture::create(WRITER, &["a"]).await;
    let mut source = log.open_source("log").await;
    append_intent(&mut log.database, "b").await;
    log.seal(WRITER).await.unwrap();
    let verified = verify_log(&mut source, &VerifyOptions::default(), |_| ()).await.unwrap();
    assert_eq!((verified.entries, verified.unsealed), (1, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_appends_form_one_chain() {
    let log = LogFixture::create(WRITER, &[]).await;
    let mut writers = tokio::task::JoinSet::new();
    for _ in 0..4 {
        let mut database = connect_database(&log.directory).await;
        writers.spawn(async move {
            for _ in 0..260 {
                append_intent(&mut database, "a").await;
            }
        });
    }
    writers.join_all().await;
    let verified = log.verify("log", &[]).await.unwrap();
    assert_eq!((verified.entries, verified.unsealed), (1040, 1040));
}

#[tokio::test]
async fn verify_accepts_json_export_and_detects_edit() {
    let log = LogFixture::create(WRITER, &["a", "é\n"]).await;
    let text = log.export_to_string(Format::Json).await;
    std::fs::write(log.directory.path().join("good"), &text).unwrap();
    std::fs::write(log.directory.path().join("bad"), text.replace(r#""id":"a""#, r#""id":"b""#)).unwrap();
    assert_eq!(log.verify("good", &[]).await.unwrap().entries, 2);
    assert!(matches!(log.verify("bad", &[]).await, Err(AuditError::EntryEdited(1))));
}

#[tokio::test]
async fn csv_export_escapes_formulas() {
    let text = LogFixture::create(WRITER, &["=1+1"]).await.export_to_string(Format::Csv).await;
    assert!(text.contains(",intent,,'=1+1,"), "{text}");
}
