use std::{
    fs,
    path::{Path, PathBuf},
};

use solana_pubkey::Pubkey;
use sqlx::{
    Connection, SqliteConnection,
    migrate::{MigrateError, Migrator},
};
use tempfile::TempDir;

use super::{schema::MIGRATOR, *};
use crate::{InvoiceKey, Journal, PaymentState};

const JOURNALS: [&str; 2] = ["0.1.0/journal.sqlite", "0.2.0/guard/journal.sqlite"];
const LEDGERS: [&str; 2] = ["0.1.0/guard/guard.state/guard.db", "0.2.0/guard/guard.state/guard.db"];

/// A temporary copy of a file in `tests/released`.
struct ReleasedFile {
    path: PathBuf,
    _directory: TempDir,
}

impl ReleasedFile {
    fn copy(name: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let path = directory.path().join("store.db");
        fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/released").join(name), &path).unwrap();
        Self { path, _directory: directory }
    }

    async fn connect(&self) -> SqliteConnection {
        SqliteConnection::connect(self.path.to_str().unwrap()).await.unwrap()
    }

    async fn migrate(&self) -> Result<SqliteConnection, StoreError> {
        let mut database = self.connect().await;
        migrate_schema(&mut database, &self.path).await.map(|()| database)
    }

    async fn query_rows(&self, query: &'static str) -> sqlx::Result<Vec<String>> {
        sqlx::query_scalar(query).fetch_all(&mut self.connect().await).await
    }

    async fn dump_payments(&self) -> Vec<String> {
        let query = "SELECT json_array(number, id, genesis_hash, vault, state, hex(signed_transaction), charge)
                     FROM payments ORDER BY number";
        self.query_rows(query).await.unwrap()
    }

    async fn list_statuses(&self) -> Vec<String> {
        self.query_rows("SELECT lower(id) || ' ' || status FROM payments ORDER BY 1").await.unwrap()
    }

    /// Runs the query by which releases up to 0.2.0 look up a payment in the file `name`.
    async fn query_payment_as_old_release(&self, name: &str) -> sqlx::Result<Vec<String>> {
        let is_journal = JOURNALS.contains(&name);
        self.query_rows(if is_journal {
            "SELECT hex(signed_transaction) FROM invoices"
        } else {
            "SELECT record FROM payments"
        })
        .await
    }
}

fn build_key(id: &str) -> InvoiceKey {
    InvoiceKey::new("genesis", Pubkey::default(), id)
}

#[tokio::test]
async fn migrate_0_1_0_journal_makes_ids_case_insensitive() {
    let file = ReleasedFile::copy(JOURNALS[0]);
    let vault = Pubkey::from_str_const("qAvivWRW18FDAyfU4SqAWehVUU1HvdY3wGRpK5G1rht");
    let journal = Journal::open(&file.path).await.unwrap();

    for (id, sequence, amount) in [("INVOICE-1", 0, 1), ("märz", 1, 2), ("Ü", 3, 3), ("Large", 4, 9)] {
        let key = InvoiceKey::new("DPX6AamhPqJvPgiYxN9iaPJJUeX9ahSdfuaYK4SgUW6C", vault, id);
        let record = journal.load_record(key).await.unwrap();
        let attempt = record.attempt.unwrap();
        assert_eq!((attempt.payment.sequence, attempt.payment.amount), (sequence, amount * 100_000_000));
        let (PaymentState::Paid { signature } | PaymentState::Requested { signature, .. }) = record.state else {
            panic!("invoice {id} is neither Paid nor Requested after migration");
        };
        assert_eq!((signature, attempt.is_request), (attempt.transaction.get_signature().to_string(), id == "Large"));
    }
    assert_eq!(file.dump_payments().await.len(), 5);
    assert_eq!(Vec::from_iter(Journal::load_labels(&file.path, &vault).await.unwrap().into_values()), ["Hosting"]);
}

#[tokio::test]
async fn migrate_0_2_0_journal_preserves_states_and_transactions() {
    let file = ReleasedFile::copy(JOURNALS[1]);
    let transactions = file.query_rows("SELECT hex(signed_transaction) FROM invoices ORDER BY id").await.unwrap();
    file.migrate().await.unwrap();
    assert_eq!(
        file.list_statuses().await.join(", "),
        "cli-1 paid, inv-1 paid, inv-2 paid, inv-5 rejected, inv-6 requested, inv-7 in_flight, inv-8 in_flight, märz paid"
    );
    assert_eq!(
        file.query_rows("SELECT hex(signed_transaction) FROM payments ORDER BY id").await.unwrap(),
        transactions
    );
}

#[tokio::test]
async fn migrate_ledger_preserves_payments_and_keeps_unresolved_ones_open() {
    for (name, open_ids) in LEDGERS.into_iter().zip([&[][..], &["inv-6", "inv-7", "inv-8", "inv-9"]]) {
        let file = ReleasedFile::copy(name);
        let mut database = file.migrate().await.unwrap();
        assert_eq!(file.list_statuses().await[..3], ["inv-1 paid", "inv-2 paid", "inv-5 unpaid"]);
        assert_eq!(PaymentRecord::list_open_ids(&mut database).await.unwrap(), open_ids);
        let wallets = "SELECT DISTINCT 'the vault ' || vault || ' of SOL on chain ' || genesis_hash FROM payments";
        assert_eq!(
            file.query_rows(wallets).await.unwrap(),
            file.query_rows("SELECT identity FROM wallet").await.unwrap()
        );
    }
}

#[tokio::test]
async fn migrate_repeated_or_concurrent_changes_nothing() {
    for name in JOURNALS.into_iter().chain(LEDGERS) {
        let (expected, file) = (ReleasedFile::copy(name), ReleasedFile::copy(name));
        expected.migrate().await.unwrap();
        tokio::try_join!(file.migrate(), file.migrate(), file.migrate()).unwrap();
        file.migrate().await.unwrap();
        assert_eq!(file.dump_payments().await, expected.dump_payments().await, "{name}");
    }
}

#[tokio::test]
async fn migrate_interrupted_before_commit_preserves_old_rows_and_resumes() {
    for name in JOURNALS.into_iter().chain(LEDGERS) {
        let (expected, file) = (ReleasedFile::copy(name), ReleasedFile::copy(name));
        expected.migrate().await.unwrap();
        let (old_rows, mut database) = (file.query_payment_as_old_release(name).await.unwrap(), file.connect().await);
        MIGRATOR.run_to(2, &mut database).await.unwrap();
        // The version row is the migration's last write.
        let trigger = "CREATE TEMP TRIGGER interrupt BEFORE INSERT ON _sqlx_migrations BEGIN SELECT RAISE(FAIL, 'interrupted'); END";
        sqlx::query(trigger).execute(&mut database).await.unwrap();
        let error = migrate_schema(&mut database, &file.path).await.unwrap_err();
        assert!(error.to_string().contains("interrupted"), "{error}");
        database.close().await.unwrap();

        assert_eq!(file.query_payment_as_old_release(name).await.unwrap(), old_rows, "{name}");
        file.migrate().await.unwrap();
        assert_eq!(file.dump_payments().await, expected.dump_payments().await, "{name}");
    }
}

#[tokio::test]
async fn migrate_interrupted_before_folding_ids_resumes() {
    let (expected, file) = (ReleasedFile::copy(JOURNALS[0]), ReleasedFile::copy(JOURNALS[0]));
    expected.migrate().await.unwrap();
    MIGRATOR.run(&mut file.connect().await).await.unwrap();
    assert_ne!(file.dump_payments().await, expected.dump_payments().await);
    file.migrate().await.unwrap();
    assert_eq!(file.dump_payments().await, expected.dump_payments().await);
}

#[tokio::test]
async fn migrated_store_fails_version_checks_and_queries_of_old_releases() {
    for name in JOURNALS.into_iter().chain(LEDGERS) {
        let file = ReleasedFile::copy(name);
        let mut database = file.migrate().await.unwrap();
        let old_migrator = Migrator::with_migrations(MIGRATOR.iter().take(2).cloned().collect());
        assert!(matches!(old_migrator.run(&mut database).await, Err(MigrateError::VersionMissing(3))), "{name}");
        // An earlier guard release accepts only `user_version` 0 and 1.
        assert_eq!(file.query_rows("SELECT user_version || '' FROM pragma_user_version").await.unwrap(), ["2"]);
        assert!(file.query_payment_as_old_release(name).await.is_err(), "{name}");
    }
}

#[tokio::test]
async fn migrate_rejects_newer_store() {
    let file = ReleasedFile::copy(JOURNALS[1]);
    let insert = sqlx::query("INSERT INTO _sqlx_migrations VALUES (9999, 'newer', 0, TRUE, x'', 0)");
    insert.execute(&mut file.migrate().await.unwrap()).await.unwrap();
    assert!(matches!(file.migrate().await, Err(StoreError::NewerFormat(9999))));
}

#[tokio::test]
async fn journal_open_rejects_ledger() {
    let error = Journal::open(&ReleasedFile::copy(LEDGERS[1]).path).await.err().unwrap();
    assert!(error.to_string().contains("found a guard's ledger"), "{error}");
}

#[tokio::test]
async fn save_rejects_new_transaction_unless_unpaid() {
    let file = ReleasedFile::copy(JOURNALS[1]);
    let mut database = file.migrate().await.unwrap();
    let query = "SELECT genesis_hash, vault, id FROM payments";
    let keys: Vec<(String, String, String)> = sqlx::query_as(query).fetch_all(&mut database).await.unwrap();
    assert_eq!(keys.len(), 8);
    for (genesis_hash, vault, id) in keys {
        let key = InvoiceKey::new(&genesis_hash, vault.parse().unwrap(), &id);
        let record = PaymentRecord::load(&mut database, key).await.unwrap();
        let result = record.build_transition(PaymentState::InFlight, record.attempt.clone()).save(&mut database).await;
        assert!(matches!(result, Err(StoreError::InvalidTransition { .. })), "{id}: {result:?}");
    }
}

#[tokio::test]
async fn save_rejects_stale_record_even_if_state_is_restored() {
    let file = ReleasedFile::copy(LEDGERS[0]);
    let mut database = file.migrate().await.unwrap();
    let missing = PaymentRecord::load(&mut database, build_key("new")).await.unwrap();
    let stale = missing.build_transition(PaymentState::Reserved, None).save(&mut database).await.unwrap();
    let released = stale.build_transition(PaymentState::Unpaid, None).save(&mut database).await.unwrap();
    let current = released.build_transition(PaymentState::Reserved, None).save(&mut database).await.unwrap();

    for record in [missing, stale] {
        let result = record.build_transition(PaymentState::InFlight, None).save(&mut database).await;
        assert!(matches!(result, Err(StoreError::ConcurrentUpdate(_))), "{result:?}");
    }
    assert_eq!(PaymentRecord::load(&mut database, build_key("NEW")).await.unwrap(), current);
}
