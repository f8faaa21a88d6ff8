"""`query jobs`."""

import itertools
import math
from collections.abc import Iterator

from clfleet_collector.queries.batches import cut
from clfleet_collector.queries.fleet import pairs_text
from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.store.jobs import Jobs, TaskRow
from clfleet_proto.errors import BadInput
from clfleet_proto.table import Record, Table, iso_time
from clfleet_proto.v1.fleet_pb2 import Progress
from clfleet_proto.v1.results_pb2 import Plan
from clfleet_proto.vocabulary import OPEN_TASK_STATES

_JOB_COLUMNS = (
    *("job_id", "created", "host", "state", "runs", "profile", "metrics", "repeat", "tags"),
    *("origin", "ended", "note", "progress", "activity", "host_id"),
)


def require_job(inquiry: Inquiry) -> None:
    """Any that is selected must be known, if only from imported runs."""
    job_id, query = inquiry.request.selector.job_id, "FROM store.runs WHERE job_id = ? LIMIT 1"
    if job_id and not inquiry.connection.execute(query, [job_id]).fetchall():
        with inquiry.control() as control:
            if not Jobs(control).tasks(job_id):
                raise BadInput(f"there is no job {job_id!r}; see `collector query jobs`")


def _job_columns(task: TaskRow) -> Record:
    plan = Plan.FromString(task.plan)
    return {
        "job_id": task.job_id,
        "created": iso_time(int(task.created * 1000)),
        "profile": plan.profile,
        "metrics": ",".join(plan.metrics) or None,
        "repeat": plan.repeat,
        "tags": pairs_text(dict(plan.tags)),
        "origin": f"schedule {task.subject}" if task.origin == "schedule" else task.origin,
    }


def _task_columns(task: TaskRow, progress: Progress | None) -> Record:
    """`progress` is its agent's, if that is online."""
    is_open, fraction, activity = task.state in OPEN_TASK_STATES, 0.0, ""
    if progress and (progress.job_id, task.state) == (task.job_id, "running"):
        fraction, activity = progress.fraction, progress.activity
    return {
        "host_id": task.host_id,
        "state": task.state,
        "progress": round(fraction, 3) if is_open else 1.0,
        "activity": activity or None,
        "ended": task.ended and iso_time(int(task.ended * 1000)),
        "note": task.note or ("its agent is offline" if is_open and progress is None else None),
    }


def _records(inquiry: Inquiry, job_ids: set[str]) -> Iterator[Record]:
    with inquiry.control() as control:
        tasks = [t for t in Jobs(control).tasks(*job_ids) if inquiry.selection.has_host(t.host_id)]
    if inquiry.request.newest_first:
        tasks.reverse()
    query = (
        "SELECT job_id, host_id, count(*) FROM store.runs JOIN store.devices USING (device_key)"
        " WHERE job_id IN (SELECT unnest(?::VARCHAR[])) GROUP BY ALL"
    )
    counts = inquiry.connection.execute(query, [list(job_ids)]).fetchall()
    names, runs = inquiry.host_names, {row[:2]: row[2] for row in counts}
    for _, of_one_job in itertools.groupby(tasks, lambda task: task.job_id):
        own = sorted(of_one_job, key=lambda task: names.get(task.host_id, ""))
        job = _job_columns(own[0])
        for task in own:
            about = {
                "host": names.get(task.host_id),
                "runs": runs.get((task.job_id, task.host_id), 0),
            }
            yield job | about | _task_columns(task, inquiry.online.get(task.member_id))


def table(inquiry: Inquiry) -> Table:
    """One row per job and host."""
    selector = inquiry.request.selector
    until_ms = selector.until_unix_ms if selector.HasField("until_unix_ms") else math.inf
    with inquiry.control() as control:
        sizes = Jobs(control).sizes(
            selector.job_id, inquiry.selection.since_ms / 1000, until_ms / 1000
        )
    if inquiry.request.newest_first:
        sizes.reverse()
    return Table.of(_JOB_COLUMNS, (*_records(inquiry, ids) for ids in cut(sizes)))
