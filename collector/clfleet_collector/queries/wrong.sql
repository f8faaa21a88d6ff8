-- Metrics whose latest result is wrong, under drivers that are installed now.
WITH installed AS NOT MATERIALIZED (
    FROM store.runs SEMI JOIN store.inventory USING (device_key, driver_key)
), last_runs AS MATERIALIZED (
    FROM store.last_runs('installed')
), latest AS (
    SELECT device_key, driver_key, k.name AS metric, status, reason
    FROM store.measurements JOIN last_runs USING (run_key) JOIN store.metrics k USING (metric_key)
    SEMI JOIN (FROM store.measurements JOIN last_runs USING (run_key) WHERE status = 'wrong')
        USING (device_key, driver_key)
    QUALIFY row_number() OVER (
        PARTITION BY device_key, driver_key, k.name ORDER BY time DESC, run_key DESC
    ) = 1
)
SELECT h.name AS host, d.name AS device, d.model, v.name AS driver, l.metric, l.reason,
       d.device_id, v.driver_id
FROM latest l
JOIN store.devices d USING (device_key)
JOIN store.hosts h USING (host_id)
JOIN store.drivers v USING (driver_key)
WHERE l.status = 'wrong'
ORDER BY ALL
