"""Load latency against working-set size, by chasing pointers."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clfleet_kernels.benchmark import NS, About
from clfleet_kernels.families.sweeps import sweep
from clfleet_kernels.harness.arrays import Input, Readback, Scratch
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
    traits = rig.traits
    line_words, group = (16, 1) if traits.is_cpu else (32, traits.group)
    lines, chain = size_bytes // 4 // line_words, Scratch(size_bytes)
    linker, warmer, chaser = (rig.kernel(SOURCE, n, HOPS=HOPS) for n in ("link", "warm", "chase"))
    link = Launch(linker, lines, min(traits.group, 32), chain, lines, line_words, FACTOR, INCREMENT)

    # Each round's chase starts at line 0, so the warm-up ends just before it.
    warm_rounds = -(-min(lines, traits.cache_bound_bytes // 4 // line_words or lines) // group)
    before = [jump(0, (item - warm_rounds * group) % lines, lines) for item in range(group)]
    leap = (pow(FACTOR, group, lines), jump(0, group, lines))
    # A CPU's chase may land on any core, so all of them warm their caches.
    items = traits.units if traits.is_cpu else group
    arrays = chain, Input(np.array(before, np.uint32), group), Scratch(4 * items)
    warm = Launch(warmer, items, group, *arrays, lines, line_words, *leap, warm_rounds)

    rounds, line = 31, 0

    def start() -> int:
        """Each launch goes on from the last, or a short one would stay within a cache."""
        nonlocal line
        begin, line = line, jump(line, rounds * HOPS, lines)
        return begin * line_words

    def check(end: NDArray[np.uint32]) -> None:
        if end[0] != line * line_words:
            raise Wrong(f"the chase ended at word {end[0]:,}, not {line * line_words:,}")

    def prepare() -> None:
        nonlocal line
        line = 0
        trial.prepare()

    launch = Launch(chaser, 1, 1, chain, Readback(1, check), start, lambda: rounds)
    trial = rig.trial(launch, work=0, size_bytes=size_bytes, first=[link, warm])
    # Calibrated in place, since `rig.calibrated` would lay the chain out again at every step.
    prepare()
    while rounds < MAX_LOOP_ROUNDS // 2 and not traits.is_simulator:
        if min(rig.timer.time(trial.run).best_s for _ in range(2)) >= rig.timer.launch_s / 4:
            break
        rounds = 2 * rounds + 1
    return replace(trial, prepare=prepare, work=rounds * HOPS)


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
