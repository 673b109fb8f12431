-- +goose Up

-- What tenants have handed in.

CREATE TABLE tenants (
    id        text COLLATE "C" PRIMARY KEY,
    stream    text NOT NULL UNIQUE,
    partition integer NOT NULL
);

CREATE TABLE tokens (
    id         text PRIMARY KEY,
    hash       bytea NOT NULL UNIQUE, -- SHA-256 of the secret
    name       text NOT NULL,
    scopes     text[] NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    expires_at timestamptz,
    revoked_at timestamptz,
    tenant     text NOT NULL
);

-- One row for each image, and for each SBOM of a project.
CREATE TABLE scans (
    tenant       text COLLATE "C",
    target       text COLLATE "C", -- the project's name, or else the image's digest
    image        text COLLATE "C",
    -- The latest attempt, which failed if it has an error.
    attempt      text NOT NULL,
    attempted_at timestamptz NOT NULL,
    error        text NOT NULL,
    -- The latest that succeeded.
    scan_id      text,
    succeeded_at timestamptz,
    generation   text,
    evidence     bytea, -- JSON, zstd
    sbom         bytea, -- the original bytes, zstd; null unless this is the target's current scan
    PRIMARY KEY (tenant, target, image)
);
CREATE INDEX ON scans (tenant, image);
CREATE UNIQUE INDEX ON scans (tenant, target) WHERE sbom IS NOT NULL;
ALTER TABLE scans ALTER evidence SET STORAGE EXTERNAL, ALTER sbom SET STORAGE EXTERNAL;

CREATE TABLE policies (
    tenant   text COLLATE "C" PRIMARY KEY,
    revision bigint NOT NULL,
    body     bytea NOT NULL, -- JSON
    names    text[] NOT NULL -- the ids other than CVEs that its VEX speaks of, in lower case
);

-- Unless it is disabled, a webhook has a cursor on its tenant's feed: the checkpoint of the stage 'webhook/' || id.
CREATE TABLE webhooks (
    id            text COLLATE "C" PRIMARY KEY,
    tenant        text COLLATE "C" NOT NULL,
    url           text NOT NULL,
    secret        bytea NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    start_seq     bigint NOT NULL, -- where it goes on from while it has no checkpoint
    passed_at     timestamptz,     -- when the event at its cursor was committed
    delivered_at  timestamptz,
    -- The present run of failures.
    failures      integer NOT NULL DEFAULT 0,
    failing_since timestamptz,
    last_error    text NOT NULL DEFAULT '',
    next_try_at   timestamptz,
    disabled_at   timestamptz,
    -- How often, and when last, events were gone before their delivery.
    gaps          integer NOT NULL DEFAULT 0,
    gap_at        timestamptz,
    UNIQUE (tenant, url)
);
ALTER TABLE webhooks SET (fillfactor = 50, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 200);

-- What the scans role was started with, for the processes that add webhooks. No backup needs it.
CREATE TABLE webhook_prefixes (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    allowed  text[] NOT NULL
);

-- BEGIN WATCH: only the findings stage writes these.

-- What the stage keeps for a tenant, besides its checkpoint on the tenant's feed.
CREATE TABLE readers (
    tenant    text COLLATE "C" PRIMARY KEY,
    skipped   bigint NOT NULL DEFAULT 0, -- events of an unknown type or version
    refused   bigint NOT NULL DEFAULT 0, -- events that failed their checks
    expiry_at timestamptz                -- when the next exception ends
);

CREATE TABLE watched (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant     text COLLATE "C" NOT NULL,
    target     text COLLATE "C" NOT NULL,
    partition  integer NOT NULL,
    image      text NOT NULL,
    generation text NOT NULL,    -- that of the scan whose components are indexed
    matcher    integer NOT NULL, -- the version that indexed them
    enclosures bytea NOT NULL,   -- JSON: the lists of products that they are within
    -- The last whole evaluation of that scan. Without one, policy is null.
    policy      bigint,
    enclosed    boolean NOT NULL DEFAULT false, -- something is said of a product in those lists
    provisional boolean NOT NULL DEFAULT false, -- the hub had work in flight
    uncovered   integer NOT NULL DEFAULT 0,     -- components in the gaps that a gate would not pass
    problem     text NOT NULL DEFAULT '',
    -- The whole evaluation that is to come.
    due_at timestamptz,
    cause  bytea, -- JSON
    UNIQUE (tenant, target)
);
CREATE INDEX ON watched (partition);
CREATE INDEX ON watched ((policy IS NOT NULL), due_at) WHERE due_at IS NOT NULL;
CREATE INDEX ON watched (partition) WHERE provisional;

-- A row for each product on which a statement can bear on a component. Component 0 is the whole image.
CREATE TABLE components (
    watched      bigint,
    component    bigint, -- the start of a hash of what it is
    product      bigint, -- the start of a hash of the product's key
    enclosure    integer NOT NULL,
    query        bytea NOT NULL, -- JSON, without what it is within
    reachability bytea NOT NULL, -- JSON, or empty
    PRIMARY KEY (watched, component, product)
);
CREATE INDEX ON components (product);

CREATE TABLE findings (
    watched   bigint,
    component bigint,
    key       bytea,
    standing  text NOT NULL, -- open, excepted, or rejected: kept only to hear if its CVE comes back
    level     text NOT NULL,
    since     timestamptz NOT NULL,
    names     text[] NOT NULL, -- every id that leads to it, in lower case
    body      bytea NOT NULL,  -- JSON
    PRIMARY KEY (watched, component, key)
);
CREATE INDEX ON findings USING gin (names) WITH (gin_pending_list_limit = 256);

-- Products that were evaluated while the hub had work in flight.
CREATE TABLE rechecks (
    partition integer,
    product   bigint,
    added     bigint GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (partition, product)
);

ALTER TABLE watched    SET (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 500);
ALTER TABLE components SET (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 5000);
ALTER TABLE findings   SET (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 5000);

-- END WATCH
