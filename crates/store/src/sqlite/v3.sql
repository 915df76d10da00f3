-- The proxy's older state does not say whose it is, so it is discarded.
DROP TABLE state;

-- Values that expire, at a time in milliseconds since 1970. A value is the first `length` bytes of
-- its slot, where it can be wiped. It may be any bytes.
CREATE TABLE state (
    key BLOB NOT NULL PRIMARY KEY,
    expires INTEGER NOT NULL,
    slot INTEGER NOT NULL,
    length INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX state_by_expiry ON state (expires);

-- The proxy's requests, each as JSON, by when it was sent in milliseconds since 1970.
CREATE TABLE ledger (
    time INTEGER NOT NULL,
    id INTEGER NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (time, id)
) STRICT, WITHOUT ROWID;

-- The slot of the conversation's word index. A search fills it, and a commit wipes it.
ALTER TABLE conversations ADD COLUMN index_slot INTEGER;
