"""The daemon's jobs, done one at a time whether or not the collector is in reach."""

import asyncio
import logging
import re
import time
from dataclasses import dataclass, field

from clfleet_agent.discovery import Discovery, Found, Machine
from clfleet_agent.runner import Runner
from clfleet_agent.spool import Spool
from clfleet_proto.errors import Failure
from clfleet_proto.identity import driver_id
from clfleet_proto.v1.fleet_pb2 import Job, JobEnd, Progress
from clfleet_proto.v1.results_pb2 import Run
from clfleet_proto.vocabulary import MAX_REPEAT, MAX_TEXT_CHARS, PROFILES

log = logging.getLogger(__name__)

# A job surveys the machine anew, unless that has just been done.
_SURVEY_FRESH_S = 5
_DISK_RETRY_S = 2


@dataclass
class News:
    """What the collector has yet to hear, besides the spool. Later news replaces earlier."""

    machine: Machine
    progress: Progress | None = None
    ends: dict[str, JobEnd] = field(default_factory=dict)
    changed: asyncio.Event = field(default_factory=asyncio.Event)


def _is_chosen(found: Found, job: Job) -> bool:
    return not job.choices or any(
        choice.locator == found.target.device.locator
        and choice.driver_id in ("", driver_id(found.target.driver))
        for choice in job.choices
    )


class Jobs:
    def __init__(self, discovery: Discovery, spool: Spool, machine: Machine) -> None:
        self.news = News(machine)
        self._discovery = discovery
        self._spool = spool
        self._surveyed_at = time.monotonic()
        self._open: dict[str, Job] = {}
        self._arrived = asyncio.Event()

    @property
    def idle(self) -> bool:
        return not self._open and not self.news.ends

    def accept(self, job: Job) -> None:
        """A job may come again after any reconnection; it is still done once."""
        if job.id not in self.news.ends:
            self._open.setdefault(job.id, job)
            self._arrived.set()

    async def work(self) -> None:
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            while self._open:
                job = next(iter(self._open.values()))
                self.news.ends[job.id] = await self._do(job)
                self.news.progress = None
                del self._open[job.id]
                self.news.changed.set()

    async def _do(self, job: Job) -> JobEnd:
        log.info("job %s: started", job.id)
        try:
            await self._carry_out(job)
        except (Failure, OSError) as failure:
            log.info("job %s: failed: %s", job.id, failure)
            return JobEnd(job_id=job.id, note=str(failure)[:MAX_TEXT_CHARS])
        log.info("job %s: done", job.id)
        note = self.news.machine.trouble()[:MAX_TEXT_CHARS]
        return JobEnd(job_id=job.id, finished=True, note=note)

    async def _carry_out(self, job: Job) -> None:
        plan, news = job.plan, self.news
        if not (
            re.fullmatch("[0-9a-f]{1,32}", job.id)
            and plan.profile in PROFILES
            and plan.repeat <= MAX_REPEAT
        ):
            raise Failure("this agent does not understand the job; upgrade it")

        def report(fraction: float, activity: str) -> None:
            news.progress = Progress(job_id=job.id, fraction=fraction, activity=activity)
            news.changed.set()

        async def keep(run: Run) -> None:
            run.job_id = job.id
            while True:
                try:
                    self._spool.add(run)
                    break
                except OSError as error:
                    report(1, f"cannot save its run, and keeps trying: {error.strerror}")
                    await asyncio.sleep(_DISK_RETRY_S)
            news.changed.set()

        report(0, "looking for devices")
        if time.monotonic() - self._surveyed_at > _SURVEY_FRESH_S:
            news.machine = await self._discovery.survey()
            self._surveyed_at = time.monotonic()
        runner = Runner(self._discovery.workers, news.machine, plan, report, keep)
        chosen = [found for found in news.machine.found if _is_chosen(found, job)]
        await runner.carry_out(chosen, self._spool.runs_of(job.id))
