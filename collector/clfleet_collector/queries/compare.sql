-- The newest result per device, driver and metric, with its share of the best.
WITH selected AS NOT MATERIALIZED (
    FROM store.runs WHERE {runs}
), last_runs AS MATERIALIZED (
    SELECT l.*, v.driver_id, v.platform, v.name AS driver
    FROM store.last_runs('selected') l JOIN store.drivers v USING (driver_key)
    SEMI JOIN (
        FROM store.devices JOIN store.hosts USING (host_id) WHERE $retired_too OR NOT retired
    ) USING (device_key)
), unreplaced AS (
    SELECT device_key, unnest(list_append(sibling_driver_ids, driver_id)) AS driver_id
    FROM (SELECT arg_max(run_key, (time, run_key)) AS run_key FROM last_runs GROUP BY device_key, platform)
    JOIN store.runs USING (run_key) JOIN store.drivers USING (driver_key)
), read AS MATERIALIZED (
    FROM last_runs l WHERE $replaced_too OR EXISTS (
        FROM unreplaced u WHERE u.device_key = l.device_key AND u.driver_id = l.driver_id
    )
), newest AS (
    SELECT *, k.name AS metric
    FROM (FROM store.measurements WHERE run_key IN (SELECT run_key FROM read) AND {metrics})
    JOIN read USING (run_key)
    JOIN store.metrics k USING (metric_key)
    QUALIFY row_number() OVER (
        PARTITION BY device_key, driver_id, metric ORDER BY time DESC, run_key DESC
    ) = 1
), installed AS (
    SELECT device_key, platform, list(driver_id) AS driver_ids
    FROM store.inventory JOIN store.drivers USING (driver_key)
    GROUP BY ALL
), shown AS (
    SELECT *, (version, unit) <> max((version, unit)) OVER (PARTITION BY metric) AS other_version
    FROM newest
)
SELECT h.name AS host, d.name AS device, d.model, s.platform, s.driver, s.metric, s.value, s.unit,
       round(100 * CASE
           WHEN s.other_version THEN NULL
           WHEN s.better = 'higher' THEN s.value / nullif(max(s.value) OVER rivals, 0)
           ELSE min(s.value) OVER rivals / nullif(s.value, 0)
       END, 1) AS share_pct,
       round(100 * CASE
           WHEN s.other_version THEN NULL
           WHEN s.better = 'higher' THEN s.value / nullif(median(s.value) OVER alike, 0)
           ELSE median(s.value) OVER alike / nullif(s.value, 0)
       END - 100, 1) AS vs_median_pct,
       s.status::VARCHAR AS status, s.reason, s.flags, s.version, s.other_version,
       s.time < $old_before OR coalesce(s.driver_id NOT IN i.driver_ids, false) AS old,
       s.time, d.device_id, s.driver_id
FROM shown s
JOIN store.devices d USING (device_key)
JOIN store.hosts h USING (host_id)
LEFT JOIN installed i USING (device_key, platform)
WINDOW rivals AS (PARTITION BY s.metric, s.other_version),
       alike AS (PARTITION BY s.metric, s.other_version, d.model, s.platform)
ORDER BY d.model, s.platform, s.driver, h.name, d.name, s.metric_key
