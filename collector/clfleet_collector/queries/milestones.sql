-- Enough of some devices' runs to tell when each epoch began and ended. Where a device had one set
-- of drivers after another, those are the first and last runs under each. Elsewhere they are all.
WITH stretches AS (
    SELECT device_key, driver_key, min(time) AS began, max(time) AS ended,
           arg_min(run_key, time) AS first_run, arg_max(run_key, time) AS last_run
    FROM store.runs WHERE {devices}
    GROUP BY device_key, driver_key, hash(sibling_driver_ids)
), placed AS MATERIALIZED (
    SELECT s.*, began <= lag(ended) OVER (PARTITION BY device_key, platform ORDER BY began) AS overlaps_one
    FROM stretches s JOIN store.drivers USING (driver_key)
)
SELECT run_key, time, device_key, driver_key, sibling_driver_ids FROM store.runs
WHERE run_key IN (
    SELECT unnest([first_run, last_run]) FROM placed
    UNION ALL
    SELECT run_key FROM store.runs SEMI JOIN (FROM placed WHERE overlaps_one) USING (device_key)
)
