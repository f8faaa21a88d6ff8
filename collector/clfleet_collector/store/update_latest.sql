-- Brings the summary up to date with the runs from $first_key on, which may be older than it.
MERGE INTO store.latest old
USING (
    FROM store.history
    WHERE run_key >= $first_key
    QUALIFY row_number() OVER (
        PARTITION BY device_key, driver_key, metric_key ORDER BY time DESC, run_key DESC
    ) = 1
) new
ON old.device_key = new.device_key
    AND old.driver_key = new.driver_key
    AND old.metric_key = new.metric_key
WHEN MATCHED AND new.time >= old.time THEN UPDATE SET
    time = new.time, run_key = new.run_key, status = new.status, value = new.value,
    ci_low = new.ci_low, ci_high = new.ci_high, size_bytes = new.size_bytes, flags = new.flags,
    variant = new.variant, reason = new.reason
WHEN NOT MATCHED THEN INSERT BY NAME
