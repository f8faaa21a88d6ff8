"""What lies behind the numbers: runs with their telemetry, raw samples, and drivers' parts."""

from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.selection import among
from clfleet_collector.queries.sides import sides
from clfleet_collector.queries.statements import fetch
from clfleet_proto.table import Table
from clfleet_proto.vocabulary import EVIDENCE_DEVICES
lazy from clfleet_collector.queries import rollouts

_LATEST_RUNS = 20
_EVIDENCE = """
WITH theirs AS MATERIALIZED (FROM store.named_runs WHERE {runs})
SELECT time, host, device, driver, name AS metric, version, value, unit, better,
       status::VARCHAR AS status, reason, flags, variant, samples, suite, context, run_id,
       device_id, driver_id
FROM (FROM store.measurements WHERE {runs} AND {metrics})
LEFT JOIN (FROM store.samples WHERE {runs} AND {metrics}) USING (run_key, metric_key)
JOIN store.metrics USING (metric_key) JOIN theirs USING (run_key)
ORDER BY host, device, time
"""


def runs(inquiry: Inquiry) -> Table:
    """The latest, first."""
    selection = inquiry.selection
    sql = (
        "SELECT time, host, device, platform, driver, profile, suite, context, run_id"
        " FROM store.named_runs WHERE run_key IN (SELECT run_key FROM store.runs"
        f" WHERE {selection.runs()} ORDER BY time DESC LIMIT {_LATEST_RUNS}) ORDER BY time DESC"
    )
    return fetch(inquiry.connection, sql, selection.parameters)


def fingerprints(inquiry: Inquiry) -> Table:
    sql = (
        "SELECT name AS driver, platform, version, driver_id, parts FROM store.drivers WHERE"
        f" driver_key IN (SELECT driver_key FROM store.runs WHERE {inquiry.selection.devices()})"
        " ORDER BY driver_key"
    )
    return fetch(inquiry.connection, sql)


def _witnesses(inquiry: Inquiry, base: set[int], new: set[int]) -> set[int]:
    """A few devices that have run under both. As in a verdict, runs side by side go first."""
    is_base, is_new = among("driver_key", base), among("driver_key", new)
    query = (
        f"SELECT device_key FROM store.runs WHERE {inquiry.selection.devices()} AND"
        f" ({is_base} OR {is_new})"
        f" GROUP BY device_key HAVING bool_or({is_base}) AND bool_or({is_new})"
        f" ORDER BY bool_or(len(sibling_driver_ids) > 0) DESC, device_key LIMIT {EVIDENCE_DEVICES}"
    )
    return {key for (key,) in inquiry.connection.execute(query).fetchall()}


def evidence(inquiry: Inquiry) -> Table:
    """The results in the windows of a comparison of two drivers, on its first devices."""
    metric_keys, run_keys = inquiry.selection.metric_keys, set[int]()
    with inquiry.snapshot():
        base, new = sides(inquiry)
        timeline = inquiry.timeline(_witnesses(inquiry, base, new))
        for rollout in rollouts.between(timeline, base, new):
            history, metrics, _ = timeline.load(rollout.runs, metric_keys)
            if metrics:
                contrasts = rollout.contrasts(history)
                for window in (contrasts.base, contrasts.new):
                    runs = history.results.run[window[window >= 0]]
                    run_keys.update(rollout.runs["run_key"][runs])
    shown = {"runs": among("run_key", run_keys), "metrics": inquiry.selection.metrics()}
    return fetch(inquiry.connection, _EVIDENCE.format(**shown))
