-- Each device under each driver that offers it now; then those that no agent lists.
WITH ran AS MATERIALIZED (
    SELECT device_key, driver_key, max(time) AS time FROM store.runs GROUP BY ALL
), pairs AS (
    SELECT device_key, driver_key, details, NULL AS problem FROM store.inventory
    UNION ALL
    SELECT device_key, arg_max(driver_key, time), NULL,
           if(inventory_digest NOT NULL, 'gone: no driver lists it any more', NULL)
    FROM ran ANTI JOIN store.inventory USING (device_key)
    JOIN store.devices USING (device_key) JOIN store.hosts USING (host_id)
    JOIN store.drivers USING (driver_key)
    GROUP BY device_key, platform, inventory_digest
), last_runs AS (
    SELECT device_key, driver_id, max(time) AS last_run
    FROM ran JOIN store.drivers USING (driver_key)
    GROUP BY ALL
)
SELECT host_id, d.name AS device, d.type, d.model, v.platform, v.name AS driver, l.last_run,
       greatest(epoch_ms(now()) - epoch_ms(l.last_run), 0 * epoch_ms(l.last_run)) // 86400000
           AS baseline_age_days,
       p.problem, try_cast(p.details['compute_units'] AS BIGINT) AS compute_units,
       try_cast(p.details['memory_mib'] AS BIGINT) AS memory_mib, d.locator, d.device_id, driver_id
FROM (FROM pairs WHERE {where}) p
JOIN store.devices d USING (device_key)
JOIN store.drivers v USING (driver_key)
LEFT JOIN last_runs l USING (device_key, driver_id)
ORDER BY d.name, v.platform, v.name
