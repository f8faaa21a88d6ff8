"""Carrying out a plan on this machine: the same for a collector's job and for `agent bench`."""

import random
import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from clfleet_agent.discovery import Found, Machine
from clfleet_agent.linux import load, processes
from clfleet_agent.supervisor import OnProgress, Supervisor, TargetChanged
from clfleet_agent.workers import Workers
from clfleet_proto.errors import Failure
from clfleet_proto.identity import driver_id
from clfleet_proto.plans import planned_metrics
from clfleet_proto.v1.results_pb2 import STATUS_OK, STATUS_UNSUPPORTED, Plan, Run, Target
from clfleet_proto.vocabulary import CUSTOM_PROFILE, STATUS_WORDS

WAITING = "waiting for another measurement on this machine"


class Deferred(Exception):
    """Not now. The message says why."""


def _slot(repeat: int, target: Target) -> tuple[int, str, str]:
    return repeat, target.device.locator, driver_id(target.driver)


def _total_failure(run: Run) -> str:
    """Why nothing worked, if nothing did."""
    faults = [r for r in run.results if r.status not in (STATUS_OK, STATUS_UNSUPPORTED)]
    if not faults or any(result.status == STATUS_OK for result in run.results):
        return ""
    first, target = faults[0], run.target
    return (
        f"nothing worked on {target.device.name} under {target.driver.platform}: "
        f"{first.metric} is {STATUS_WORDS[first.status]}: {first.reason}"
    )


@dataclass(frozen=True)
class Runner:
    workers: Workers
    machine: Machine
    plan: Plan
    on_progress: OnProgress
    on_run: Callable[[Run], Awaitable[None]]
    # Asked before each run, and raises Deferred to put it off.
    admit: Callable[[Found], Awaitable[None]] | None = None

    async def carry_out(self, chosen: Sequence[Found], earlier: Sequence[Run] = ()) -> None:
        """Make each run that is not among `earlier`. Raises Deferred if some are left for later,
        or else Failure if the plan was not met.
        """
        self._require_ability(chosen)
        # Drivers take turns in a random order, so that no drift of the machine favours one.
        order = [
            (repeat, found)
            for repeat in range(self.plan.repeat)
            for found in random.sample(chosen, len(chosen))
        ]
        faults = {_slot(run.repeat, run.target): _total_failure(run) for run in earlier}
        deferred: dict[str, Deferred] = {}
        for index, (repeat, found) in enumerate(order):
            slot = _slot(repeat, found.target)
            if slot in faults or slot[1] in deferred:
                continue
            try:
                run = await self._run(found, repeat, index, len(order))
            except Deferred as why:
                deferred[slot[1]] = why
            except TargetChanged as change:
                faults[slot] = f"{found.title}: {change}; run it again"
            else:
                await self.on_run(run)
                faults[slot] = _total_failure(run)
        if deferred:
            raise next(iter(deferred.values()))
        self.workers.prune_caches()
        if any(faults.values()):
            raise Failure("; ".join(dict.fromkeys(filter(None, faults.values()))))

    def _require_ability(self, chosen: Sequence[Found]) -> None:
        machine, suite = self.machine, self.machine.catalog.suite
        if not machine.found:
            raise Failure(f"no OpenCL device: {machine.trouble()}")
        if not chosen:
            raise Failure("the selected devices and drivers are gone")
        if self.plan.suite not in ("", suite):
            raise Failure(f"it has suite {suite}, not {self.plan.suite}; install that version")
        if not planned_metrics(self.plan, machine.catalog):
            raise Failure(f"its suite, version {suite}, has none of these metrics; upgrade it")

    async def _run(self, found: Found, repeat: int, index: int, total: int) -> Run:
        def report(fraction: float, activity: str) -> None:
            self.on_progress((index + fraction) / total, f"{found.target.device.name} {activity}")

        plan, machine = self.plan, self.machine
        supervisor = Supervisor(found, planned_metrics(plan, machine.catalog), report)
        async with processes.machine_lock(lambda: report(0, WAITING)):
            # With the lock, so that another agent's measurement does not count as use.
            if self.admit:
                await self.admit(found)
            started, meter = processes.clock(), load.Meter()
            results = await supervisor.measure(self.workers, plan.profile)
            others = meter.others_cores()
        if load.is_in_the_way(others, found.target.device.type):
            for result in (result for result in results if "busy" not in result.flags):
                result.flags.append("busy")
        return Run(
            id=uuid.uuid4().hex,
            repeat=repeat,
            started=started,
            duration_ms=processes.clock().uptime_ms - started.uptime_ms,
            target=found.target,
            sibling_driver_ids=machine.sibling_driver_ids(found.target),
            suite=machine.catalog.suite,
            profile=CUSTOM_PROFILE if plan.metrics else plan.profile,
            tags=plan.tags,
            context=supervisor.context | {"others_cores": f"{others:.2f}"},
            results=results,
        )
