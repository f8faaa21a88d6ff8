"""Load latency against working-set size, by chasing pointers."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clfleet_kernels.benchmark import NS, About
from clfleet_kernels.families.working_set import sweep
from clfleet_kernels.harness.arrays import Readback, Scratch
from clfleet_kernels.harness.outcomes import Wrong
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.traits import MAX_LOOP_ROUNDS
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
# Odd, as the number of rounds is, so that a chase never ends where a shorter one would.
HOPS = 31
# By Hull and Dobell's rule these visit every line, if the count has no factors but 2 and 3.
FACTOR, INCREMENT = 12 * 138_710 + 1, 1_013_904_223


def jump(line: int, hops: int, lines: int) -> int:
    power = pow(FACTOR, hops, lines * (FACTOR - 1))
    return (power * line + (power - 1) // (FACTOR - 1) * INCREMENT) % lines


def chase(rig: Rig, size_bytes: int) -> Trial:
    line_words = 16 if rig.traits.is_cpu else 32
    lines = size_bytes // 4 // line_words
    chain, group = Scratch(size_bytes), min(rig.traits.group, 16)
    linker, chaser = (rig.kernel(SOURCE, name, HOPS=HOPS) for name in ("link", "chase"))
    link = Launch(linker, lines, group, chain, lines, line_words, FACTOR, INCREMENT)

    def at(effort: int) -> Trial:
        rounds, line = effort | 1, 0

        def start() -> int:
            """Each launch goes on from the last, or a short one would stay within a cache."""
            nonlocal line
            begin, line = line, jump(line, rounds * HOPS, lines)
            return begin * line_words

        def check(end: NDArray[np.uint32]) -> None:
            if end[0] != line * line_words:
                raise Wrong(f"the chase ended at word {end[0]:,}, not {line * line_words:,}")

        launch = Launch(chaser, 1, 1, chain, Readback(1, check), start, rounds)
        return rig.trial(launch, work=rounds * HOPS, size_bytes=size_bytes, first=[link])

    return rig.calibrated(at, MAX_LOOP_ROUNDS)


BENCHMARKS = sweep(
    "memory.latency",
    NS,
    About(
        "One work-item's dependent loads at this working-set size, in random order",
        "per load",
        "where the chase ends",
    ),
    chase,
    [size for power in range(13, 31) for size in (2**power, 3 * 2**power // 2)][:-1],
)
