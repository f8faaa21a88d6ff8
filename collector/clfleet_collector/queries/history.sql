-- Each device's values of each metric in time order, with what changed between them.
WITH steps AS (
    SELECT r.*,
           lag(r.driver_id) OVER series AS driver_id_before,
           lag(r.driver) OVER series AS driver_before,
           lag(r.version) OVER series AS version_before,
           lag(r.time) OVER series AS time_before, lead(r.time) OVER series AS time_after,
           lag(r.value IGNORE NULLS) OVER (
               PARTITION BY r.device_key, r.platform, r.metric_key, track ORDER BY r.time, r.run_key
           ) AS value_before
    FROM (
        -- Drivers that are installed side by side each have a track of their own.
        SELECT n.*, sibling_driver_ids, if(len(sibling_driver_ids) > 0, driver_id, '') AS track
        FROM (FROM store.named_results WHERE {where}) n
        JOIN (SELECT run_key, sibling_driver_ids FROM store.runs WHERE {runs}) USING (run_key)
    ) r
    WINDOW series AS (PARTITION BY r.device_key, r.platform, r.metric ORDER BY r.time, r.run_key)
)
SELECT time, host, device, model, platform, driver, metric, value, unit,
       -- Negative is worse, whatever the unit.
       round(100 * if(better = 'higher', value / nullif(value_before, 0),
                      value_before / nullif(value, 0)) - 100, 2) AS change_pct,
       nullif(concat_ws('; ',
           if(driver_id_before NOT IN list_append(sibling_driver_ids, driver_id),
              'driver was ' || driver_before, NULL),
           if(version <> version_before, 'metric version was ' || version_before, NULL),
           -- A note shows at the first run after it; one that no run follows, at the last.
           array_to_string(list_transform(
               list_filter(notes, lambda n: n.noted > coalesce(time_before, '-infinity')
                   AND (n.noted <= time OR time_after IS NULL)),
               lambda n: concat(if(n.noted > time, 'then ', ''), n.words)
           ), '; ').nullif('')
       ), '') AS event,
       status, flags, version, better, ci_low, ci_high, track <> '' AS side_by_side,
       run_id, device_id, driver_id
FROM steps
LEFT JOIN (
    SELECT host_id, list({{noted: time, words: concat(
        if(baseline, 'new baseline', 'note'), strftime(time, ' of %Y-%m-%d: '), text
    )}} ORDER BY time) AS notes
    FROM store.notes GROUP BY host_id
) USING (host_id)
ORDER BY host, device, platform, min(metric_key) OVER (PARTITION BY metric), time, run_key
