-- Each distinct row with the run that it belongs to. Rows with no run id make a run per device,
-- driver and time; a metric that comes again there with another value belongs to a further one.
CREATE OR REPLACE TEMP TABLE incoming AS
WITH distinct_rows AS (
    SELECT min(line) AS line, list_extract($devices, target + 1) AS device_key,
           list_extract($drivers, target + 1) AS driver_key,
           list_extract($metrics, metric + 1) AS metric_key,
           time, coalesce(run_id, '') AS given_id, status, value
    FROM read_parquet($file)
    GROUP BY ALL
), numbered AS MATERIALIZED (
    SELECT r.*, k.name AS metric, row_number() OVER (
               PARTITION BY hash(device_key, driver_key, k.name, given_id, if(given_id = '', time, NULL))
               ORDER BY line
           ) AS turn
    FROM distinct_rows r JOIN store.metrics k USING (metric_key)
), slots AS MATERIALIZED (
    SELECT device_key, driver_key, given_id, time, turn, min(line) AS line FROM numbered GROUP BY ALL
), simultaneous AS (
    SELECT device_key, driver_key, time, run_id,
           row_number() OVER (PARTITION BY device_key, driver_key, time ORDER BY run_key) AS turn
    FROM store.runs SEMI JOIN slots USING (device_key, driver_key, time)
), identified AS MATERIALIZED (
    -- A stored run is known by its time too, so that rows which lost their ids are not doubled.
    SELECT s.*, coalesce(nullif(given_id, ''), o.run_id,
                         md5(concat_ws(' ', device_id, driver_id, label, time, turn))) AS run_id
    FROM slots s
    LEFT JOIN simultaneous o USING (device_key, driver_key, time, turn)
    JOIN store.devices USING (device_key)
    JOIN store.drivers USING (driver_key)
), keyed AS MATERIALIZED (
    SELECT run_id, r.run_key IS NULL AS run_is_new,
           coalesce(r.run_key, $first_key - 1 + row_number() OVER (
               PARTITION BY r.run_key IS NULL ORDER BY i.time, i.line
           )) AS run_key,
           coalesce(r.device_key, i.device_key) AS run_device,
           coalesce(r.driver_key, i.driver_key) AS run_driver
    FROM (
        SELECT run_id, min(time) AS time, min(line) AS line,
               arg_min(device_key, line) AS device_key, arg_min(driver_key, line) AS driver_key
        FROM identified GROUP BY run_id
    ) i LEFT JOIN store.runs r USING (run_id)
), stored AS (
    SELECT run_key, k.name AS metric, m.status, m.value
    FROM store.measurements m JOIN store.metrics k USING (metric_key)
    WHERE run_key IN (SELECT run_key FROM keyed WHERE NOT run_is_new)
)
SELECT n.line, device_key, driver_key, n.metric_key, time, run_id, run_key, run_is_new,
       o.status IS NULL AS is_new,
       CASE
           WHEN device_key <> run_device OR driver_key <> run_driver
               THEN format('run {} is of another device or driver; clear its run_id', run_id)
           WHEN given_id <> '' AND turn > 1
               THEN format('run {} has {} twice; clear its run_id', run_id, metric)
           WHEN o.status::VARCHAR <> n.status OR abs(o.value - n.value) > 1e-5 * o.value
               THEN format('the store has {} as {} in this run; a further run needs its own time',
                           metric, coalesce(o.value::VARCHAR, o.status::VARCHAR))
       END AS conflict
FROM numbered n
JOIN identified USING (device_key, driver_key, time, turn, given_id)
JOIN keyed USING (run_id)
LEFT JOIN stored o USING (run_key, metric)
