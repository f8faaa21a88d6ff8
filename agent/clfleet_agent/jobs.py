"""The daemon's queue of jobs, done one at a time whether or not the collector is in reach."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from clfleet_agent.attempt import Attempt
from clfleet_agent.lookout import Lookout
from clfleet_agent.runner import Deferred
from clfleet_agent.spool import Spool
from clfleet_proto.errors import Failure
from clfleet_proto.v1.fleet_pb2 import Job, JobEnd, Progress
from clfleet_proto.vocabulary import MAX_TEXT_CHARS

log = logging.getLogger(__name__)

# A job that is put off looks again after a quarter of the time that it has waited, within these.
_SOONEST_RETRY_S, _LATEST_RETRY_S = 0.5, 30.0
# Before the collector's own deadline, so that the agent's reason gets there first.
_DEADLINE_MARGIN_S = 1.0
# With --once, a job that is put off for this long is left for the next time.
_ONCE_PATIENCE_S = 15


@dataclass
class _Entry:
    job: Job
    # By the monotonic clock.
    due: float
    deadline: float
    deferred_at: float | None = None
    why: str = "other jobs came first"


class Jobs:
    def __init__(self, lookout: Lookout, spool: Spool, *, once: bool) -> None:
        self.news = lookout.news
        self._lookout = lookout
        self._spool = spool
        self._once = once
        self._open: dict[str, _Entry] = {}
        self._attempt: Attempt | None = None
        self._stirred = asyncio.Event()

    @property
    def idle(self) -> bool:
        return not self._open and not self.news.ends

    def accept(self, job: Job) -> None:
        """A job may come again after any reconnection; it is still done once."""
        if job.id in self.news.ends or job.id in self._open:
            return
        now = time.monotonic()
        deadline = now + job.deadline_s - min(_DEADLINE_MARGIN_S, job.deadline_s / 4)
        self._open[job.id] = _Entry(
            job, now + job.delay_s * (not self._once), deadline if job.deadline_s else math.inf
        )
        if self._attempt and self._attempt.job.automatic and not job.automatic:
            self._attempt.interrupt("an admin's job comes first")
        self._stirred.set()

    def cancel(self, job_id: str) -> None:
        if self._open.pop(job_id, None):
            log.info("job %s: cancelled", job_id)
        if self._attempt and self._attempt.job.id == job_id:
            self._attempt.interrupt("cancelled")

    def replace_all(self, jobs: Sequence[Job]) -> None:
        for job_id in set(self._open) - {job.id for job in jobs}:
            self.cancel(job_id)
        for job in jobs:
            self.accept(job)

    async def work(self) -> None:
        while True:
            now = time.monotonic()
            if due := [
                entry for entry in self._open.values() if min(entry.due, entry.deadline) <= now
            ]:
                await self._take_up(min(due, key=lambda entry: entry.job.automatic))
                self.news.changed.set()
                continue
            self._stirred.clear()
            soonest = min((min(e.due, e.deadline) for e in self._open.values()), default=None)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stirred.wait(), soonest and soonest - now)

    async def _take_up(self, entry: _Entry) -> None:
        job_id = entry.job.id
        if time.monotonic() >= entry.deadline:
            self._end(JobEnd(job_id=job_id, skipped=True, note=entry.why), f"skipped: {entry.why}")
            return
        if entry.deferred_at is None:
            log.info("job %s: started", job_id)
        self._attempt = Attempt(entry.job, self._lookout, self._spool)
        try:
            await self._attempt.make()
        except Deferred as why:
            self._put_off(entry, str(why))
        except (Failure, OSError) as failure:
            self._end(JobEnd(job_id=job_id, note=str(failure)), f"failed: {failure}")
        else:
            self._end(
                JobEnd(job_id=job_id, finished=True, note=self.news.machine.trouble()), "done"
            )
        finally:
            self._attempt = None

    def _put_off(self, entry: _Entry, why: str) -> None:
        job_id, now = entry.job.id, time.monotonic()
        if job_id not in self._open:
            return
        if why != entry.why:
            log.info("job %s: waiting: %s", job_id, why)
        entry.why, entry.deferred_at = why, entry.deferred_at or now
        waited_s = now - entry.deferred_at
        entry.due = now + min(max(waited_s / 4, _SOONEST_RETRY_S), _LATEST_RETRY_S)
        self.news.progress = Progress(job_id=job_id, activity=why, deferred=True)
        if self._once and (waited_s > _ONCE_PATIENCE_S or self._lookout.neighbours.paused()):
            log.info("job %s: left for the next time", job_id)
            del self._open[job_id]

    def _end(self, end: JobEnd, words: str) -> None:
        log.info("job %s: %s", end.job_id, words)
        end.note = end.note[:MAX_TEXT_CHARS]
        self.news.progress = None
        if self._open.pop(end.job_id, None):
            self.news.ends[end.job_id] = end
