"""Answering a query by its name."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from clfleet_collector.queries import findings, fleet, known, measurements, roster
from clfleet_collector.queries.selection import resolve
from clfleet_collector.queries.statements import fetch, statement
from clfleet_collector.store.control import open_control
from clfleet_collector.store.jobs import Jobs
from clfleet_collector.store.members import Members
from clfleet_collector.store.results import Connection
from clfleet_proto.errors import BadInput
from clfleet_proto.table import Table
from clfleet_proto.v1.admin_pb2 import QueryRequest
from clfleet_proto.v1.fleet_pb2 import Progress


def answer(
    request: QueryRequest,
    connection: Connection,
    control_file: Path,
    online: Mapping[str, Progress],
) -> Table:
    """Any query but users' SQL. `online` has the ids of the members that are connected."""
    selector = request.selector
    selection = resolve(connection, selector)
    if selector.job_id or request.name in ("devices", "jobs", "agents", "schedules", "webhooks"):
        with closing(open_control(control_file)) as control:
            if request.name == "agents":
                return roster.agents(connection, control, selection, online)
            if request.name in ("schedules", "webhooks"):
                return (roster.schedules if request.name == "schedules" else roster.webhooks)(
                    control
                )
            if request.name == "devices":
                agents = Members(control).fleet()
                return fleet.devices(connection, selector, selection, agents, online)
            tasks = Jobs(control).tasks(selector.job_id, selector.since_unix_ms / 1000)
        query = "FROM store.runs WHERE job_id = ? LIMIT 1"
        if selector.job_id and not (
            tasks or connection.execute(query, [selector.job_id]).fetchall()
        ):
            raise BadInput(f"there is no job {selector.job_id!r}; see `collector query jobs`")
        if request.name == "jobs":
            return fleet.jobs(connection, selector, selection, tasks, online)
    if request.name == "regressions" or (
        request.name == "drivers" and (request.new or request.base)
    ):
        from clfleet_collector.queries import regressions

        return regressions.table(connection, request, selection)
    if request.name == "outliers":
        from clfleet_collector.queries import outliers

        return outliers.table(connection, request, selection)
    if request.name in ("drivers", "rollout"):
        return fetch(connection, statement(request.name, where=selection.devices()))
    if request.name in ("runs", "fingerprints", "evidence"):
        from clfleet_collector.queries import details

        if request.name == "evidence":
            return details.evidence(connection, request, selection)
        return (details.runs if request.name == "runs" else details.fingerprints)(
            connection, selection
        )
    if request.name == "run_ids":
        return fetch(connection, "SELECT run_id, time FROM store.runs ORDER BY time, run_key")
    if request.name == "acks":
        return known.acks(connection)
    if request.name == "results":
        return measurements.results(connection, selection)
    if request.name == "findings":
        return findings.of_comparison(measurements.compare(connection, selector, selection))
    if not (selector.metrics or request.all_metrics):
        selection = measurements.headlines(connection, selection)
    if request.name == "compare":
        return measurements.compare(connection, selector, selection)
    if request.name == "history":
        return measurements.history(connection, selection)
    raise BadInput(f"this collector has no query {request.name!r}; upgrade it")
