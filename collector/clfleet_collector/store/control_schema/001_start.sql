-- Times are Unix seconds. Secrets are stored as SHA-256 digests only.
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;

CREATE TABLE invitations (
    digest BLOB PRIMARY KEY,
    role TEXT NOT NULL,
    uses_left INTEGER NOT NULL,
    expires REAL NOT NULL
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
    catalog_digest BLOB REFERENCES catalogs
) STRICT;

CREATE TABLE jobs (
    job_id TEXT PRIMARY KEY,
    created REAL NOT NULL,
    expires REAL NOT NULL,
    plan BLOB NOT NULL
) STRICT;

CREATE TABLE tasks (
    job_id TEXT NOT NULL REFERENCES jobs,
    member_id TEXT NOT NULL,
    host_id TEXT NOT NULL,
    -- A Job message with only its choices set.
    choices BLOB NOT NULL,
    state TEXT NOT NULL DEFAULT 'waiting',
    note TEXT NOT NULL DEFAULT '',
    ended REAL,
    PRIMARY KEY (job_id, member_id)
) STRICT;
CREATE INDEX open_tasks ON tasks (member_id) WHERE ended IS NULL;

CREATE VIEW task_states AS
SELECT job_id, member_id, host_id, choices, note, ended, created, plan,
       iif(ended IS NULL AND expires < (julianday('now') - 2440587.5) * 86400, 'expired', state)
           AS state
FROM tasks JOIN jobs USING (job_id);
