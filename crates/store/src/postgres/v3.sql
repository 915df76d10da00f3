-- The proxy's older state does not say whose it is, so it is discarded. Unlike a DELETE, this also
-- removes the table's files.
TRUNCATE foldback_state;

-- The proxy's requests, each as JSON, by when it was sent in milliseconds since 1970.
CREATE TABLE foldback_ledger (
    time bigint NOT NULL,
    id bigint NOT NULL,
    entry text NOT NULL,
    PRIMARY KEY (time, id)
);
