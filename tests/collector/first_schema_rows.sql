INSERT INTO store.hosts VALUES ('h', 'a', MAP {'rack': '1'}, NULL, false);
INSERT INTO store.devices VALUES (1, 'd', 'h', 'gpu0', 'gpu', 'X', '', 'pci:0');
INSERT INTO store.drivers VALUES (1, 'v1', '1.0', 'P', '1.0', '', MAP {}), (2, 'v2', '2.0', 'P', '2.0', '', MAP {});
INSERT INTO store.metrics VALUES (1, 'm.x', 1, 'GB/s', 'higher'), (2, 'm.y', 1, 'us', 'lower');
INSERT INTO store.runs BY NAME
SELECT n AS run_key, 'run' || n AS run_id, DATE '2026-01-01' + n AS time, time AS received,
       1 AS device_key, least(n, 2) AS driver_key, [] AS sibling_driver_ids, MAP {} AS tags,
       MAP {'load': '1'} AS context
FROM (VALUES (1), (2), (3)) t(n);
INSERT INTO store.measurements VALUES
    (1, 1, 'ok', 3171.25, 3170.11, 3172.9, 1099511627776, 'noisy', 'group 256', NULL),
    (1, 2, 'wrong', NULL, NULL, NULL, NULL, NULL, NULL, 'because'),
    (2, 1, 'ok', 0, NULL, NULL, NULL, NULL, NULL, NULL),
    (2, 2, 'ok', 0.1::DOUBLE + 0.2::DOUBLE, 0.25, 1e30, NULL, NULL, NULL, NULL),
    (3, 1, 'ok', 1e-9, 0, 2e-9, NULL, 'busy', NULL, NULL);
INSERT INTO store.samples VALUES (1, 1, [3170.11, 3172.9]);
INSERT INTO store.latest FROM store.history WHERE (run_key, metric_key) <> (2, 1);
