-- The fleet's rounds from {first} up to {last}.
CREATE OR REPLACE TEMP MACRO chance(a, b) AS hash(a * 1000003::BIGINT + b) % 1000003 / 1000003 - 0.5;
CREATE OR REPLACE TEMP MACRO six_digits(x) AS
    round(x * pow(10, 5 - floor(log10(x)))) / pow(10, 5 - floor(log10(x)));

INSERT INTO store.runs BY NAME
SELECT turn * {devices} + device_key AS run_key, md5(run_key::VARCHAR) AS run_id,
       now()::TIMESTAMP - INTERVAL (({weeks} - (turn + 0.8) / {per_week}) * 604800 - device_key) SECOND AS time,
       time AS received, time AS agent_time, device_key, [] AS sibling_driver_ids, MAP {{}} AS tags,
       1 + least(greatest(
           (turn // {per_week} + 3 - (hash(host_id) % 6)::INT) * {drivers} // {weeks}, 0
       ), {drivers} - 1) AS driver_key,
       'standard' AS profile, '1' AS suite, md5(turn::VARCHAR)[:12] AS job_id, 0 AS repeat,
       9000 + hash(run_key) % 500 AS duration_ms, md5(host_id || turn // 10) AS boot_id,
       md5(host_id) AS spool_id, run_key AS sequence,
       MAP {{
           'agent': '0.1.0', 'pyopencl': '2026.1.5', 'os_kernel': '6.1.0-28-amd64',
           'cpu_governor': 'performance', 'clock_mhz': '1980', 'memory_clock_mhz': '2619',
           'power_limit_w': '700', 'temperature_c': (50 + hash(run_key) % 9)::VARCHAR,
           'load': (hash(run_key) % 30 / 100)::VARCHAR, 'pcie_speed': '32 GT/s',
           'pcie_width': if(device_key % 97 = 5, '8', '16')
       }} AS context,
       (SELECT store.metric_set(metric_key, NULL) FROM store.metrics) AS metric_set
FROM range({first}, {last}) t(turn), store.devices
WHERE device_key % 301 <> 300 OR turn < {weeks} * {per_week} / 2
ORDER BY run_key;

CREATE OR REPLACE TEMP TABLE levels AS
SELECT run_key, metric_key,
       pow(10, 1.9 + 7 * chance(metric_key, 0))
           * exp(0.6 * chance(hash(model) % 9973, metric_key) + 0.04 * chance(device_key, 0)
                 + 0.006 * chance(run_key, metric_key))
           * if(driver_key = {drivers} AND driver_key > 1 AND k.name LIKE 'reduce.%', 0.92, 1)
           * if(device_key % 97 = 5 AND k.name LIKE 'memory.%' AND better = 'higher', 0.8, 1) AS level
FROM (FROM store.runs WHERE run_key > {first} * {devices}) JOIN store.devices USING (device_key),
     store.metrics k
ORDER BY run_key, metric_key;

INSERT INTO store.readings
WITH made AS (
    SELECT run_key, metric_key, 'ok' AS status, six_digits(level) AS value,
           six_digits(level * (0.99 + 0.01 * chance(metric_key, run_key))) AS ci_low,
           six_digits(level * (1.01 + 0.01 * chance(run_key, metric_key + 500))) AS ci_high,
           if(metric_key % 5 > 0, 1::BIGINT << (12 + metric_key % 19), NULL) AS size_bytes,
           if(chance(run_key, metric_key + 1000) > 0.45, 'noisy', NULL) AS flags,
           if(metric_key % 10 = 0, '12 x float' || metric_key % 16 || ' operators, group 256', NULL)
               AS variant,
           NULL AS reason
    FROM levels
)
FROM store.packed('made');

INSERT INTO store.samples
SELECT run_key, metric_key, list_transform(
    range(10 + (hash(run_key + metric_key) % 5)::INT),
    lambda n: (level * (1 + 0.03 * chance(run_key, 16 * metric_key + n)))::FLOAT
)
FROM levels WHERE {samples}
