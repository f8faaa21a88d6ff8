"""Following a job from the terminal, through restarts of the collector."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing

from clfleet_collector.remote import Remote
from clfleet_proto.console.progress import StatusLine
from clfleet_proto.errors import Unreachable
from clfleet_proto.v1.admin_pb2 import JobUpdate, Task
from clfleet_proto.vocabulary import OPEN_TASK_STATES

_RECONNECT_PATIENCE_S = 120
_RECONNECT_PAUSE_S = 0.5
# In a larger job, only failures get a line each.
_MAX_HOSTS_ANNOUNCED = 20


def follow(
    reach: Callable[[], Remote],
    job_id: str,
    offline_patience_s: float,
    meanwhile: Callable[[], None],
) -> list[Task]:
    """Return the tasks once each has ended, or has had an offline agent for too long."""
    tasks: dict[str, Task] = {}
    offline_since: dict[str, float] = {}
    status = StatusLine()
    try:
        for update in _updates(reach, job_id, status):
            meanwhile()
            if update is None:
                # The agents could not have been online either.
                offline_since.clear()
                continue
            ended = [t for t in update.tasks if not _is_open(t) and _is_open(tasks.get(t.host))]
            tasks |= {task.host: task for task in update.tasks}
            for task in ended:
                if task.state != "done" or 1 < len(tasks) <= _MAX_HOSTS_ANNOUNCED:
                    status.say(f"{task.host}: {task.state}")
            now = time.monotonic()
            pending = [task for task in tasks.values() if _is_open(task)]
            offline_since = {
                t.host: offline_since.get(t.host, now) for t in pending if not t.online
            }
            if all(now - offline_since.get(t.host, now + 1) >= offline_patience_s for t in pending):
                break
            status.show(*_summary(pending, len(tasks)))
    finally:
        status.clear()
    return list(tasks.values())


def _is_open(task: Task | None) -> bool:
    return task is None or task.state in OPEN_TASK_STATES


def _summary(pending: list[Task], total: int) -> tuple[float, str]:
    ended, offline = total - len(pending), sum(not task.online for task in pending)
    busiest = max(pending, key=lambda task: (task.online, task.fraction))
    waiting = [task for task in pending if task.online and task.state == "waiting" and task.note]
    parts = [
        f"{ended} of {total} hosts done" if total > 1 else "",
        f"{offline} offline" if offline else "",
        f"{busiest.host} {busiest.activity}" if busiest.activity else "",
        f"{waiting[0].host} waits: {waiting[0].note}" if waiting else "",
    ]
    return (ended + sum(task.fraction for task in pending)) / total, "; ".join(filter(None, parts))


def _updates(
    reach: Callable[[], Remote], job_id: str, status: StatusLine
) -> Iterator[JobUpdate | None]:
    """Yields None whenever the collector is out of reach."""
    lost_at: float | None = None
    while True:
        try:
            with closing(reach()) as remote:
                for update in remote.watch(job_id):
                    lost_at = None
                    yield update
            return
        except Unreachable as error:
            if lost_at is None:
                lost_at = time.monotonic()
                status.say("Lost the collector. The agents go on; waiting for it to come back.")
            if time.monotonic() - lost_at > _RECONNECT_PATIENCE_S:
                raise Unreachable(f"{error} (the agents keep the runs of job {job_id})") from None
            yield None
            time.sleep(_RECONNECT_PAUSE_S)
