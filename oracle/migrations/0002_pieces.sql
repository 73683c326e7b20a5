-- A job's large parts, cut up so that none has to be in memory whole. Opening a database moves the rows of `blobs`
-- here, which takes the storage key.
CREATE TABLE pieces (
    job TEXT NOT NULL,
    part TEXT NOT NULL,
    -- Where in the part this piece begins.
    start BIGINT NOT NULL,
    -- Of the whole part.
    size BIGINT NOT NULL,
    sealed BYTEA NOT NULL,
    PRIMARY KEY (job, part, start)
);
