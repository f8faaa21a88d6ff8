-- A site's files, made fit for the store of all sites. Two sites may use one name, and so one id, for
-- different machines. But a run that has the same id and values at both, as after a collector was
-- split by a backup, is one run: counted twice, it would make a verdict look surer than it is.
COPY (
    WITH published AS NOT MATERIALIZED (
        FROM read_parquet($files, hive_partitioning = false)
    ), namesakes AS (
        SELECT own_id AS run_id, k.name AS metric, value, true AS is_there
        FROM (SELECT run_key, run_id[strpos(run_id, '/') + 1:] AS own_id FROM store.runs)
        JOIN store.measurements USING (run_key) JOIN store.metrics k USING (metric_key)
        WHERE own_id IN (SELECT run_id FROM published)
    ), fresh AS (
        SELECT p.run_id FROM published p LEFT JOIN namesakes n
            ON n.run_id = p.run_id AND n.metric = p.metric AND n.value IS NOT DISTINCT FROM p.value
        WHERE is_there IS NULL
    )
    SELECT * REPLACE (
        $site || '/' || host AS host, $site || '/' || host_id AS host_id,
        $site || '/' || device_id AS device_id, $site || '/' || run_id AS run_id,
        if(run NOT NULL, json_merge_patch(run, to_json({labels: {site: $site}})), NULL)::VARCHAR AS run
    ) FROM published WHERE run_id IN (FROM fresh)
) TO $copy
