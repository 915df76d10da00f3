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

-- A value that has a namespace and a name is deleted with that recording.
ALTER TABLE foldback_state ADD COLUMN namespace bytea, ADD COLUMN name bytea;

CREATE INDEX foldback_state_by_owner ON foldback_state (namespace, name);

-- The conversations that the proxy has recorded. `revision` counts the additions after the first.
CREATE TABLE foldback_recordings (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    namespace bytea NOT NULL,
    name bytea NOT NULL,
    expires timestamptz NOT NULL,
    updated bigint NOT NULL,
    messages bigint NOT NULL,
    revision bigint NOT NULL DEFAULT 0,
    UNIQUE (namespace, name)
);

CREATE INDEX foldback_recordings_by_expiry ON foldback_recordings (expires);

CREATE TABLE foldback_recorded_parts (
    recording bigint NOT NULL REFERENCES foldback_recordings ON DELETE CASCADE,
    number bigint NOT NULL,
    bytes bytea NOT NULL,
    PRIMARY KEY (recording, number)
);

-- What keeps a proxy from writing a deleted recording back.
CREATE TABLE foldback_deleted_recordings (
    namespace bytea NOT NULL,
    name bytea NOT NULL,
    PRIMARY KEY (namespace, name)
);

-- Whether a proxy may write for a conversation. The lock keeps a deletion from coming between this
-- and the write.
CREATE FUNCTION foldback_admit(_namespace bytea, _name bytea)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext(_namespace::text), hashtext(_name::text));
    RETURN NOT EXISTS (
        SELECT FROM foldback_deleted_recordings
        WHERE (namespace, name) = (_namespace, _name)
    );
END
$$;

-- Adds parts to a recording and returns its revision, or NULL if it was deleted.
CREATE FUNCTION foldback_record(
    _namespace bytea, _name bytea, _lifetime bigint,
    _updated bigint, _messages bigint, _numbers bigint[], _parts bytea[]
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    _expires timestamptz := now() + _lifetime * interval '1 ms';
    _id bigint;
    _revision bigint;
BEGIN
    IF NOT foldback_admit(_namespace, _name) THEN
        RETURN NULL;
    END IF;
    INSERT INTO foldback_recordings AS r (namespace, name, expires, updated, messages)
    VALUES (_namespace, _name, _expires, _updated, _messages)
    ON CONFLICT (namespace, name) DO UPDATE
    SET (expires, updated, messages, revision) = (
        greatest(r.expires, _expires), _updated, _messages, r.revision + 1
    )
    RETURNING id, revision INTO _id, _revision;
    INSERT INTO foldback_recorded_parts SELECT _id, * FROM unnest(_numbers, _parts)
    ON CONFLICT DO NOTHING;
    RETURN _revision;
END
$$;

CREATE FUNCTION foldback_delete_recording(_namespace bytea, _name bytea)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext(_namespace::text), hashtext(_name::text));
    WITH gone AS (
        DELETE FROM foldback_recordings WHERE (namespace, name) = (_namespace, _name)
        RETURNING namespace, name
    )
    INSERT INTO foldback_deleted_recordings SELECT * FROM gone ON CONFLICT DO NOTHING;
    DELETE FROM foldback_state WHERE (namespace, name) = (_namespace, _name);
END
$$;
