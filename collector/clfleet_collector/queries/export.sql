-- Some runs' results with their raw samples, and on each run's first row all else about the run.
-- Windows and joins come before the rows are wide, which halves the time.
WITH theirs AS MATERIALIZED (
    FROM store.runs WHERE {runs}
), noted AS (
    SELECT host_id, list({{unix_ms: epoch_ms(time), text: text, baseline: baseline}} ORDER BY time) AS notes
    FROM store.notes GROUP BY host_id
), chosen AS MATERIALIZED (
    FROM store.measurements WHERE {runs} AND {metrics}
), about AS MATERIALIZED (
    SELECT run_key, row_number() OVER (ORDER BY r.time, run_key) AS place, first_metric, r.time,
           h.name AS host, d.name AS device, d.model, v.platform, v.name AS driver, run_id, job_id,
           host_id, device_id, driver_id, suite,
           -- The JSON form of the message Run, with the host's labels and, once in a batch, its notes.
           to_json({{
               repeat: r.repeat, profile: r.profile, duration_ms: r.duration_ms,
               started: {{unix_ms: epoch_ms(r.agent_time), boot_id: r.boot_id}},
               target: {{
                   device: {{locator: d.locator, type: d.type, model: d.model, model_id: d.model_id}},
                   driver: {{platform: v.platform, version: v.version, label: v.label, parts: v.parts}}
               }},
               sibling_driver_ids: r.sibling_driver_ids, tags: r.tags, context: r.context,
               labels: h.labels,
               notes: if(run_key = min(run_key) OVER (PARTITION BY host_id), n.notes, NULL)
           }})::VARCHAR AS run
    FROM theirs r
    JOIN (SELECT run_key, min(metric_key) AS first_metric FROM chosen GROUP BY ALL) USING (run_key)
    JOIN store.devices d USING (device_key)
    JOIN store.hosts h USING (host_id)
    JOIN store.drivers v USING (driver_key)
    LEFT JOIN noted n USING (host_id)
)
SELECT {columns}
FROM (
    SELECT * REPLACE (status::VARCHAR AS status, if(metric_key = first_metric, run, NULL) AS run),
           k.name AS metric
    FROM chosen
    LEFT JOIN (
        FROM store.samples WHERE {with_samples} AND {runs} AND {metrics}
    ) USING (run_key, metric_key)
    JOIN store.metrics k USING (metric_key)
    JOIN about USING (run_key)
)
ORDER BY place, metric_key
