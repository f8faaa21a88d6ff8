-- Devices that are gone with no other in their place, and the metrics that they last gave.
WITH spans AS MATERIALIZED (
    SELECT device_key, driver_key, max(time) AS time, min(time) AS first_time, max(run_key) AS run_key
    FROM store.runs GROUP BY ALL
), last_runs AS (
    SELECT device_key, arg_max(driver_key, (time, run_key)) AS driver_key, max(time) AS time,
           min(first_time) AS first_time
    FROM spans GROUP BY device_key
), seen AS (
    SELECT l.*, d.host_id, d.model, d.type, v.driver_id, v.platform,
           h.inventory_digest NOT NULL AS has_inventory
    FROM last_runs l JOIN store.devices d USING (device_key) JOIN store.hosts h USING (host_id)
    JOIN store.drivers v USING (driver_key)
), unlisted AS (
    SELECT s.*, (
        SELECT max(i.driver_key) FROM store.inventory i JOIN store.drivers v USING (driver_key)
        WHERE i.host_id = s.host_id AND v.platform = s.platform
    ) AS new_key, (
        SELECT string_agg(concat(source, ': ', cause, ' (' || nullif(cure, '') || ')'), '; ' ORDER BY source)
        FROM store.problems p WHERE p.host_id = s.host_id
    ) AS problem
    FROM seen s
    WHERE has_inventory AND device_key NOT IN (SELECT device_key FROM store.inventory)
        AND NOT EXISTS (
            FROM store.inventory i JOIN store.devices d USING (device_key)
            LEFT JOIN last_runs o USING (device_key)
            WHERE i.host_id = s.host_id AND d.type = s.type AND coalesce(o.first_time > s.time, true)
        )
), left_behind AS (
    -- With no agent to ask: the host's other devices have run twice since, under another driver.
    SELECT s.*, max(o.driver_key) AS new_key, NULL AS problem
    FROM seen s
    JOIN seen o ON o.host_id = s.host_id AND o.platform = s.platform AND o.model = s.model
    JOIN store.runs r ON r.device_key = o.device_key AND r.driver_key = o.driver_key
    WHERE NOT s.has_inventory AND o.driver_id <> s.driver_id AND r.time > s.time AND r.time <= o.time
        AND NOT EXISTS (FROM seen n WHERE n.host_id = s.host_id AND n.first_time > s.time)
    GROUP BY ALL HAVING count(*) >= 2 * count(DISTINCT o.device_key)
), gone AS MATERIALIZED (
    -- One that its like in the host outlasted by weeks, under the same driver, was not lost to a later.
    SELECT *, EXISTS (
        FROM spans o JOIN store.devices d USING (device_key)
        WHERE d.host_id = g.host_id AND d.model = g.model AND o.driver_key = g.driver_key
            AND o.time > g.time + INTERVAL 14 DAY
    ) AS outlasted
    FROM (FROM unlisted UNION ALL FROM left_behind) g
), theirs AS NOT MATERIALIZED (
    FROM store.runs SEMI JOIN gone USING (device_key, driver_key)
), latest AS (
    SELECT device_key, metric_key, arg_max(status, (time, run_key)) AS status
    FROM store.readings JOIN store.last_runs('theirs') USING (run_key) GROUP BY ALL
)
SELECT g.device_key, g.driver_key, g.new_key, g.problem,
       coalesce(n.driver_id <> g.driver_id, g.problem NOT NULL) AND NOT outlasted AS by_a_driver,
       epoch_ms(g.time) AS time_ms, list(DISTINCT l.metric_key) AS metric_keys,
       h.name AS host, d.name AS device, g.model, g.host_id, d.device_id
FROM gone g
JOIN latest l ON l.device_key = g.device_key
JOIN store.devices d ON d.device_key = g.device_key
JOIN store.hosts h ON h.host_id = g.host_id
LEFT JOIN store.drivers n ON n.driver_key = g.new_key
WHERE l.status = 'ok' AND NOT h.retired
GROUP BY ALL ORDER BY g.device_key
