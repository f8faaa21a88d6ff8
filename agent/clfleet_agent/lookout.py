"""Knowing what the machine has, and noticing when a driver changes."""

import asyncio
import logging
import time
from dataclasses import dataclass, field

from clfleet_agent.discovery import Discovery, Machine
from clfleet_agent.linux import upgrades
from clfleet_agent.neighbours import Neighbours
from clfleet_proto.errors import Failure
from clfleet_proto.v1.fleet_pb2 import JobEnd, Progress

log = logging.getLogger(__name__)

# Each look costs a millisecond or two, which is most of what an idle agent does.
_POLL_S = 20
# A job surveys the machine anew, unless that has just been done.
_SURVEY_FRESH_S = 5


@dataclass
class News:
    """What the collector has yet to hear, besides the spool. Later news replaces earlier."""

    machine: Machine
    paused: str = ""
    progress: Progress | None = None
    ends: dict[str, JobEnd] = field(default_factory=dict)
    changed: asyncio.Event = field(default_factory=asyncio.Event)


class Lookout:
    def __init__(
        self, discovery: Discovery, neighbours: Neighbours, machine: Machine, settle_s: float
    ) -> None:
        self.news = News(machine, neighbours.paused())
        self.discovery = discovery
        self.neighbours = neighbours
        self._settle_s = settle_s
        self._surveyed = self._seen = self._signature()
        self._surveyed_at = self._moved_at = time.monotonic()
        self._one_survey = asyncio.Lock()

    def is_unsettled(self) -> bool:
        """Whether a driver's files differ from the last survey's, and may not be done changing."""
        signature = self._signature()
        if signature != self._seen or (
            signature != self._surveyed and upgrades.packages_are_changing()
        ):
            self._seen, self._moved_at = signature, time.monotonic()
        return signature != self._surveyed and time.monotonic() - self._moved_at < self._settle_s

    async def refresh(self) -> Machine:
        async with self._one_survey:
            before, known = self._signature(), self.news.machine.files
            if before != self._surveyed or time.monotonic() - self._surveyed_at > _SURVEY_FRESH_S:
                machine = await self.discovery.survey()
                # What changed during the survey calls for another.
                steady = before == upgrades.signature(self.discovery.icds, known)
                if machine.inventory() != self.news.machine.inventory():
                    describe(machine)
                self.news.machine, self._surveyed_at = machine, time.monotonic()
                self._surveyed = self._signature() if steady else None
                self.news.changed.set()
        return self.news.machine

    async def watch(self) -> None:
        while True:
            changing = self._seen != self._surveyed
            await asyncio.sleep(max(min(_POLL_S, self._settle_s) / (4 if changing else 1), 0.1))
            if (paused := self.neighbours.paused()) != self.news.paused:
                self.news.paused = paused
                self.news.changed.set()
            try:
                if (
                    not self.is_unsettled()
                    and self._seen != self._surveyed
                    and await self._may_look()
                ):
                    await self.refresh()
            except (Failure, OSError) as failure:
                log.warning("cannot look for devices: %s", failure)
                self._moved_at = time.monotonic()

    async def _may_look(self) -> bool:
        uses = (self.neighbours.device_in_use(found) for found in self.news.machine.found)
        if (
            self.news.paused
            or await self.neighbours.machine_in_use()
            or any(await asyncio.gather(*uses))
        ):
            self._moved_at = time.monotonic()
            return False
        return True

    def _signature(self) -> object:
        return upgrades.signature(self.discovery.icds, self.news.machine.files)


def describe(machine: Machine) -> None:
    for found in machine.found:
        log.info("found %s: %s", found.title, found.target.device.model)
    for problem in machine.problems:
        log.info("%s: %s; %s", problem.source, problem.cause, problem.cure)
    if not machine.found:
        log.info("no OpenCL device; staying up, and looking again when a driver changes")
