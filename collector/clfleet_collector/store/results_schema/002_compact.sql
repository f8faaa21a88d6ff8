-- Replaces the table of measurements by a smaller one, behind a view of the same name and columns.
--
-- Neighbouring rows differ by orders of magnitude, which defeats compression. So a row's numbers
-- are kept times 10^decimals, as whole numbers of about six digits, if that gives all three back
-- exactly. Otherwise they are kept as they are, with no decimals.
CREATE MACRO store.scaled(number, decimals) AS
    if(decimals = 0, number, round(number * pow(10, decimals)));
CREATE MACRO store.unscaled(digits, decimals) AS digits / pow(10, decimals);
CREATE MACRO store.survives(number, decimals) AS
    coalesce(store.unscaled(store.scaled(number, decimals), decimals) = number, true);

CREATE TABLE store.readings (
    run_key BIGINT NOT NULL,
    metric_key INTEGER NOT NULL,
    status store.status NOT NULL,
    decimals UTINYINT NOT NULL,
    value_digits DOUBLE,
    low_digits DOUBLE,
    high_digits DOUBLE,
    -- As text, which is stored as a dictionary of the few sizes that there are.
    size_bytes VARCHAR,
    flags VARCHAR,
    variant VARCHAR,
    reason VARCHAR
);

-- The rows of a table that has the columns of store.measurements, as those of store.readings.
CREATE MACRO store.packed(source) AS TABLE
WITH guessed AS (
    SELECT *, least(greatest(
        5 - floor(log10(coalesce(nullif(abs(least(value, ci_low)), 0), 1e5))), 0
    ), 22)::UTINYINT AS guess
    FROM query_table(source)
), settled AS (
    SELECT *, if(
        store.survives(value, guess) AND store.survives(ci_low, guess)
            AND store.survives(ci_high, guess), guess, 0
    ) AS decimals
    FROM guessed
)
SELECT run_key, metric_key, status, decimals, store.scaled(value, decimals),
       store.scaled(ci_low, decimals), store.scaled(ci_high, decimals), size_bytes, flags, variant,
       reason
FROM settled;

INSERT INTO store.readings FROM store.packed('store.measurements');
DROP TABLE store.measurements;
CREATE VIEW store.measurements AS
SELECT run_key, metric_key, status, store.unscaled(value_digits, decimals) AS value,
       store.unscaled(low_digits, decimals) AS ci_low,
       store.unscaled(high_digits, decimals) AS ci_high, size_bytes::BIGINT AS size_bytes, flags,
       variant, reason
FROM store.readings;

-- Runs that have the same metric_set have the same metrics, and the same ones flagged busy. So a
-- device's first or last few results of each metric lie in its first or last few runs of each set,
-- and queries find those runs before they read any result. The converse need not hold, so it does no
-- harm that hash() may change with DuckDB's version.
CREATE MACRO store.is_busy(flags) AS coalesce(contains(flags, 'busy'), false);
CREATE MACRO store.metric_set(metric_key, flags) AS
    bit_xor(hash(2 * metric_key::BIGINT + store.is_busy(flags)::BIGINT));
DROP TABLE store.latest;
DROP VIEW store.history;
ALTER TABLE store.runs ADD COLUMN metric_set UBIGINT DEFAULT 0;
UPDATE store.runs r SET metric_set = s.metric_set
FROM (
    SELECT run_key, store.metric_set(metric_key, flags) AS metric_set
    FROM store.readings GROUP BY run_key
) s
WHERE r.run_key = s.run_key;

CREATE OR REPLACE VIEW store.named_runs AS
SELECT r.*, h.name AS host, d.name AS device, d.model, d.type, v.platform, v.name AS driver,
       h.host_id, d.device_id, v.driver_id
FROM store.runs r
JOIN store.devices d USING (device_key)
JOIN store.hosts h USING (host_id)
JOIN store.drivers v USING (driver_key);

-- Of some runs, those that hold the latest results of each device under each driver.
CREATE MACRO store.last_runs(source) AS TABLE
SELECT device_key, driver_key, max(time) AS time, arg_max(run_key, (time, run_key)) AS run_key
FROM query_table(source) GROUP BY device_key, driver_key, metric_set;

-- A driver is replaced at the first run of its platform on a device where it is no longer
-- installed. Derived from the runs alone, so it is right in whatever order they arrive. The source
-- must have all runs of the devices that it has.
CREATE MACRO store.replacements(source) AS TABLE
WITH steps AS (
    SELECT run_key, lag(run_key) OVER series AS run_before,
           hash(driver_key, sibling_driver_ids) AS setting
    FROM query_table(source)
    JOIN (SELECT driver_key, min(driver_key) OVER (PARTITION BY platform) AS family FROM store.drivers)
        USING (driver_key)
    WINDOW series AS (PARTITION BY device_key, family ORDER BY time, run_key)
    QUALIFY setting <> lag(setting) OVER series
), installations AS NOT MATERIALIZED (
    SELECT run_key, device_key, time, list_append(sibling_driver_ids, driver_id) AS installed
    FROM store.runs JOIN store.drivers USING (driver_key)
)
SELECT n.device_key, n.time,
       unnest(list_filter(o.installed, lambda id: id NOT IN n.installed)) AS driver_id,
       list_filter(n.installed, lambda id: id NOT IN o.installed) AS successors
FROM steps s
JOIN installations n ON n.run_key = s.run_key
JOIN installations o ON o.run_key = s.run_before;

-- Those runs, each with the end of its epoch: a driver's runs on a device between two of its
-- replacements. `build` is the first key of the driver's fingerprint, whatever its label.
CREATE MACRO store.placed_runs(source) AS TABLE
WITH builds AS (
    SELECT driver_key, driver_id, min(driver_key) OVER (PARTITION BY driver_id) AS build
    FROM store.drivers
)
SELECT r.*, x.time AS replaced_at, x.successors
FROM (SELECT r.*, b.build FROM query_table(source) r JOIN builds b USING (driver_key)) r
ASOF LEFT JOIN (
    FROM store.replacements(source) JOIN (SELECT DISTINCT driver_id, build FROM builds) USING (driver_id)
) x ON r.device_key = x.device_key AND r.build = x.build AND r.time <= x.time;

CREATE MACRO store.epochs_of(source) AS TABLE
SELECT device_key, platform, driver_id, first_run, last_run, runs, replaced_at, replaced_by
FROM (
    SELECT device_key, build AS driver_key, min(time) AS first_run, max(time) AS last_run,
           count(*) AS runs, replaced_at, any_value(successors) AS replaced_by
    FROM store.placed_runs(source) GROUP BY ALL
) JOIN store.drivers USING (driver_key);

CREATE OR REPLACE VIEW store.epochs AS FROM store.epochs_of('store.runs');
