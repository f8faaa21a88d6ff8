-- How many hosts of each model had each driver, after each day on which that changed.
WITH theirs AS MATERIALIZED (
    {milestones}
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
), counts AS MATERIALIZED (
    SELECT s.model, s.platform, driver, time, count(DISTINCT host_id) AS hosts
    FROM spans s JOIN moments m ON s.model = m.model AND s.platform = m.platform
        AND first_run <= time AND time < coalesce(replaced_at, 'infinity')
    GROUP BY ALL
), lives AS (
    SELECT model, platform, driver, min(time) AS began, max(time) AS ended FROM counts GROUP BY ALL
), steps AS (
    SELECT *, lag(time, 1, time) OVER days AS before, lead(time, 1, time) OVER days AS after
    FROM moments WINDOW days AS (PARTITION BY model, platform ORDER BY time)
)
-- A driver's rows reach one step past each end of its time.
SELECT model, platform, driver, time, coalesce(hosts, 0) AS hosts
FROM lives JOIN steps USING (model, platform) LEFT JOIN counts USING (model, platform, driver, time)
WHERE after >= began AND before <= ended
ORDER BY model, platform, began, driver, time
