"""What is where: devices, drivers and jobs."""

from collections import defaultdict
from collections.abc import Iterator

from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.selection import among, names_devices
from clfleet_collector.queries.statements import fetch, statement
from clfleet_collector.store.jobs import Jobs, TaskRow
from clfleet_collector.store.members import Members
from clfleet_proto.errors import BadInput
from clfleet_proto.table import Record, Table, iso_time
from clfleet_proto.v1.fleet_pb2 import Progress
from clfleet_proto.v1.results_pb2 import Plan
from clfleet_proto.vocabulary import OPEN_TASK_STATES

_DEVICE_COLUMNS = (
    *("host", "agent", "device", "type", "model", "platform", "driver", "baseline_age_days"),
    *("last_run", "labels"),
    *("problem", "cure", "compute_units", "memory_mib", "locator"),
    *("host_id", "device_id", "driver_id"),
)
_JOB_COLUMNS = (
    *("job_id", "created", "host", "state", "runs", "profile", "metrics", "repeat", "tags"),
    *("origin", "ended", "note", "progress", "activity", "host_id"),
)


def pairs_text(pairs: dict[str, str]) -> str | None:
    return ",".join(f"{key}={value}" for key, value in sorted(pairs.items())) or None


def devices(inquiry: Inquiry) -> Table:
    """A host also gets a row for each of its problems, and one if it has never reported."""
    connection, selector, selection = (
        inquiry.connection,
        inquiry.request.selector,
        inquiry.selection,
    )
    with inquiry.control() as control:
        agents = Members(control).fleet()
    by_host: defaultdict[str, list[Record]] = defaultdict(list)
    for record in fetch(connection, statement("devices", where=selection.devices())).records():
        by_host[record["host_id"]].append(record)
    whole_hosts = not names_devices(selector)
    if whole_hosts:
        query = "SELECT host_id, source || ': ' || cause AS problem, cure FROM store.problems"
        for record in fetch(connection, query).records():
            by_host[record["host_id"]].append(record)
    states = {
        agent.host_id: "online" if agent.id in inquiry.online else "offline" for agent in agents
    }
    silent = [{"problem": "has never reported", "cure": "start `agent serve` there"}]
    query = "SELECT host_id, name, labels FROM store.hosts WHERE ? OR NOT retired ORDER BY name"
    hosts = connection.execute(query, [bool(selector.hosts)])
    records = [
        record
        | {"host": name, "host_id": key, "agent": states.get(key), "labels": pairs_text(labels)}
        for key, name, labels in hosts.fetchall()
        if selection.has_host(key)
        for record in by_host[key] or (silent if whole_hosts and key in states else [])
    ]
    return Table.of(_DEVICE_COLUMNS, records)


def _of_epochs(name: str, inquiry: Inquiry) -> Table:
    selection = inquiry.selection
    sql = statement(
        name, devices=among("device_key", selection.device_keys), where=selection.devices()
    )
    return fetch(inquiry.connection, sql)


def drivers(inquiry: Inquiry) -> Table:
    return _of_epochs("drivers", inquiry)


def rollout(inquiry: Inquiry) -> Table:
    return _of_epochs("rollout", inquiry)


def require_job(inquiry: Inquiry) -> None:
    """Any that is selected must be known, if only from imported runs."""
    job_id, query = inquiry.request.selector.job_id, "FROM store.runs WHERE job_id = ? LIMIT 1"
    if job_id and not inquiry.connection.execute(query, [job_id]).fetchall():
        with inquiry.control() as control:
            if not Jobs(control).tasks(job_id):
                raise BadInput(f"there is no job {job_id!r}; see `collector query jobs`")


def _absence(task: TaskRow, inquiry: Inquiry) -> str | None:
    is_awaited = task.state in OPEN_TASK_STATES and task.member_id not in inquiry.online
    return "its agent is offline" if is_awaited else None


def jobs(inquiry: Inquiry) -> Table:
    """One row per job and host, oldest first."""
    connection, selector, selection = (
        inquiry.connection,
        inquiry.request.selector,
        inquiry.selection,
    )
    with inquiry.control() as control:
        tasks = Jobs(control).tasks(selector.job_id, selector.since_unix_ms / 1000)
    names, job_ids = inquiry.host_names, list({task.job_id for task in tasks})
    query = (
        "SELECT job_id, host_id, count(*) FROM store.runs JOIN store.devices USING (device_key)"
        " WHERE job_id IN (SELECT unnest(?::VARCHAR[])) GROUP BY ALL"
    )
    runs = {row[:2]: row[2] for row in connection.execute(query, [job_ids]).fetchall()}
    until_ms = selector.until_unix_ms if selector.HasField("until_unix_ms") else float("inf")

    def records() -> Iterator[Record]:
        for task in sorted(tasks, key=lambda task: (task.created, names.get(task.host_id, ""))):
            created_ms = int(task.created * 1000)
            if (
                selection.has_host(task.host_id)
                and selector.since_unix_ms <= created_ms <= until_ms
            ):
                plan = Plan.FromString(task.plan)
                progress = inquiry.online.get(task.member_id)
                at_it = (
                    progress
                    if progress and (progress.job_id, task.state) == (task.job_id, "running")
                    else Progress()
                )
                yield task._asdict() | {
                    "progress": round(at_it.fraction, 3) if task.state in OPEN_TASK_STATES else 1.0,
                    "activity": at_it.activity or None,
                    "created": iso_time(created_ms),
                    "ended": task.ended and iso_time(int(task.ended * 1000)),
                    "host": names.get(task.host_id),
                    "runs": runs.get((task.job_id, task.host_id), 0),
                    "profile": plan.profile,
                    "metrics": ",".join(plan.metrics) or None,
                    "repeat": plan.repeat,
                    "tags": pairs_text(dict(plan.tags)),
                    "origin": f"schedule {task.subject}"
                    if task.origin == "schedule"
                    else task.origin,
                    "note": task.note or _absence(task, inquiry),
                }

    return Table.of(_JOB_COLUMNS, records())
