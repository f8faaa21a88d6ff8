"""Atomic additions, all on one counter or spread over many."""

from functools import partial
from pathlib import Path

import numpy as np

from clfleet_kernels.benchmark import GOP_S, About, Benchmark, probe
from clfleet_kernels.harness.arrays import Output
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
COUNT = 64
ITEM_TOTAL = COUNT * (COUNT + 1) // 2
SPREAD_COUNTERS = 2**16


def adding(space: str, spread: bool, rig: Rig) -> Trial:
    group = rig.traits.group
    kernel = rig.kernel(SOURCE, f"in_{space}", GROUP=group, COUNT=COUNT)

    def at(groups: int) -> Trial:
        items = groups * group
        # The work-items that share a set of counters spread evenly over it.
        sharing = items if space == "global" else group
        counters = min(sharing, SPREAD_COUNTERS) if spread else 1
        expected = np.zeros(counters if space == "global" else group, np.uint32)
        expected[:counters] = sharing // counters * ITEM_TOTAL % 2**32
        output = (
            Output(expected, counters, zeroed=True)
            if space == "global"
            else Output(expected, items)
        )
        return rig.trial(Launch(kernel, items, group, output, counters - 1), work=items * COUNT)

    return rig.calibrated(at, 2**16)


def atomic(space: str, spread: bool) -> Benchmark:
    where = "spread out" if spread else "on one counter"
    about = About(
        f"32-bit atomic additions in {space} memory, {where}",
        "additions",
        "every counter, exactly",
    )
    name = f"atomic.{space}_{'spread' if spread else 'contended'}"
    return probe(name, GOP_S, about, partial(adding, space, spread))


BENCHMARKS = [atomic(space, spread) for space in ("local", "global") for spread in (True, False)]
