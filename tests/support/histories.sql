CREATE TEMP MACRO chance(a, b) AS hash(a, b) % 10007 / 10007 - 0.5;
INSERT INTO store.runs BY NAME
SELECT week * {devices} + device_key AS run_key, md5(run_key::VARCHAR) AS run_id,
       now()::TIMESTAMP - INTERVAL (({weeks} - week) * 604800 - 500000 - device_key) SECOND AS time,
       time AS received, device_key, [] AS sibling_driver_ids, MAP {{}} AS tags,
       1 + least(greatest((week + 3 - (hash(host_id) % 6)::INT) * {drivers} // {weeks}, 0), {drivers} - 1) AS driver_key,
       'standard' AS profile, '1' AS suite,
       MAP {{'pcie_width': if(device_key % 97 = 5, '8', '16')}} AS context
FROM range({weeks}) w(week), store.devices ORDER BY run_key;
INSERT INTO store.measurements BY NAME
SELECT run_key, metric_key, 'ok' AS status,
       round(100 * metric_key * exp(0.04 * chance(device_key, 0) + 0.006 * chance(run_key, metric_key))
           * if(driver_key = {drivers} AND driver_key > 1 AND name LIKE 'reduce.%', 0.92, 1)
           * if(device_key % 97 = 5 AND name LIKE 'memory.%', 0.8, 1), 2) AS value
FROM store.runs, store.metrics ORDER BY run_key, metric_key;
INSERT INTO store.latest
FROM store.history WHERE run_key IN (SELECT max(run_key) FROM store.runs GROUP BY device_key, driver_key)
