"""Arithmetic rate against arithmetic intensity."""

from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clfleet_kernels.benchmark import GFLOP_S, About, probe
from clfleet_kernels.families.main_memory import main_memory_bytes, windows
from clfleet_kernels.harness.arrays import PERIOD, Input, generator, partial_sums, word_sum
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")


@cache
def whole_numbers() -> NDArray[np.float32]:
    return generator().integers(-(2**23), 2**23, PERIOD).astype(np.float32)


def roofline(intensity: int, rig: Rig) -> Trial:
    """A pair of multiply-adds on a word is four operations on four bytes."""
    traits = rig.traits
    width, group, chains, loads = (16, 1, 8, 128) if traits.is_cpu else (4, traits.group, 4, 8)
    if traits.is_simulator:
        group, loads = 4, 2
    pairs = 1 if traits.is_cpu else min(intensity, 8)
    defines = {"WIDTH": width, "GROUP": group, "CHAINS": chains, "LOADS": loads, "PAIRS": pairs}
    kernel = rig.kernel(SOURCE, "roofline", **defines)
    size_bytes, group_words = main_memory_bytes(rig), width * group * chains * loads
    data = Input(whole_numbers(), size_bytes // 4)

    def at(groups: int) -> Trial:
        words = groups * group_words
        sums = partial_sums(groups * group, word_sum(data.table + np.float32(intensity), words))
        arguments = (data, sums, windows(rig, words), -1.0, 5.0, 6.0, intensity // pairs)
        launch = Launch(kernel, groups * group, group, *arguments)
        return rig.trial(launch, work=words * 4 * intensity, size_bytes=size_bytes)

    return rig.calibrated(at, data.count // group_words)


ABOUT = About(
    "Single-precision rate at this many operations per byte read from main memory",
    "2 operations per multiply-add",
    "the sum of all results' bits",
)
BENCHMARKS = [
    probe(f"compute.roofline/{2**power}", GFLOP_S, ABOUT, partial(roofline, 2**power))
    for power in range(9)
]
