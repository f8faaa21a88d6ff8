"""One metric on its way to a result: choose a shape, then sample and verify it in rounds."""

import math
import time
from dataclasses import dataclass

from clfleet_kernels.benchmark import Benchmark
from clfleet_kernels.harness.outcomes import BuildFailed, Unsupported
from clfleet_kernels.harness.rig import Rig
from clfleet_kernels.harness.summary import summarise
from clfleet_kernels.harness.timing import Timing
from clfleet_kernels.harness.trial import Trial
from clfleet_proto.v1.results_pb2 import STATUS_OK, Result


@dataclass(frozen=True)
class Effort:
    """When a metric has been sampled enough."""

    # The half-width of an interval that is tight, relative to the value.
    tight: float
    # Seconds of rounds, past which a looser interval will do.
    peak_budget_s: float
    probe_budget_s: float


EFFORTS = {
    "quick": Effort(tight=0.005, peak_budget_s=0.15, probe_budget_s=0.05),
    "standard": Effort(tight=0.002, peak_budget_s=0.1, probe_budget_s=0.015),
    "full": Effort(tight=0.001, peak_budget_s=1.5, probe_budget_s=0.4),
}
MIN_SAMPLES = 10
MAX_SAMPLES = 200
_SAMPLES_PER_ROUND = 4
# Shorter runs are batched into one sample of about this length.
_SAMPLE_S = 0.0005
_MAX_BATCH = 128
# A run this long takes the device out of its idle state by itself, and needs no warm-up.
_SELF_WARMING_S = 0.005
_NOISY_HALF_WIDTH = 0.05
_TUNING_RUNS = 2
# Shapes this close to the leader are timed again before one is chosen.
_CONTENDER_SHARE = 0.85
_SIGNIFICANT_DIGITS = 6


def blank_result(benchmark: Benchmark) -> Result:
    unit = benchmark.unit
    return Result(
        metric=benchmark.name, version=benchmark.version, unit=unit.symbol, better=unit.better
    )


def concluded(result: Result) -> Result:
    """Give a result that has verified samples its value."""
    summary = summarise(result.samples)
    result.status = STATUS_OK
    result.value, result.ci_low, result.ci_high = (
        float(f"{value:.{_SIGNIFICANT_DIGITS}g}") for value in summary
    )
    if summary.relative_half_width > _NOISY_HALF_WIDTH:
        result.flags.append("noisy")
    return result


class Measurement:
    def __init__(self, benchmark: Benchmark, rig: Rig, effort: Effort, earlier: Result) -> None:
        """`earlier` holds what a worker that died had verified, if anything."""
        self.benchmark = benchmark
        self._rig = rig
        self._effort = effort
        self._earlier = earlier
        self._shape = ""
        self._trial: Trial | None = None
        self._run_s = 0.0
        self._timings: list[Timing] = []
        self._spent_s = 0.0

    def take_round(self) -> Result:
        """Return the result so far, all of it verified; or raise why there is none."""
        trial = self._trial = self._trial or self._choose()
        began = time.perf_counter()
        timer = self._rig.timer
        trial.prepare()
        if self._run_s < _SELF_WARMING_S:
            warm_up_s = timer.time(trial.run).host_s
            self._run_s = self._run_s or warm_up_s
        for _ in range(self._round_size()):
            batch = max(1, min(round(_SAMPLE_S / self._run_s), _MAX_BATCH))
            self._timings.append(timer.time(trial.run, batch))
            self._run_s = min(self._run_s, self._timings[-1].host_s)
        trial.check()
        self._spent_s += time.perf_counter() - began
        return self._result(trial)

    def is_enough(self, result: Result) -> bool:
        effort, count = self._effort, len(result.samples)
        budget_s = effort.peak_budget_s if self.benchmark.kind == "peak" else effort.probe_budget_s
        return count >= MIN_SAMPLES and (
            summarise(result.samples).relative_half_width <= effort.tight
            or self._spent_s >= budget_s
            or count >= MAX_SAMPLES
        )

    def _round_size(self) -> int:
        missing = MIN_SAMPLES - len(self._timings) - len(self._earlier.samples)
        return missing if 0 < missing < _SAMPLES_PER_ROUND else _SAMPLES_PER_ROUND

    def _choose(self) -> Trial:
        shapes = self.benchmark.shapes(self._rig)
        if self._earlier.variant in shapes:
            shapes = {self._earlier.variant: shapes[self._earlier.variant]}
        trials: dict[str, Trial] = {}
        speeds: dict[str, float] = {}
        refusals: list[Exception] = []
        for shape, setup in shapes.items():
            try:
                trials[shape] = setup(self._rig)
                speeds[shape] = self._speed(trials[shape]) if len(shapes) > 1 else math.inf
            except (Unsupported, BuildFailed) as refusal:
                refusals.append(refusal)
        if not speeds:
            raise max(refusals, key=lambda refusal: isinstance(refusal, BuildFailed))
        lead = max(speeds.values())
        contenders = [shape for shape, speed in speeds.items() if speed >= _CONTENDER_SHARE * lead]
        if len(contenders) > 1:
            for shape in contenders:
                speeds[shape] = max(speeds[shape], self._speed(trials[shape]))
        self._shape = max(contenders, key=speeds.__getitem__)
        return trials[self._shape]

    def _speed(self, trial: Trial) -> float:
        trial.prepare()
        timer = self._rig.timer
        return trial.work / min(timer.time(trial.run).best_s for _ in range(_TUNING_RUNS))

    def _result(self, trial: Trial) -> Result:
        result = blank_result(self.benchmark)
        result.variant = trial.variant or self._shape
        result.size_bytes = trial.size_bytes
        # One clock times all samples of a metric.
        by_host = any(timing.device_s is None for timing in self._timings)
        if by_host and self._timings[0].has_events:
            result.flags.append("host_timer")
        earlier = self._earlier
        if (earlier.variant, earlier.size_bytes, "host_timer" in earlier.flags) == (
            result.variant,
            result.size_bytes,
            "host_timer" in result.flags,
        ):
            result.samples.extend(earlier.samples)
        result.samples.extend(
            self.benchmark.unit.convert(trial.work, timing.host_s if by_host else timing.best_s)
            for timing in self._timings
        )
        return concluded(result)
