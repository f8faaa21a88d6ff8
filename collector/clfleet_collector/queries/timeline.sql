-- Each run with its epoch, and the number of baselines that its host had had by then.
WITH baselines AS (
    SELECT host_id, time, row_number() OVER (PARTITION BY host_id ORDER BY time) AS baseline
    FROM store.notes WHERE baseline
), epochs AS (
    SELECT *, row_number() OVER (ORDER BY device_key, first_run, driver_id) AS epoch
    FROM store.epochs
)
SELECT r.run_key, epoch_ms(r.time) AS time_ms, r.device_key, r.driver_key, e.epoch,
       coalesce(b.baseline, 0) AS baseline, coalesce(epoch_ms(e.replaced_at), -1) AS replaced_ms,
       if(r.profile = $custom, -1, (hash(r.profile, r.suite) >> 1)::BIGINT) AS kind,
       if(r.job_id IS NULL OR r.repeat IS NULL, -1, (hash(r.job_id, r.repeat) >> 1)::BIGINT) AS round
FROM (FROM store.runs WHERE {where}) r
JOIN store.devices d USING (device_key)
JOIN store.drivers v USING (driver_key)
JOIN epochs e ON e.device_key = r.device_key AND e.driver_id = v.driver_id
    AND r.time BETWEEN e.first_run AND e.last_run
ASOF LEFT JOIN baselines b ON b.host_id = d.host_id AND r.time >= b.time
QUALIFY row_number() OVER (PARTITION BY r.run_key ORDER BY e.epoch) = 1
ORDER BY r.time, r.run_key
