"""Finding this machine's devices, one worker per driver, so that a broken one hides no other."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clfleet_agent import devices
from clfleet_agent.linux import registry
from clfleet_agent.workers import WorkerDied, Workers
from clfleet_proto.errors import Failure
from clfleet_proto.identity import driver_id
from clfleet_proto.v1.results_pb2 import Catalog, Inventory, Problem, Target
from clfleet_proto.v1.worker_pb2 import Sighting, WorkerEvent, WorkerRequest


@dataclass(frozen=True)
class Found:
    """A target, and how a worker gets to it."""

    target: Target
    library: str
    sighting: Sighting

    @property
    def title(self) -> str:
        device, driver = self.target.device, self.target.driver
        return f"{device.name} under {driver.platform} {driver.label or driver.version}"


@dataclass(frozen=True)
class Machine:
    found: list[Found]
    problems: list[Problem]
    catalog: Catalog
    # What its drivers are made of.
    files: frozenset[Path] = frozenset()

    def inventory(self) -> Inventory:
        return Inventory(targets=[found.target for found in self.found], problems=self.notable)

    @property
    def notable(self) -> list[Problem]:
        return [problem for problem in self.problems if not (problem.commonplace and self.found)]

    def trouble(self) -> str:
        return "; ".join(f"{p.source}: {p.cause} ({p.cure})" for p in self.notable)

    def sibling_driver_ids(self, target: Target) -> list[str]:
        return [
            driver_id(other.driver)
            for other in (found.target for found in self.found)
            if other != target
            and other.device.locator == target.device.locator
            and other.driver.platform == target.driver.platform
        ]


@dataclass(frozen=True)
class Discovery:
    workers: Workers
    icds: Sequence[Path] = ()
    # One for all drivers, or one for each of `icds`.
    driver_labels: Sequence[str] = ()

    async def survey(self, *, exercise: bool = False) -> Machine:
        """`exercise` also runs a small kernel on each device, and leaves out those that fail."""
        registered = registry.registrations(self.icds, os.environ)
        (catalog, problems), heard = await asyncio.gather(
            self.describe(), asyncio.gather(*(self._probe(entry, exercise) for entry in registered))
        )
        problems += [e.problem for events in heard for e in events if e.HasField("problem")]
        if not registered:
            cause = "no driver is registered"
            problems.append(Problem(source="OpenCL", cause=cause, cure=registry.NO_DRIVER_CURE))

        # A driver that is registered twice, under two names, shows the same sightings twice.
        seen: dict[tuple[str, int, int], tuple[str, Sighting]] = {}
        for entry, events in zip(registered, heard, strict=True):
            for sighting in (e.sighting for e in events if e.HasField("sighting")):
                key = (driver_id(sighting.driver), sighting.platform_index, sighting.device_index)
                seen.setdefault(key, (entry.library, sighting))
        identified = devices.identify([sighting for _, sighting in seen.values()])
        found: dict[tuple[str, str], Found] = {}
        for (library, sighting), device in zip(seen.values(), identified, strict=True):
            target = Target(device=device, driver=sighting.driver, details=sighting.details)
            target.driver.label = self._label(library)
            found[device.name, driver_id(target.driver)] = Found(target, library, sighting)
        in_order = sorted(found.values(), key=lambda found: found.title)
        files = frozenset(Path(e.file) for events in heard for e in events if e.file)
        return Machine(in_order, problems, catalog, files)

    async def describe(self) -> tuple[Catalog, list[Problem]]:
        """The suite, and what is wrong with any package that adds to it."""
        first, *rest = await self._hear(WorkerRequest(describe=WorkerRequest.Describe()))
        if not first.HasField("catalog"):
            raise Failure(f"loading the suite: {first.problem.cause}; reinstall clfleet")
        return first.catalog, [event.problem for event in rest]

    def _label(self, library: str) -> str:
        if len(self.driver_labels) < 2:
            return "".join(self.driver_labels)
        libraries = [registry.registrations([icd], {})[0].library for icd in self.icds]
        return self.driver_labels[libraries.index(library)]

    async def _probe(self, entry: registry.Registration, exercise: bool) -> list[WorkerEvent]:
        if entry.fault:
            events = [WorkerEvent(problem=Problem(cause=entry.fault, cure="correct or remove it"))]
        else:
            request = WorkerRequest(probe=WorkerRequest.Probe(exercise=exercise))
            events = await self._hear(request, entry.library)
        for event in events:
            if event.HasField("problem"):
                event.problem.source = entry.source
        return events

    async def _hear(self, request: WorkerRequest, library: str = "") -> list[WorkerEvent]:
        events: list[WorkerEvent] = []
        try:
            await self.workers.ask(request, events.append, library)
        except WorkerDied as death:
            cure = "reinstall the driver, or remove its registration"
            events.append(WorkerEvent(problem=Problem(cause=str(death), cure=cure)))
        return events
