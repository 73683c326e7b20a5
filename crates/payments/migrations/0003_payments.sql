-- Gives journals (version 2) and guard ledgers (version 1) one schema. Each file is converted alone, in one transaction.
--
-- Releases up to 0.2.0 refuse a ledger by `user_version`, and a journal by this migration's row in `_sqlx_migrations`.
-- One that is already running fails too, because `invoices` and `payments.standing` no longer exist.
PRAGMA user_version = 2;

-- The tables of a version 1 ledger. They stay empty in a journal.
CREATE TABLE IF NOT EXISTS payments (number, id, payee, amount, standing, record);

-- Hourly totals, so that the cost of a decision is independent of the history length.
CREATE TABLE IF NOT EXISTS totals (
    payee TEXT NOT NULL,
    hour INTEGER NOT NULL,
    scope TEXT NOT NULL,
    amount BLOB NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (payee, hour, scope)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS holds (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL COLLATE NOCASE,
    terms TEXT NOT NULL,
    review TEXT NOT NULL,
    expires INTEGER NOT NULL,
    proposal TEXT NOT NULL,
    signals TEXT NOT NULL,
    UNIQUE (id, terms)
);
CREATE INDEX IF NOT EXISTS holds_by_review ON holds (review, expires);

CREATE TABLE IF NOT EXISTS approved_payees (number INTEGER PRIMARY KEY, payee TEXT NOT NULL UNIQUE);

-- Undelivered owner notifications.
CREATE TABLE IF NOT EXISTS notices (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    due INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    body TEXT NOT NULL
);

-- Identity of the wallet that a ledger is bound to.
CREATE TABLE IF NOT EXISTS wallet (id INTEGER PRIMARY KEY CHECK (id = 1), identity TEXT NOT NULL);

ALTER TABLE payments RENAME TO ledger_payments;

CREATE TABLE payments (
    -- Increases with every transition, so it orders the rows and serves as the compare-and-swap version.
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL COLLATE NOCASE,
    genesis_hash TEXT NOT NULL,
    vault TEXT NOT NULL,
    -- The JSON of `PaymentState`.
    state TEXT NOT NULL,
    status TEXT NOT NULL AS (state ->> 'status'),

    -- The latest `Attempt`, or all NULL. `payment` is the Borsh encoding of the program's `Payment`.
    payment BLOB,
    is_request INTEGER,
    signed_slot INTEGER,
    signed_transaction BLOB,
    last_valid_block_height INTEGER,

    -- What a guard charged to its budgets. NULL in a journal.
    payee TEXT,
    amount BLOB,
    charge TEXT,

    UNIQUE (id, genesis_hash, vault)
) STRICT;
CREATE INDEX payments_by_payee ON payments (payee, number, amount) WHERE status IN ('paid', 'allowed');
CREATE INDEX payments_in_progress ON payments (number) WHERE status IN ('reserved', 'imported', 'in_flight', 'requested');

-- `rowid` is preserved because `ids_to_fold` refers to it.
INSERT INTO payments (
    number, id, genesis_hash, vault, state, payment, is_request, signed_slot, signed_transaction, last_valid_block_height
)
SELECT rowid, id, genesis_hash, vault, coalesce(state, '{"status":"in_flight"}'),
    payment, is_request, signed_slot, signed_transaction, last_valid_block_height
FROM invoices;

-- `identity` is "the vault VAULT of ASSET on chain GENESIS_HASH", or "another wallet".
WITH vaults AS (
    SELECT substr(identity, instr(identity, ' on chain ') + 10) AS genesis_hash,
        substr(identity, 11, instr(identity, ' of ') - 11) AS vault
    FROM wallet WHERE identity GLOB 'the vault *'
)
INSERT INTO payments (id, genesis_hash, vault, state, payee, amount, charge)
SELECT lower(id), coalesce(genesis_hash, ''), coalesce(vault, '11111111111111111111111111111111'),
    CASE
        WHEN standing = 'open' THEN json_object(
            'status', 'imported', 'journal', record ->> 'journal', 'request', record -> '$.state.requested.sequence'
        )
        WHEN standing = 'unpaid' THEN json_object('status', 'unpaid')
        WHEN record ->> 'state' = 'allowed' THEN json_object('status', 'allowed')
        ELSE json_object('status', 'paid', 'signature', record ->> '$.state.paid.transaction')
    END,
    payee, amount,
    json_set(
        json_remove(record, '$.state', '$.journal'),
        '$.receipt', record -> '$.state.paid',
        '$.failure', record -> '$.state.unpaid'
    )
FROM ledger_payments LEFT JOIN vaults ORDER BY number;

DROP TABLE invoices;
DROP TABLE ledger_payments;
