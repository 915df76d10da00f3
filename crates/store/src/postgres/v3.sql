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

-- A search makes a conversation's word index, and a commit or a deletion drops it. Every search reads
-- it, so it is not compressed.
CREATE TABLE foldback_word_indexes (
    conversation bigint PRIMARY KEY REFERENCES foldback_conversations ON DELETE CASCADE,
    words bytea NOT NULL
);

ALTER TABLE foldback_word_indexes ALTER words SET STORAGE EXTERNAL;

CREATE FUNCTION foldback_drop_word_index() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM foldback_word_indexes WHERE conversation = NEW.id;
    RETURN NULL;
END
$$;

CREATE TRIGGER foldback_drop_word_index AFTER UPDATE OF revision ON foldback_conversations
FOR EACH ROW EXECUTE FUNCTION foldback_drop_word_index();
