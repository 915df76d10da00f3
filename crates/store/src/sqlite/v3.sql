-- The proxy's older state does not say whose it is, so it is discarded.
DROP TABLE state;

-- Values that expire, at a time in milliseconds since 1970. A value is the first `length` bytes of
-- its slot, where it can be wiped. It may be any bytes. If it has a namespace and a name, it is
-- deleted with that recording.
CREATE TABLE state (
    key BLOB NOT NULL PRIMARY KEY,
    expires INTEGER NOT NULL,
    slot INTEGER NOT NULL,
    length INTEGER NOT NULL,
    namespace BLOB,
    name BLOB
) STRICT, WITHOUT ROWID;

CREATE INDEX state_by_expiry ON state (expires);
CREATE INDEX state_by_owner ON state (namespace, name);

-- The proxy's requests, each as JSON, by when it was sent in milliseconds since 1970.
CREATE TABLE ledger (
    time INTEGER NOT NULL,
    id INTEGER NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (time, id)
) STRICT, WITHOUT ROWID;

-- The slot of the conversation's word index. A search fills it, and a commit wipes it.
ALTER TABLE conversations ADD COLUMN index_slot INTEGER;

-- The conversations that the proxy has recorded. `revision` counts the additions after the first.
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY,
    namespace BLOB NOT NULL,
    name BLOB NOT NULL,
    expires INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    messages INTEGER NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    UNIQUE (namespace, name)
) STRICT;

CREATE INDEX recordings_by_expiry ON recordings (expires);

-- A part is the first `length` bytes of its slot.
CREATE TABLE recorded_parts (
    recording INTEGER NOT NULL,
    number INTEGER NOT NULL,
    slot INTEGER NOT NULL,
    length INTEGER NOT NULL,
    PRIMARY KEY (recording, number)
) STRICT, WITHOUT ROWID;

-- What keeps a proxy from writing a deleted recording back.
CREATE TABLE deleted_recordings (
    namespace BLOB NOT NULL,
    name BLOB NOT NULL,
    PRIMARY KEY (namespace, name)
) STRICT, WITHOUT ROWID;
