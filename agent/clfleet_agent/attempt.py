"""One try at a job, which goes on from whatever runs earlier tries left in the spool."""

import asyncio
import itertools
import re
from typing import Any

from clfleet_agent.discovery import Found, Machine
from clfleet_agent.linux import processes
from clfleet_agent.lookout import Lookout
from clfleet_agent.runner import WAITING, Deferred, Runner
from clfleet_agent.spool import Spool
from clfleet_proto.errors import Failure
from clfleet_proto.identity import driver_id
from clfleet_proto.v1.fleet_pb2 import Job, Progress
from clfleet_proto.v1.results_pb2 import Run
from clfleet_proto.vocabulary import MAX_REPEAT, PROFILES

_DISK_RETRY_S = 2
# While it runs, the pause file is read this often, and --busy-command is run every so many times.
_GUARD_INTERVAL_S, _COMMAND_EVERY = 0.5, 10


class Attempt:
    def __init__(self, job: Job, lookout: Lookout, spool: Spool) -> None:
        self.job = job
        self._lookout = lookout
        self._neighbours = lookout.neighbours
        self._spool = spool
        self._interruption: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        # Clear while a finished run is not yet on the disk, and must not be dropped.
        self._saved = asyncio.Event()
        self._saved.set()

    def interrupt(self, why: str) -> None:
        if not self._interruption.done():
            self._interruption.set_result(why)

    async def make(self) -> None:
        """Raises Deferred if it was interrupted or must wait, and Failure if it cannot be done."""
        if why := self._neighbours.paused():
            raise Deferred(why)
        work, guard = asyncio.create_task(self._carry_out()), asyncio.create_task(self._guard())
        try:
            either: list[asyncio.Future[Any]] = [work, self._interruption]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            await self._saved.wait()
            if work.done():
                return work.result()
            raise Deferred(self._interruption.result())
        finally:
            work.cancel()
            guard.cancel()
            await asyncio.gather(work, guard, return_exceptions=True)

    async def _guard(self) -> None:
        for turn in itertools.count(1):
            await asyncio.sleep(_GUARD_INTERVAL_S)
            why = self._neighbours.paused()
            if not (why or self.job.force or turn % _COMMAND_EVERY):
                why = await self._neighbours.machine_in_use()
            if why:
                self.interrupt(why)

    async def _carry_out(self) -> None:
        job, plan = self.job, self.job.plan
        if not (
            re.fullmatch("[0-9a-f]{1,32}", job.id)
            and plan.profile in PROFILES
            and plan.repeat <= MAX_REPEAT
        ):
            raise Failure("this agent does not understand the job; upgrade it")
        if not job.force:
            await self._require_a_free_device()
        self._report(0, "looking for devices")
        machine = await self._lookout.refresh()
        admit = None if job.force else self._admit
        runner = Runner(
            self._lookout.discovery.workers, machine, plan, self._report, self._keep, admit
        )
        await runner.carry_out(self._chosen(machine), self._spool.runs_of(job.id))

    async def _require_a_free_device(self) -> None:
        """Before the survey, which is itself a disturbance."""
        if self._lookout.is_unsettled():
            raise Deferred("a driver is being changed")
        if why := await self._neighbours.machine_in_use():
            raise Deferred(why)
        async with processes.machine_lock(lambda: self._report(0, WAITING)):
            for found in self._chosen(self._lookout.news.machine):
                if not (why := await self._neighbours.in_the_way(found)):
                    break
        if why:
            raise Deferred(why)

    async def _admit(self, found: Found) -> None:
        if why := await self._neighbours.in_the_way(found):
            raise Deferred(why)

    def _chosen(self, machine: Machine) -> list[Found]:
        return [
            found
            for found in machine.found
            if not self.job.choices
            or any(
                choice.locator == found.target.device.locator
                and choice.driver_id in ("", driver_id(found.target.driver))
                for choice in self.job.choices
            )
        ]

    def _report(self, fraction: float, activity: str) -> None:
        news = self._lookout.news
        news.progress = Progress(job_id=self.job.id, fraction=fraction, activity=activity)
        news.changed.set()

    async def _keep(self, run: Run) -> None:
        run.job_id = self.job.id
        self._saved.clear()
        try:
            while True:
                try:
                    self._spool.add(run)
                    break
                except OSError as error:
                    self._report(1, f"cannot save its run, and keeps trying: {error.strerror}")
                    await asyncio.sleep(_DISK_RETRY_S)
        finally:
            self._saved.set()
        self._lookout.news.changed.set()
