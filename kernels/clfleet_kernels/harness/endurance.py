"""A long, unbroken load of short launches, and how much speed is left at its end."""

import statistics
import time
from dataclasses import dataclass

from clfleet_kernels.benchmark import Benchmark
from clfleet_kernels.harness.measurement import MIN_SAMPLES, blank_result, concluded
from clfleet_kernels.harness.rig import Rig
from clfleet_kernels.harness.trial import Trial
from clfleet_proto.v1.results_pb2 import Result

_SPELLS = 30
# Launches queued at a time, so that the device does not rest between them.
_BATCH = 8
_THROTTLED_BELOW_PCT = 97


@dataclass
class Endurance:
    benchmark: Benchmark
    rig: Rig
    spell_s: float = 1.0

    def take_round(self) -> Result:
        """Each of the last spells, against the first, is a sample."""
        (setup,) = self.benchmark.shapes(self.rig).values()
        trial = setup(self.rig)
        first_s, *later_s = (self._spell(trial) for _ in range(_SPELLS))
        result = blank_result(self.benchmark)
        result.samples.extend(
            self.benchmark.unit.convert(first_s, s) for s in later_s[-MIN_SAMPLES:]
        )
        if concluded(result).ci_high < _THROTTLED_BELOW_PCT:
            result.flags.append("throttled")
        return result

    def _spell(self, trial: Trial) -> float:
        trial.prepare()
        seconds, until = list[float](), time.monotonic() + self.spell_s
        while not seconds or time.monotonic() < until:
            seconds.append(self.rig.timer.time(trial.run, _BATCH).best_s)
        trial.check()
        return statistics.median(seconds)
