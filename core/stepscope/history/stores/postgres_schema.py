"""What a PostgreSQL store is made of. Each write is one call of a function, so no client can stall with a lock."""

from stepscope.history.store import FORMAT_VERSION, RUN

FLEET = 0
"""The holder of a lease that belongs to no process, and lasts until any of them releases it."""

STALE = "SS001"
CONFLICT = "SS002"

EXISTS = """
SELECT count(*) FROM pg_catalog.pg_class WHERE relname = 'stepscope_store' AND pg_catalog.pg_table_is_visible(oid)
"""

# Sent as one text, which the server runs as one transaction.
CREATE = f"""
SELECT pg_advisory_xact_lock(1400132451, 1);

CREATE TABLE stepscope_store (version integer NOT NULL, id text NOT NULL, position bigint NOT NULL)
WITH (fillfactor = 10);
INSERT INTO stepscope_store VALUES ({FORMAT_VERSION}, left(md5(gen_random_uuid()::text), 10), 0);

CREATE TABLE stepscope_records (
    position bigint PRIMARY KEY,
    kind text COLLATE "C" NOT NULL,
    run text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    checksum bigint NOT NULL,
    body bytea NOT NULL,
    UNIQUE (kind, run, key)
);
CREATE TABLE stepscope_blobs (id bytea PRIMARY KEY, body bytea NOT NULL);
CREATE TABLE stepscope_leases (run text COLLATE "C" PRIMARY KEY, token bigint NOT NULL, holder bigint);
ALTER TABLE stepscope_records ALTER body SET STORAGE EXTERNAL;
ALTER TABLE stepscope_blobs ALTER body SET STORAGE EXTERNAL;

-- A process holds an advisory lock on its number for as long as it is connected.
CREATE FUNCTION stepscope_is_alive(holder bigint) RETURNS boolean LANGUAGE sql AS $$
    SELECT CASE WHEN holder IS NULL THEN false WHEN holder = {FLEET} THEN true ELSE EXISTS (
        SELECT FROM pg_catalog.pg_locks
        WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = holder
    ) END
$$;

CREATE FUNCTION stepscope_append(
    kinds text[], runs text[], keys text[], checksums bigint[], bodies bytea[],
    blob_ids bytea[], blobs bytea[], lease_run text, lease_token bigint
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    newest bigint;
    new record;
BEGIN
    IF lease_run IS NOT NULL THEN
        PERFORM FROM stepscope_leases WHERE run = lease_run AND token = lease_token AND holder IS NOT NULL FOR SHARE;
        IF NOT FOUND THEN
            RAISE 'The lease is no longer held.' USING ERRCODE = '{STALE}';
        END IF;
    END IF;
    IF cardinality(blob_ids) > 0 THEN
        INSERT INTO stepscope_blobs AS old SELECT * FROM unnest(blob_ids, blobs) ORDER BY 1
        ON CONFLICT (id) DO UPDATE SET body = excluded.body WHERE old.body <> excluded.body;
    END IF;
    -- Locked until the commit, so that positions become visible in their order. A sequence would not do that.
    SELECT position INTO newest FROM stepscope_store FOR UPDATE;
    FOR new IN SELECT * FROM unnest(kinds, runs, keys, checksums, bodies)
        WITH ORDINALITY AS given (kind, run, key, checksum, body, number)
    LOOP
        INSERT INTO stepscope_records VALUES (newest + 1, new.kind, new.run, new.key, new.checksum, new.body)
        ON CONFLICT (kind, run, key) DO NOTHING;
        IF FOUND THEN
            newest := newest + 1;
        ELSIF new.body <> (
            SELECT body FROM stepscope_records WHERE kind = new.kind AND run = new.run AND key = new.key
        ) THEN
            RAISE 'Another record has that name.' USING ERRCODE = '{CONFLICT}', DETAIL = new.number - 1;
        END IF;
    END LOOP;
    UPDATE stepscope_store SET position = newest;
END $$;

CREATE FUNCTION stepscope_delete(kinds text[], runs text[], keys text[], blob_ids bytea[], expected bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    newest bigint;
BEGIN
    IF cardinality(blob_ids) > 0 THEN
        LOCK stepscope_blobs IN EXCLUSIVE MODE;  -- an append that counts on one of them ends first
    END IF;
    SELECT position INTO newest FROM stepscope_store FOR UPDATE;
    IF newest <> expected THEN
        RETURN false;
    END IF;
    DELETE FROM stepscope_records WHERE (kind, run, key) IN (SELECT * FROM unnest(kinds, runs, keys));
    DELETE FROM stepscope_blobs WHERE id = ANY (blob_ids);
    RETURN true;
END $$;
"""

APPEND = """
SELECT stepscope_append(
    %b::text[], %b::text[], %b::text[], %b::bigint[], %b::bytea[], %b::bytea[], %b::bytea[], %b::text, %b::bigint
)
"""
HAS_RUN = f"SELECT 1 FROM stepscope_records WHERE kind = '{RUN}' AND run = %b::text AND key = '{RUN}'"
APPEND_IF_HAS_RUN = f"{APPEND} WHERE EXISTS ({HAS_RUN})"
DELETE = "SELECT stepscope_delete(%b::text[], %b::text[], %b::text[], %b::bytea[], %b::bigint)"

# A holder may find its own number there, if the reply to its last try was lost.
ACQUIRE = """
INSERT INTO stepscope_leases AS old VALUES (%s, 1, %s)
ON CONFLICT (run) DO UPDATE SET token = old.token + 1, holder = excluded.holder
WHERE old.holder = excluded.holder OR NOT stepscope_is_alive(old.holder)
RETURNING token
"""
SET_HOLDER = "UPDATE stepscope_leases SET holder = %s WHERE run = %s AND token = %s AND holder IS NOT NULL RETURNING 1"
RELEASE_OWN = f"UPDATE stepscope_leases SET holder = NULL WHERE run = %s AND token = %s AND holder <> {FLEET}"

SESSION = """
SET default_transaction_isolation = 'read committed';
SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3
"""
