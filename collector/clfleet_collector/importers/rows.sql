-- Each row's own cells as typed values, or else what is wrong with them.
WITH typed AS (
    SELECT *, lower(coalesce(status, 'ok')) AS word, amount(value) AS value_number,
           amount(ci_low) AS low, amount(ci_high) AS high,
           try_cast(amount(size_bytes) AS BIGINT) AS size,
           try_cast(samples AS FLOAT[]) AS sample_list,
           try(from_json(run, '{
               "repeat": "INTEGER", "duration_ms": "BIGINT", "profile": "VARCHAR",
               "started": {"unix_ms": "BIGINT", "boot_id": "VARCHAR"},
               "sibling_driver_ids": ["VARCHAR"],
               "tags": "MAP(VARCHAR, VARCHAR)", "context": "MAP(VARCHAR, VARCHAR)"
           }')) AS about
    FROM cells
)
SELECT line, t.number AS target, k.number AS metric, epoch_ms(w.number) AS time, run_id, job_id,
       suite, word AS status, if(word = 'ok', value_number, NULL) AS value,
       if(word = 'ok' AND isfinite(low), low, NULL) AS ci_low,
       if(word = 'ok' AND isfinite(high), high, NULL) AS ci_high, size AS size_bytes,
       lower(regexp_replace(flags, '[\s;,]+', ',', 'g')) AS flags, variant, reason,
       if(len(sample_list) > 0, sample_list, NULL) AS samples, about,
       CASE
           WHEN word <> 'ok' AND NOT list_contains($statuses, word) THEN format(
               'status is {}; write one of {}', quoted(word), array_to_string($statuses, ', '))
           WHEN word = 'ok' AND typed.value IS NULL
               THEN 'its value is empty; fill it in, or give it a status other than ok'
           WHEN word = 'ok' AND is_ambiguous(typed.value) THEN format(
               'value {} may have a decimal point or comma; give --decimal', quoted(typed.value))
           WHEN word = 'ok' AND NOT is_amount(value_number) THEN format(
               'value {} is no number from 0 up, written like the others', quoted(typed.value))
           WHEN word = 'ok' AND NOT (is_blank(typed.ci_low) OR is_amount(low))
               THEN format('ci_low {} is no number from 0 up', quoted(typed.ci_low))
           WHEN word = 'ok' AND NOT (is_blank(typed.ci_high) OR is_amount(high))
               THEN format('ci_high {} is no number from 0 up', quoted(typed.ci_high))
           WHEN NOT (is_blank(typed.size_bytes) OR is_amount(size))
               THEN format('size_bytes {} is no whole number', quoted(typed.size_bytes))
           WHEN typed.samples NOT NULL AND (sample_list IS NULL OR len(sample_list) > 10000
               OR len(list_filter(sample_list, lambda s: NOT is_amount(s))) > 0)
               THEN 'its samples are not a list of up to 10,000 numbers'
           WHEN run NOT NULL AND (about IS NULL OR strlen(run) > 1048576
               OR about.started.unix_ms NOT BETWEEN 0 AND 1e14)
               THEN 'its run cell is damaged; empty it'
           WHEN length(reason) > $text_chars OR greatest(length(run_id), length(job_id),
               length(suite), length(variant), length(typed.flags)) > $name_chars
               THEN format('a reason may have {} characters, and other cells {}',
                           $text_chars, $name_chars)
       END AS problem
FROM typed
JOIN target_numbers t ON t.hash = target_hash
JOIN metric_numbers k ON k.hash = metric_hash
JOIN time_numbers w ON w.hash = time_hash
