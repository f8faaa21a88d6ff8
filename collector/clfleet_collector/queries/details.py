"""What lies behind the numbers: runs with their telemetry, raw samples, and drivers' parts."""

import numpy as np

from clfleet_collector.queries import regressions, rollouts
from clfleet_collector.queries.selection import Selection
from clfleet_collector.queries.statements import fetch
from clfleet_collector.queries.timeline import Timeline
from clfleet_collector.store.results import Connection
from clfleet_proto.table import Table
from clfleet_proto.v1.admin_pb2 import QueryRequest

_LATEST_RUNS = 20
_EVIDENCE_DEVICES = 24


def runs(connection: Connection, selection: Selection) -> Table:
    """The latest, first."""
    where = " AND ".join([selection.devices(), *selection.run_conditions])
    sql = (
        "SELECT time, host, device, platform, driver, profile, suite, context, run_id"
        f" FROM store.named_runs WHERE {where} ORDER BY time DESC LIMIT {_LATEST_RUNS}"
    )
    return fetch(connection, sql, selection.parameters)


def fingerprints(connection: Connection, selection: Selection) -> Table:
    sql = (
        "SELECT name AS driver, platform, version, driver_id, parts FROM store.drivers WHERE"
        f" driver_key IN (SELECT driver_key FROM store.runs WHERE {selection.devices()})"
        " ORDER BY driver_key"
    )
    return fetch(connection, sql)


def evidence(connection: Connection, request: QueryRequest, selection: Selection) -> Table:
    """The results in the windows of a comparison of two drivers, on its first devices."""
    timeline, run_keys = Timeline(connection, selection, selection.metric_keys), []
    for rollout in rollouts.between(
        timeline, selection, *regressions.sides(timeline, request, selection)
    ):
        windows = np.concatenate([rollout.contrasts.base, rollout.contrasts.new], -1)[
            :_EVIDENCE_DEVICES
        ]
        run_keys += rollout.runs.runs["run_key"][
            rollout.runs.history.results.run[windows[windows >= 0]]
        ].tolist()
    where = f"run_key IN ({', '.join(map(str, run_keys or [0]))}) AND {selection.metrics()}"
    sql = (
        "SELECT time, host, device, driver, metric, version, value, unit, better, status,"
        " reason, flags,"
        " variant, samples, suite, context, run_id, device_id, driver_id"
        f" FROM (FROM store.named_results WHERE {where}) JOIN (SELECT run_key, context FROM"
        " store.runs)"
        f" USING (run_key) LEFT JOIN (FROM store.samples WHERE {where}) USING (run_key, metric_key)"
        " ORDER BY host, device, time"
    )
    return fetch(connection, sql)
