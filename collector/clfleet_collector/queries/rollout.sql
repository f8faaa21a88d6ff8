-- How many hosts of each model had each driver, after each day on which that changed.
WITH theirs AS NOT MATERIALIZED (
    FROM store.runs WHERE {devices}
), spans AS (
    SELECT d.model, e.platform, v.driver, d.host_id, e.first_run, e.replaced_at, e.last_run
    FROM store.epochs_of('theirs') e
    JOIN (
        SELECT driver_id, max(driver_key) AS driver_key, arg_max(name, driver_key) AS driver
        FROM store.drivers GROUP BY ALL
    ) v USING (driver_id)
    JOIN store.devices d USING (device_key)
    WHERE {where}
), moments AS (
    SELECT model, platform, max(first_run) AS time FROM spans
    GROUP BY model, platform, first_run::DATE
    UNION SELECT model, platform, min(first_run) FROM spans GROUP BY ALL
    UNION SELECT model, platform, max(last_run) FROM spans GROUP BY ALL
)
SELECT model, platform, driver, time, count(DISTINCT host_id) FILTER (
           first_run <= time AND coalesce(replaced_at > time, true)
       ) AS hosts
FROM spans JOIN moments USING (model, platform)
GROUP BY ALL
ORDER BY model, platform, min(first_run), driver, time
