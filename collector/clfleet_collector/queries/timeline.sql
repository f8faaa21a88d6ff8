-- Each run of some devices with the end of its epoch, and the number of baselines that its host had
-- had by then. Its mark changes with anything that is stored of it.
WITH theirs AS NOT MATERIALIZED (
    FROM store.runs WHERE {devices}
), baselines AS (
    SELECT device_key, time, row_number() OVER (PARTITION BY device_key ORDER BY time) AS baseline
    FROM store.notes JOIN store.devices USING (host_id) WHERE baseline
), runs AS (
    SELECT run_key, time, device_key, driver_key, build, replaced_at,
           (metric_set >> 1)::BIGINT AS metric_set,
           if(profile = $custom, -1, (hash(profile, suite) >> 1)::BIGINT) AS kind,
           if(job_id IS NULL OR repeat IS NULL, -1, (hash(job_id, repeat) >> 1)::BIGINT) AS round,
           ({mark} >> 1)::BIGINT AS mark
    FROM store.placed_runs('theirs') WHERE {where}
)
SELECT r.* EXCLUDE (time, replaced_at), epoch_ms(r.time) AS time_ms,
       coalesce(epoch_ms(replaced_at), -1) AS replaced_ms, coalesce(b.baseline, 0) AS baseline
FROM runs r ASOF LEFT JOIN baselines b ON b.device_key = r.device_key AND r.time >= b.time
ORDER BY r.time, r.run_key
