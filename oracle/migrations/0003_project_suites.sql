-- One row for each upload of a dependency archive. Its bytes are in `pieces`, under `upload_id`.
CREATE TABLE dependency_archives (
    upload_id TEXT PRIMARY KEY,
    sponsor TEXT NOT NULL,
    hash TEXT NOT NULL,
    size BIGINT NOT NULL,
    -- 'writing', 'stored' or 'deleting'. Pieces are written and deleted in many transactions, so only a 'stored'
    -- archive is complete.
    state TEXT NOT NULL,
    -- From this time on, it is deleted unless a suite names it.
    delete_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX stored_dependency_archives ON dependency_archives (sponsor, hash) WHERE state = 'stored';

-- The dependency archive that a checked suite names.
ALTER TABLE jobs ADD COLUMN dependencies_hash TEXT;
-- Runs that ended in a build error or a failed public test.
ALTER TABLE jobs ADD COLUMN public_failures BIGINT NOT NULL DEFAULT 0;

-- The latest toolchain probe of each live worker.
CREATE TABLE worker_probes (
    worker_id TEXT PRIMARY KEY,
    probe TEXT NOT NULL,
    -- Probe intervals that the server has counted since the worker last wrote this row.
    age BIGINT NOT NULL
);
