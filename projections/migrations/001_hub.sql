-- +goose Up

CREATE TABLE settings (
    only_row          boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    partitions        integer NOT NULL,
    -- While these differ the derived tables are not whole.
    rebuilds_started  integer NOT NULL DEFAULT 0,
    rebuilds_finished integer NOT NULL DEFAULT 0,
    -- The last rebuild, with its digests as JSON, or empty.
    rebuild_began     timestamptz,
    rebuild_before    text NOT NULL DEFAULT '',
    rebuild_after     text NOT NULL DEFAULT ''
);

-- The newest normalizer that has worked on each source.
CREATE TABLE format_versions (
    source  text PRIMARY KEY,
    version integer NOT NULL
);

-- The source of truth. Rows are only added, apart from a generation's outcome and what pruning deletes.

CREATE TABLE documents (
    digest bytea PRIMARY KEY, -- SHA-256 of the original bytes
    size   integer NOT NULL,
    body   bytea NOT NULL     -- zstd
);
ALTER TABLE documents ALTER body SET STORAGE EXTERNAL;
ALTER TABLE documents SET (toast_tuple_target = 8160);

CREATE TABLE records (
    row    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source text COLLATE "C" NOT NULL,
    id     text COLLATE "C" NOT NULL,
    UNIQUE (source, id)
);

CREATE TABLE generations (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source      text NOT NULL,
    origin      text NOT NULL,
    state       text NOT NULL DEFAULT 'running',
    started_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    observed_at timestamptz, -- its last observation
    finished_at timestamptz,
    outcome     jsonb NOT NULL DEFAULT '{}'
);
CREATE INDEX ON generations (source, origin, id);

CREATE SEQUENCE observation_ids;
CREATE TABLE observations (
    record      bigint,
    id          bigint,
    generation  bigint NOT NULL,
    observed_at timestamptz NOT NULL DEFAULT now(),
    modified    timestamptz,
    rewind      boolean NOT NULL,
    origin      text NOT NULL,
    document    bytea, -- null: the origin no longer holds the record
    name        text NOT NULL,
    scopes      text[],
    PRIMARY KEY (record, id)
);
CREATE INDEX ON observations (generation);

-- Copies of a record that lost to another copy in the same generation.
CREATE TABLE passed_over (
    record     bigint,
    document   bytea,
    winner     bytea,
    generation bigint NOT NULL,
    name       text NOT NULL,
    PRIMARY KEY (record, document, winner)
);

-- History before this time has been deleted. With no row, none has.
CREATE TABLE history_horizon (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    at       timestamptz NOT NULL
);

-- How much of each scope the generations have read.
CREATE TABLE scopes (
    source    text,
    scope     text,
    ecosystem text NOT NULL, -- with release, the coverage that rests on it; empty if unknown
    release   text NOT NULL,
    whole     integer NOT NULL DEFAULT 0, -- the most records in a reading that ended well
    partial   integer NOT NULL DEFAULT 0, -- the most in one that has not
    withheld  integer NOT NULL DEFAULT 0, -- removals that wait for an operator
    followed  boolean, -- whether the connector still reads it; null if it never did
    ended     boolean NOT NULL DEFAULT false,
    PRIMARY KEY (source, scope)
);

-- Where the connectors stand. Losing these only makes them fetch everything again.

CREATE TABLE cursors (
    source   text,
    part     text,
    value    bytea NOT NULL,
    whole_at timestamptz NOT NULL, -- when the part was last read whole
    PRIMARY KEY (source, part)
);

-- The files of a feed that lists one for each record, as they were last read.
CREATE TABLE feed_entries (
    source text COLLATE "C",
    name   text COLLATE "C",
    stamp  text NOT NULL,
    id     text COLLATE "C" NOT NULL,
    scopes text[] NOT NULL,
    shared boolean NOT NULL,
    PRIMARY KEY (source, name)
);
CREATE INDEX ON feed_entries (source, id);

-- What reading some files again would find, while their bytes and the source's observations stay as they are.
CREATE TABLE readings (
    source     text,
    input      bytea,
    content    bytea NOT NULL,
    generation bigint NOT NULL,
    found      bytea NOT NULL, -- JSON
    PRIMARY KEY (source, input)
);

-- A reading vouches for its documents, so ingesting the same files must store any that was lost.
-- +goose StatementBegin
CREATE FUNCTION forget_readings() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('DELETE FROM %I.readings', TG_TABLE_SCHEMA);
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER forget_readings AFTER TRUNCATE OR DELETE ON documents EXECUTE FUNCTION forget_readings();

CREATE TABLE schedules (
    source   text PRIMARY KEY,
    every    interval NOT NULL,
    ran_at   timestamptz,
    next_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    failures integer NOT NULL DEFAULT 0
);

-- Who may call the API.

CREATE TABLE tokens (
    id         text PRIMARY KEY,
    hash       bytea NOT NULL UNIQUE, -- SHA-256 of the secret
    name       text NOT NULL,
    scopes     text[] NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    expires_at timestamptz,
    revoked_at timestamptz,
    tenant     text CHECK (tenant IS NULL) -- tenants' tokens are in their own database
);

-- Whose signed documents are taken. Nothing derived depends on it.
CREATE TABLE issuer_keys (
    issuer     text COLLATE "C",
    id         text, -- the key's fingerprint
    public_key text NOT NULL, -- PEM
    added_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    removed_at timestamptz,
    PRIMARY KEY (issuer, id)
);
CREATE UNIQUE INDEX ON issuer_keys (id) WHERE removed_at IS NULL;

-- The hubs whose seeds are imported.
CREATE TABLE trusted_keys (
    id         text PRIMARY KEY, -- the key's fingerprint
    public_key text NOT NULL,    -- PEM
    added_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    removed_at timestamptz       -- the row stays, so that no restore trusts the key again
);

-- The seeds that this hub has written. A restore forgets those made after its
-- backup, so no delta can rest on observation ids that have since been reused.
CREATE TABLE seed_exports (
    id              bytea PRIMARY KEY,
    taken_at        timestamptz NOT NULL,
    redistributable boolean NOT NULL,
    marks           jsonb NOT NULL -- for each source, how far the seed reaches
);

CREATE TABLE seed_imports (
    id          bytea PRIMARY KEY,
    key_id      text NOT NULL,
    created_at  timestamptz NOT NULL,
    finished_at timestamptz
);

-- The last seed whose import began, for each source.
CREATE TABLE seeded_sources (
    source text PRIMARY KEY,
    seed   bytea NOT NULL,
    as_of  timestamptz -- when a hub last read the source at first hand
);

-- The derived tables that something other than a leased worker has emptied since the last rebuild began.
CREATE TABLE emptied_tables (name text PRIMARY KEY);

-- +goose StatementBegin
CREATE FUNCTION note_if_emptied() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('INSERT INTO %1$I.emptied_tables SELECT %2$L WHERE NOT EXISTS (SELECT FROM %1$I.%2$I) ON CONFLICT DO NOTHING',
        TG_TABLE_SCHEMA, TG_TABLE_NAME);
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- Mends a table's tally when something other than a leased worker has deleted from it.
-- +goose StatementBegin
CREATE FUNCTION recount() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('INSERT INTO %1$I.tallies SELECT %2$L, (SELECT count(*) FROM %1$I.%2$I) - coalesce(sum(amount), 0) FROM %1$I.tallies WHERE name = %2$L',
        TG_TABLE_SCHEMA, TG_TABLE_NAME);
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- BEGIN DERIVED: a rebuild runs these statements again if one of their tables has been dropped.

-- Derived by normalize.

CREATE TABLE normalized (
    record         bigint PRIMARY KEY,
    observation    bigint NOT NULL,
    format_version integer NOT NULL
);

-- Claims too large for their event, until fact-write takes them, under the event's first record's step.
CREATE TABLE claim_sets (
    observation    bigint,
    format_version integer,
    body           bytea NOT NULL, -- zstd
    PRIMARY KEY (observation, format_version)
);
ALTER TABLE claim_sets ALTER body SET STORAGE EXTERNAL;

-- Derived by fact-write.

-- One row a record. Provenance hangs here, so that a revision which changes no
-- statement touches no fact.
CREATE TABLE advisories (
    record         bigint PRIMARY KEY,
    observation    bigint NOT NULL,
    since          bigint NOT NULL, -- the observation that put the document in force
    format_version integer NOT NULL,
    document       bytea,          -- null: no readable document is in force
    coverage       bytea NOT NULL, -- packed
    exploits       text NOT NULL,  -- JSON
    metadata       bytea NOT NULL  -- packed
);
ALTER TABLE advisories SET (toast_tuple_target = 8160);

-- What a record said while an earlier document was in force.
CREATE TABLE advisory_history (
    LIKE advisories,
    until bigint NOT NULL -- the observation that ended this revision
);
CREATE INDEX ON advisory_history (record);

-- A hash of every id that leads to the record now. A pending list would be read by every lookup.
ALTER TABLE advisories ADD names bigint[] NOT NULL;
CREATE INDEX ON advisories USING gin (names) WITH (fastupdate = off);
CREATE INDEX ON advisories USING gin (names) WITH (fastupdate = off) WHERE exploits <> '';

-- Records in force for each area, counted by partition so that writers share no row.
CREATE TABLE coverage (
    area      text COLLATE "C", -- JSON
    partition integer,
    records   integer NOT NULL,
    PRIMARY KEY (area, partition)
);

CREATE TABLE refusals (
    record    bigint NOT NULL,
    document  bytea NOT NULL,
    statement text COLLATE "C" NOT NULL, -- empty: the whole document
    reason    text COLLATE "C" NOT NULL
);
CREATE INDEX ON refusals (record);
CREATE INDEX ON refusals (record) WHERE statement = ''; -- every answer warns of these

CREATE TABLE scores (
    record        bigint,
    vulnerability text COLLATE "C",
    probability   text NOT NULL,
    percentile    text NOT NULL,
    PRIMARY KEY (vulnerability, record)
);

CREATE TABLE facts (
    record        bigint NOT NULL,
    since         bigint NOT NULL, -- the observation that began this revision
    id            bytea NOT NULL,
    vulnerability text COLLATE "C" NOT NULL,
    product       text COLLATE "C" NOT NULL,
    issuer        text NOT NULL,
    release       text NOT NULL,
    builds        bytea NOT NULL, -- the rest of its applicability
    says          bytea NOT NULL  -- its value
);
ALTER TABLE facts ALTER builds SET STORAGE EXTERNAL;
-- No index on id: a record's one writer keeps its facts distinct.
CREATE INDEX ON facts (record);
CREATE INDEX ON facts (product);
CREATE INDEX ON facts (vulnerability, hashtext(product));

CREATE TABLE fact_history (
    LIKE facts,
    until      bigint NOT NULL, -- the observation that ended this revision
    tombstoned boolean NOT NULL
);
CREATE INDEX ON fact_history (record);
CREATE INDEX ON fact_history (product);
CREATE INDEX ON fact_history (vulnerability);

-- Live and past revisions together, each with when the hub held it.

CREATE VIEW advisory_revisions AS
SELECT r.*, b.generation, b.observed_at AS began, e.observed_at AS ended
FROM (SELECT record, observation, since, format_version, document, coverage, exploits, metadata, NULL::bigint AS until
      FROM advisories WHERE document IS NOT NULL UNION ALL SELECT * FROM advisory_history) r
JOIN observations b ON (b.record, b.id) = (r.record, r.since)
LEFT JOIN observations e ON (e.record, e.id) = (r.record, r.until);

CREATE VIEW fact_revisions AS
SELECT r.*, b.observed_at AS began, e.observed_at AS ended
FROM (SELECT *, NULL::bigint AS until, false AS tombstoned FROM facts UNION ALL SELECT * FROM fact_history) r
JOIN observations b ON (b.record, b.id) = (r.record, r.since)
LEFT JOIN observations e ON (e.record, e.id) = (r.record, r.until);

-- Derived by consensus.

CREATE TABLE linksets (
    issue         bigint NOT NULL, -- the start of the digest in the issue key
    vulnerability text COLLATE "C" NOT NULL,
    product       text COLLATE "C" NOT NULL,
    hash          bytea NOT NULL,
    summary       bytea NOT NULL
);
-- Not unique: a vulnerability's one writer keeps its linksets distinct.
CREATE INDEX ON linksets (issue);

-- Counts that fact-write and consensus keep. Each is the sum of its rows.
CREATE TABLE tallies (
    name   text NOT NULL,
    amount bigint NOT NULL
);
CREATE TRIGGER recount AFTER TRUNCATE OR DELETE ON facts WHEN (current_setting('application_name') NOT LIKE 'lease %') EXECUTE FUNCTION recount();
CREATE TRIGGER recount AFTER TRUNCATE OR DELETE ON linksets WHEN (current_setting('application_name') NOT LIKE 'lease %') EXECUTE FUNCTION recount();

-- +goose StatementBegin
DO $$
DECLARE
    watch text := 'CREATE TRIGGER emptied AFTER %s ON %I WHEN (current_setting(''application_name'') NOT LIKE ''lease %%'') EXECUTE FUNCTION note_if_emptied()';
    name  text;
BEGIN
    -- A match would take the silence of these for "clean".
    FOREACH name IN ARRAY '{advisories, advisory_history, refusals, scores, facts, fact_history}'::text[] LOOP
        EXECUTE format(watch, 'TRUNCATE OR DELETE', name);
    END LOOP;
    FOREACH name IN ARRAY '{normalized, claim_sets, coverage, linksets, tallies}'::text[] LOOP
        EXECUTE format(watch, 'TRUNCATE', name);
    END LOOP;
END
$$;
-- +goose StatementEnd

-- By default a fifth of a table would have to die first, which of these is millions of rows.
ALTER TABLE facts      SET (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 5000);
ALTER TABLE linksets   SET (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 5000);
ALTER TABLE advisories SET (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 2000);
ALTER TABLE normalized SET (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 2000);
ALTER TABLE scores     SET (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 5000);
ALTER TABLE coverage   SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500, fillfactor = 50);
ALTER TABLE claim_sets SET (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 50,
    toast.autovacuum_vacuum_scale_factor = 0, toast.autovacuum_vacuum_threshold = 2000);

-- END DERIVED

-- What the OSV mirror serves. A rebuild keeps it. Losing it only makes clients fetch everything again.

CREATE TABLE mirror_edition (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    basis    bytea NOT NULL,       -- the state of the hub that it was made from
    stamp    timestamptz NOT NULL, -- no record has a later time
    folders  text NOT NULL         -- JSON
);

CREATE TABLE mirror_records (
    name     text COLLATE "C" PRIMARY KEY, -- its file's, without .json
    id       text COLLATE "C" NOT NULL,
    basis    bytea,          -- what it was rendered from; null once that is gone
    content  bytea,          -- its hash without the time below; null for a removal
    folders  text[] NOT NULL, -- all that have ever listed it
    modified timestamptz NOT NULL,
    size     bigint NOT NULL,
    crc      bigint NOT NULL,
    body     bytea NOT NULL  -- deflated, as in a zip; empty if no folder lists it
);
ALTER TABLE mirror_records ALTER body SET STORAGE EXTERNAL;
CREATE INDEX ON mirror_records USING gin (folders);

-- Written by publication.

-- A reclaimed corpus keeps its row, so that its handle is known to be gone.
CREATE TABLE publications (
    manifest     bytea PRIMARY KEY,
    facts        bigint NOT NULL,
    published_at timestamptz NOT NULL,
    -- The last snapshot that gave this manifest.
    signed_at    timestamptz NOT NULL,
    positions    jsonb NOT NULL,
    sequence     bigint NOT NULL,
    envelope     bytea, -- null: reclaimed
    written_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    installed    boolean NOT NULL DEFAULT false -- the folder has followed the commit
);
CREATE INDEX ON publications (sequence) WHERE envelope IS NOT NULL;

-- The last file of each section. Losing a row only makes publication write it again.
CREATE TABLE written_sections (
    name    text PRIMARY KEY,
    inputs  bytea NOT NULL, -- a digest of the state that it was written from
    section text NOT NULL   -- JSON, as in the manifest
);

CREATE TABLE publication_requests (
    id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    served boolean NOT NULL DEFAULT false
);
