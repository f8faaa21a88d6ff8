-- Which drivers are where. An agent's word on what it has goes before what its runs imply.
WITH theirs AS MATERIALIZED (
    {milestones}
), ran AS (
    SELECT device_key, driver_id, max(first_run) AS since, max(last_run) AS last_run,
           bool_or(replaced_at IS NULL) AS unreplaced
    FROM store.epochs_of('theirs') GROUP BY ALL
), listed AS (
    SELECT device_key, driver_id, true AS listed FROM store.inventory JOIN store.drivers USING (driver_key)
), names AS (
    SELECT driver_id, max(driver_key) AS driver_key, arg_max(name, driver_key) AS driver,
           any_value(platform) AS platform
    FROM store.drivers GROUP BY driver_id
), placed AS (
    SELECT d.model, n.*, device_key, h.name AS host, since, last_run,
           coalesce(listed, h.inventory_digest IS NULL AND NOT h.retired AND unreplaced) AS installed
    FROM ran FULL JOIN listed USING (device_key, driver_id)
    JOIN names n USING (driver_id)
    JOIN store.devices d USING (device_key)
    JOIN store.hosts h USING (host_id)
)
SELECT model, platform, driver, if(installed, 'installed', 'past') AS state,
       count(DISTINCT host) AS hosts, count(*) AS devices, min(since) AS since,
       max(last_run) AS last_run, string_agg(DISTINCT host, ', ' ORDER BY host) AS host_names,
       driver_id
FROM placed
WHERE {where}
GROUP BY ALL
ORDER BY model, platform, state, since DESC NULLS FIRST, driver
