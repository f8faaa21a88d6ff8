-- The results table with its raw samples, and on each run's first row all else about the run.
WITH chosen AS (
    SELECT *, metric_key = min(metric_key) OVER (PARTITION BY run_key) AS opens_run
    FROM store.named_results WHERE {where}
), noted AS (
    SELECT host_id, list({{unix_ms: epoch_ms(time), text: text, baseline: baseline}} ORDER BY time) AS notes
    FROM store.notes GROUP BY host_id
), about AS (
    -- The JSON form of the message Run, with the host's labels and, once in a batch, its notes.
    SELECT run_key, to_json({{
        repeat: r.repeat, profile: r.profile, duration_ms: r.duration_ms,
        started: {{unix_ms: epoch_ms(r.agent_time), boot_id: r.boot_id}},
        target: {{
            device: {{locator: d.locator, type: d.type, model: d.model, model_id: d.model_id}},
            driver: {{platform: v.platform, version: v.version, label: v.label, parts: v.parts}}
        }},
        sibling_driver_ids: r.sibling_driver_ids, tags: r.tags, context: r.context, labels: h.labels,
        notes: if(run_key = min(run_key) OVER (PARTITION BY host_id), n.notes, NULL)
    }})::VARCHAR AS run
    FROM store.runs r
    JOIN store.devices d USING (device_key)
    JOIN store.hosts h USING (host_id)
    JOIN store.drivers v USING (driver_key)
    LEFT JOIN noted n USING (host_id)
    WHERE run_key IN (SELECT run_key FROM chosen)
)
SELECT {columns}
FROM (
    SELECT c.*, s.samples, if(opens_run, a.run, NULL) AS run
    FROM chosen c
    JOIN about a USING (run_key)
    LEFT JOIN (
        FROM store.samples WHERE {with_samples} AND {where}
    ) s USING (run_key, metric_key)
) rows
ORDER BY rows.time, run_key, metric_key
