-- Per model and platform, a number that changes with any run or baseline.
SELECT model, platform, sum(hash(
    marks,
    (SELECT list(time ORDER BY time) FROM store.notes n WHERE baseline AND n.host_id = d.host_id)
))::VARCHAR
FROM (SELECT device_key, driver_key, sum({mark}) AS marks FROM store.runs GROUP BY ALL)
JOIN store.devices d USING (device_key) JOIN store.drivers USING (driver_key)
GROUP BY ALL ORDER BY ALL
