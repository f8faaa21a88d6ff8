INSERT INTO store.runs BY NAME
WITH fresh AS (
    SELECT run_key, i.run_id, device_key, driver_key, min(i.time) AS time,
           any_value(job_id) AS job_id, any_value(suite) AS suite, any_value(about) AS about,
           store.metric_set(metric_key, flags) AS metric_set
    FROM incoming i JOIN read_parquet($file) USING (line)
    WHERE run_is_new
    GROUP BY ALL
)
SELECT f.* EXCLUDE (about), about.profile, about.duration_ms, about.started.boot_id,
       if(about NOT NULL, coalesce(about.repeat, 0), NULL) AS repeat,
       epoch_ms(about.started.unix_ms) AS agent_time, epoch_ms(epoch_ms(now())) AS received,
       coalesce(about.tags, MAP {}) AS tags, coalesce(about.context, MAP {}) AS context,
       -- Where the file does not say, drivers that shared a job were installed side by side.
       coalesce(about.sibling_driver_ids, if(about IS NULL AND job_id NOT NULL, list_filter(
           list_distinct(list(driver_id) OVER (
               PARTITION BY device_key, platform, coalesce(job_id, run_id)
           )), lambda other: other <> driver_id
       ), [])) AS sibling_driver_ids
FROM fresh f JOIN store.drivers USING (driver_key)
ORDER BY run_key;

UPDATE store.runs r SET metric_set = xor(r.metric_set, added.metric_set)
FROM (
    SELECT run_key, store.metric_set(metric_key, flags) AS metric_set
    FROM incoming JOIN read_parquet($file) USING (line)
    WHERE is_new AND NOT run_is_new
    GROUP BY run_key
) added
WHERE r.run_key = added.run_key;

INSERT INTO store.readings
WITH fresh AS (
    SELECT run_key, metric_key, status, value, ci_low, ci_high, size_bytes, flags, variant, reason
    FROM incoming JOIN read_parquet($file) USING (line)
    WHERE is_new
    ORDER BY run_key, line
)
FROM store.packed('fresh');

INSERT INTO store.samples
SELECT run_key, metric_key, samples
FROM incoming JOIN (FROM read_parquet($file) WHERE samples NOT NULL) USING (line)
WHERE is_new
ORDER BY run_key
