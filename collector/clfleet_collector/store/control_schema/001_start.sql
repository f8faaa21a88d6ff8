-- Times are Unix seconds. Invitations and credentials are stored as SHA-256 digests only.
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

CREATE TABLE invitations (
    digest BLOB PRIMARY KEY,
    role TEXT NOT NULL,
    uses_left INTEGER NOT NULL,
    expires REAL NOT NULL,
    revoked REAL
) STRICT;

CREATE TABLE catalogs (digest BLOB PRIMARY KEY, catalog BLOB NOT NULL) STRICT;

CREATE TABLE members (
    member_id TEXT PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    -- An agent's host in the results store; empty for people.
    host_id TEXT NOT NULL,
    joined REAL NOT NULL,
    -- Set for the borrowed agents of `run --local` alone, which get no fleet jobs.
    expires REAL,
    takes_baselines INTEGER NOT NULL,
    revoked REAL,
    -- The rest is what an agent last said.
    last_seen REAL,
    catalog_digest BLOB REFERENCES catalogs,
    suite TEXT,
    version TEXT,
    once INTEGER NOT NULL DEFAULT 0,
    clock_offset_s REAL,
    paused TEXT NOT NULL DEFAULT '',
    -- A Lineage message.
    lineage BLOB,
    -- When a copy of it was last turned away.
    cloned REAL,
    -- JSON: its suite, and the driver ids that each device has had on each platform.
    equipment TEXT
) STRICT;

CREATE TABLE jobs (
    job_id TEXT PRIMARY KEY,
    created REAL NOT NULL,
    expires REAL NOT NULL,
    plan BLOB NOT NULL,
    -- "admin", "baseline", "driver change", "control", "confirmation" or "schedule".
    origin TEXT NOT NULL,
    -- The schedule's name, or the rollout's key.
    subject TEXT NOT NULL,
    force INTEGER NOT NULL
) STRICT;
CREATE INDEX jobs_by_subject ON jobs (subject);

CREATE TABLE tasks (
    job_id TEXT NOT NULL REFERENCES jobs,
    member_id TEXT NOT NULL,
    host_id TEXT NOT NULL,
    -- A Job message with only its choices set.
    choices BLOB NOT NULL,
    due REAL NOT NULL,
    state TEXT NOT NULL DEFAULT 'waiting',
    note TEXT NOT NULL DEFAULT '',
    ended REAL,
    PRIMARY KEY (job_id, member_id)
) STRICT;
CREATE INDEX open_tasks ON tasks (member_id) WHERE ended IS NULL;

CREATE VIEW task_states AS
SELECT job_id, member_id, host_id, choices, due, note, ended, created, expires, plan, origin,
       subject, force,
       iif(state = 'waiting' AND expires < (julianday('now') - 2440587.5) * 86400, 'expired', state)
           AS state
FROM tasks JOIN jobs USING (job_id);

CREATE TABLE schedules (
    name TEXT PRIMARY KEY,
    -- A Schedule message.
    schedule BLOB NOT NULL,
    due REAL NOT NULL
) STRICT;

CREATE TABLE webhooks (name TEXT PRIMARY KEY, url TEXT NOT NULL, slack INTEGER NOT NULL) STRICT;

-- What is wrong, or was until lately. Each is told once.
CREATE TABLE troubles (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    -- JSON.
    item TEXT NOT NULL,
    began REAL NOT NULL,
    told REAL,
    over REAL,
    PRIMARY KEY (kind, key)
) STRICT;

CREATE TABLE deliveries (
    alert_id TEXT NOT NULL,
    webhook TEXT NOT NULL,
    -- JSON.
    alert TEXT NOT NULL,
    created REAL NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    -- NULL once it is delivered or given up.
    due REAL,
    error TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (alert_id, webhook)
) STRICT;
