"""Getting a result for every metric, whatever the driver does to the workers."""

from collections.abc import Callable, Sequence

from clfleet_agent.discovery import Found
from clfleet_agent.workers import WorkerDied, WorkerHung, Workers
from clfleet_proto.identity import driver_id
from clfleet_proto.v1 import results_pb2
from clfleet_proto.v1.results_pb2 import MetricInfo, Result, Status
from clfleet_proto.v1.worker_pb2 import WorkerEvent, WorkerRequest

# Told the fraction done, and what is going on.
type OnProgress = Callable[[float, str], None]

# A device that hangs this often with nothing verified in between is not worth hours of time-outs.
_MAX_HANGS_IN_A_ROW = 3


class TargetChanged(Exception):
    """The device or the driver is no longer the one that was discovered."""


class Supervisor:
    """One run. A worker's death becomes the status of the metric that it was on."""

    def __init__(
        self, found: Found, metrics: Sequence[MetricInfo], on_progress: OnProgress
    ) -> None:
        self.context: dict[str, str] = {}
        self._found = found
        self._metrics = {metric.name: metric for metric in metrics}
        self._on_progress = on_progress
        self._final: dict[str, Result] = {}
        self._partial: dict[str, Result] = {}
        self._current = ""
        self._hangs = 0
        self._done_at_start = 0.0

    async def measure(self, workers: Workers, profile: str) -> list[Result]:
        pending = list(self._metrics)
        while pending:
            await self._send_worker(workers, profile, pending)
            left = [name for name in pending if name not in self._final]
            # The other points of a sweep that killed a worker are likely to as well: they go last.
            sweep = self._current.partition("/")[0]
            pending = sorted(left, key=lambda name: name.partition("/")[0] == sweep)
        return [self._final[name] for name in self._metrics]

    async def _send_worker(self, workers: Workers, profile: str, pending: list[str]) -> None:
        """Settles at least one metric."""
        found = self._found
        resume = [self._partial[name] for name in pending if name in self._partial]
        request = WorkerRequest.Measure(
            sighting=found.sighting, profile=profile, metrics=pending, resume=resume
        )
        self._current, self._done_at_start = "", len(self._final) / len(self._metrics)
        try:
            cache_name = driver_id(found.target.driver)
            await workers.ask(WorkerRequest(measure=request), self._note, found.library, cache_name)
            if not any(name in self._final for name in pending):
                raise WorkerDied("the worker exited without a word")
        except WorkerDied as death:
            hung = isinstance(death, WorkerHung)
            status = results_pb2.STATUS_TIMEOUT if hung else results_pb2.STATUS_CRASHED
            if self._current:
                self._settle([self._current], status, str(death))
            else:
                self._settle(pending, status, f"while opening the device: {death}")
            self._hangs += hung
            if self._hangs >= _MAX_HANGS_IN_A_ROW:
                reason = f"not tried, after {self._hangs} hangs in a row"
                self._settle(pending, results_pb2.STATUS_FAILED, reason)

    def _note(self, event: WorkerEvent) -> None:
        kind = event.WhichOneof("body")
        if kind == "step":
            self._current = event.step.metric
            done = self._done_at_start
            self._on_progress(done + (1 - done) * event.step.fraction, self._current)
        elif kind == "partial":
            self._partial[event.partial.metric] = event.partial
            self._hangs = 0
        elif kind == "final":
            self._final[event.final.metric] = event.final
        elif kind == "context":
            self.context = {**event.context.values, **self.context}
        elif kind == "problem":
            raise TargetChanged(event.problem.cause)

    def _settle(self, names: Sequence[str], status: Status.ValueType, reason: str) -> None:
        for info in (self._metrics[name] for name in names if name not in self._final):
            self._final[info.name] = Result(
                metric=info.name,
                version=info.version,
                unit=info.unit,
                better=info.better,
                status=status,
                reason=reason,
            )
