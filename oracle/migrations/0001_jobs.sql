-- One schema for SQLite and PostgreSQL. A released migration never changes: add the next one.

-- One row. Every writer updates it first, so writes happen one after another on both databases.
CREATE TABLE service (
    id BIGINT PRIMARY KEY CHECK (id = 1),
    tick BIGINT NOT NULL,
    -- The turn of the job taken last.
    turn BIGINT NOT NULL,
    -- The oracle, cluster and program that this database belongs to, sealed with the storage key.
    owner BYTEA
);
INSERT INTO service VALUES (1, 0, 0, NULL);

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    sponsor TEXT NOT NULL,
    -- What must be live on chain for the job to be kept: VAULT/NONCE for a submission, else the upload's hash.
    subject TEXT NOT NULL,
    task TEXT NOT NULL,
    state TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    turn BIGINT NOT NULL,
    -- The tick at which a worker took it. Only the holder of the latest claim may record a finding.
    claim BIGINT NOT NULL,
    -- 1 if that worker has been heard from during the current lease.
    alive BIGINT NOT NULL,
    -- Claims that ended without a finding.
    losses BIGINT NOT NULL,
    -- Errors after the submission had started.
    errors BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    -- NULL while a live vault needs it.
    delete_at BIGINT,
    finding BYTEA,
    answer BYTEA
);
CREATE INDEX jobs_by_turn ON jobs (state, turn, sequence);
CREATE INDEX jobs_by_sponsor ON jobs (sponsor, state);
CREATE INDEX jobs_by_subject ON jobs (subject);
CREATE INDEX jobs_by_sequence ON jobs (sequence);

CREATE TABLE blobs (
    job TEXT NOT NULL,
    part TEXT NOT NULL,
    size BIGINT NOT NULL,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (job, part)
);

-- Running totals, so that a quota is checked without reading every job. The empty sponsor stands for all of them.
CREATE TABLE usage (
    sponsor TEXT NOT NULL,
    pool TEXT NOT NULL,
    bytes BIGINT NOT NULL,
    PRIMARY KEY (sponsor, pool)
);
