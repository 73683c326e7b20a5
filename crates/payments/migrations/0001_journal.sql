-- One row for each invoice that was signed for and has not been proved unpaid.
CREATE TABLE invoices (
    genesis_hash TEXT NOT NULL,
    vault TEXT NOT NULL,
    id TEXT NOT NULL COLLATE NOCASE,
    -- The Borsh encoding of the program's Payment: creation slot, sequence number, payee and amount.
    payment BLOB NOT NULL,
    is_request INTEGER NOT NULL,
    -- The chain's slot just before signing; nothing about this invoice is older.
    signed_slot INTEGER NOT NULL,
    signed_transaction BLOB NOT NULL,
    last_valid_block_height INTEGER NOT NULL,
    -- NULL until the transaction is known to have landed, then the JSON of its state.
    state TEXT,
    PRIMARY KEY (genesis_hash, vault, id)
) STRICT;

CREATE TABLE labels (
    vault TEXT NOT NULL,
    address TEXT NOT NULL,
    label TEXT NOT NULL,
    PRIMARY KEY (vault, address)
) STRICT;
