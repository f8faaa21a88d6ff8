-- Tables live in the schema `store`. Users' SQL sees the views in `main`, which docs/queries.md
-- describes. Times are UTC. A *_key is a row number of this file alone; a *_id holds everywhere.
CREATE SCHEMA store;
CREATE TABLE store.schema_versions (version INTEGER NOT NULL);
CREATE TYPE store.status AS ENUM ('ok', 'unsupported', 'wrong', 'failed', 'timeout', 'crashed');

CREATE TABLE store.hosts (
    host_id VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    labels MAP(VARCHAR, VARCHAR) NOT NULL,
    inventory_digest VARCHAR,
    retired BOOLEAN NOT NULL
);

-- Hosts that were merged into others. Files may still name them.
CREATE TABLE store.former_hosts (former_id VARCHAR NOT NULL, host_id VARCHAR NOT NULL);

CREATE TABLE store.devices (
    device_key INTEGER NOT NULL,
    device_id VARCHAR NOT NULL,
    host_id VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    type VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    model_id VARCHAR NOT NULL,
    locator VARCHAR NOT NULL
);

-- One row per fingerprint and label.
CREATE TABLE store.drivers (
    driver_key INTEGER NOT NULL,
    driver_id VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    platform VARCHAR NOT NULL,
    version VARCHAR NOT NULL,
    label VARCHAR NOT NULL,
    parts MAP(VARCHAR, VARCHAR) NOT NULL
);

CREATE TABLE store.metrics (
    metric_key INTEGER NOT NULL,
    name VARCHAR NOT NULL,
    version INTEGER NOT NULL,
    unit VARCHAR NOT NULL,
    better VARCHAR NOT NULL
);

-- What each agent last said that it has, and what is wrong with it.
CREATE TABLE store.inventory (
    host_id VARCHAR NOT NULL,
    device_key INTEGER NOT NULL,
    driver_key INTEGER NOT NULL,
    details MAP(VARCHAR, VARCHAR) NOT NULL
);
CREATE TABLE store.problems (
    host_id VARCHAR NOT NULL,
    source VARCHAR NOT NULL,
    cause VARCHAR NOT NULL,
    cure VARCHAR NOT NULL
);

CREATE TABLE store.notes (
    host_id VARCHAR NOT NULL,
    time TIMESTAMP NOT NULL,
    text VARCHAR NOT NULL,
    baseline BOOLEAN NOT NULL
);

CREATE TABLE store.acks (
    finding VARCHAR NOT NULL,
    time TIMESTAMP NOT NULL,
    subject VARCHAR NOT NULL,
    metric VARCHAR NOT NULL,
    -- How bad it was: its change, or -100 where it gave no value.
    severity_pct DOUBLE NOT NULL,
    why VARCHAR NOT NULL
);

-- The next three are append-only. The one index is on run_id: a run is stored whole or not at all.
CREATE TABLE store.runs (
    run_key BIGINT NOT NULL,
    run_id VARCHAR PRIMARY KEY,
    -- By the collector's clock.
    time TIMESTAMP NOT NULL,
    device_key INTEGER NOT NULL,
    driver_key INTEGER NOT NULL,
    sibling_driver_ids VARCHAR[] NOT NULL,
    job_id VARCHAR,
    repeat INTEGER,
    suite VARCHAR,
    profile VARCHAR,
    duration_ms BIGINT,
    tags MAP(VARCHAR, VARCHAR) NOT NULL,
    context MAP(VARCHAR, VARCHAR) NOT NULL,
    received TIMESTAMP NOT NULL,
    agent_time TIMESTAMP,
    boot_id VARCHAR,
    spool_id VARCHAR,
    sequence BIGINT
);

CREATE TABLE store.measurements (
    run_key BIGINT NOT NULL,
    metric_key INTEGER NOT NULL,
    status store.status NOT NULL,
    value DOUBLE,
    ci_low DOUBLE,
    ci_high DOUBLE,
    size_bytes BIGINT,
    flags VARCHAR,
    variant VARCHAR,
    reason VARCHAR
);

CREATE TABLE store.samples (
    run_key BIGINT NOT NULL,
    metric_key INTEGER NOT NULL,
    samples FLOAT[] NOT NULL
);

-- Measurements beside their runs' keys.
CREATE VIEW store.history AS
SELECT r.device_key, r.driver_key, r.time, m.*
FROM store.runs r JOIN store.measurements m USING (run_key);

-- The newest row of history per device, driver and metric, kept up at ingest.
CREATE TABLE store.latest AS FROM store.history;

CREATE VIEW store.named_runs AS
SELECT r.*, h.name AS host, d.name AS device, d.model, d.type, v.platform, v.name AS driver,
       h.host_id, d.device_id, v.driver_id
FROM store.runs r
JOIN store.devices d USING (device_key)
JOIN store.hosts h USING (host_id)
JOIN store.drivers v USING (driver_key);

CREATE VIEW store.named_results AS
SELECT r.time, r.host, r.device, r.model, r.platform, r.driver,
       k.name AS metric, m.value, k.unit, k.version, k.better, m.status::VARCHAR AS status,
       m.reason, m.flags, m.variant, m.size_bytes, m.ci_low, m.ci_high,
       r.run_id, r.job_id, r.host_id, r.device_id, r.driver_id, r.suite,
       r.run_key, r.device_key, r.driver_key, m.metric_key
FROM store.named_runs r
JOIN store.measurements m USING (run_key)
JOIN store.metrics k USING (metric_key);

-- A driver is replaced at the first run of its platform on a device where it is no longer
-- installed. An epoch is a driver's runs on a device between two of its replacements. Derived from
-- the runs alone, so it is right in whatever order they arrive.
CREATE VIEW store.epochs AS
WITH steps AS (
    SELECT r.device_key, v.platform, v.driver_id, r.time,
           list_append(r.sibling_driver_ids, v.driver_id) AS installed,
           lag(installed) OVER (PARTITION BY r.device_key, v.platform ORDER BY r.time, r.run_key)
               AS installed_before
    FROM store.runs r JOIN store.drivers v USING (driver_key)
), replacements AS (
    SELECT device_key, platform, time,
           unnest(list_filter(installed_before, lambda id: id NOT IN installed)) AS driver_id,
           list_filter(installed, lambda id: id NOT IN installed_before) AS successors
    FROM steps
    WHERE installed_before <> installed
)
SELECT s.device_key, s.platform, s.driver_id, min(s.time) AS first_run, max(s.time) AS last_run,
       count(*) AS runs, x.time AS replaced_at, any_value(x.successors) AS replaced_by
FROM steps s
ASOF LEFT JOIN replacements x
    ON s.device_key = x.device_key AND s.driver_id = x.driver_id AND s.time <= x.time
GROUP BY s.device_key, s.platform, s.driver_id, x.time;

CREATE VIEW results AS
SELECT * EXCLUDE (run_key, device_key, driver_key, metric_key) FROM store.named_results;

CREATE VIEW runs AS
SELECT time, host, device, model, type, platform, driver, profile, suite, repeat, duration_ms, tags,
       context, received, agent_time, boot_id, run_id, job_id, host_id, device_id, driver_id
FROM store.named_runs;

CREATE VIEW samples AS
SELECT r.run_id, k.name AS metric, k.unit, s.samples
FROM store.samples s JOIN store.runs r USING (run_key) JOIN store.metrics k USING (metric_key);

CREATE VIEW hosts AS SELECT name AS host, labels, retired, host_id FROM store.hosts;

CREATE VIEW notes AS
SELECT time, name AS host, text, baseline, host_id FROM store.notes JOIN store.hosts USING (host_id);

CREATE VIEW devices AS
SELECT h.name AS host, d.name AS device, d.type, d.model, d.locator, host_id, d.device_id
FROM store.devices d JOIN store.hosts h USING (host_id);

CREATE VIEW drivers AS
SELECT name AS driver, platform, version, nullif(label, '') AS label, parts, driver_id
FROM store.drivers;

CREATE VIEW epochs AS
SELECT h.name AS host, d.name AS device, d.model, e.platform, v.driver, e.first_run, e.last_run,
       e.runs, e.replaced_at, e.replaced_by, host_id, d.device_id, driver_id
FROM store.epochs e
JOIN store.devices d USING (device_key)
JOIN store.hosts h USING (host_id)
JOIN (SELECT driver_id, arg_max(name, driver_key) AS driver FROM store.drivers GROUP BY ALL) v
    USING (driver_id);
