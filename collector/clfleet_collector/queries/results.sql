-- The results table, with its keys. The runs are found first, so that no other's results are read.
WITH chosen AS MATERIALIZED (
    SELECT * EXCLUDE (tags, context) FROM store.named_runs WHERE {runs}
)
SELECT r.*, m.* EXCLUDE (run_key) REPLACE (status::VARCHAR AS status), k.name AS metric, k.version,
       k.unit, k.better
FROM (FROM store.measurements WHERE run_key IN (SELECT run_key FROM chosen) AND {metrics}) m
JOIN chosen r USING (run_key)
JOIN store.metrics k USING (metric_key)
