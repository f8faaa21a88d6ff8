-- Metrics whose latest result is wrong, under drivers that are installed now.
SELECT h.name AS host, d.name AS device, d.model, v.name AS driver, k.name AS metric, l.reason,
       d.device_id, v.driver_id
FROM (
    FROM store.latest JOIN store.metrics k USING (metric_key)
    SEMI JOIN (FROM store.latest WHERE status = 'wrong') USING (device_key, driver_key)
    QUALIFY row_number() OVER (PARTITION BY device_key, driver_key, k.name ORDER BY time DESC) = 1
) l
SEMI JOIN store.inventory USING (device_key, driver_key)
JOIN store.devices d USING (device_key)
JOIN store.hosts h USING (host_id)
JOIN store.drivers v USING (driver_key)
JOIN store.metrics k USING (metric_key)
WHERE l.status = 'wrong'
ORDER BY ALL
