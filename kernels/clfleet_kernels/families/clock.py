"""The clock that a GPU really runs at, which can be above the one that it reports."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clfleet_kernels.benchmark import MHZ, About, probe
from clfleet_kernels.harness.arrays import Readback
from clfleet_kernels.harness.outcomes import Unsupported, Wrong
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
CYCLES = 2**24


def wait(rig: Rig) -> Trial:
    if not rig.traits.takes_ptx:
        raise Unsupported("the driver has no cycle counter")

    def check(waited: NDArray[np.uint32]) -> None:
        # Another program's time slice may make it wait longer, which then shows as a low sample.
        if not CYCLES <= waited[0] < 8 * CYCLES:
            raise Wrong(f"the kernel waited for {waited[0]:,} cycles, not {CYCLES:,}")

    kernel = rig.optional_kernel(SOURCE, "wait_cycles", "cycle counter")
    return rig.trial(Launch(kernel, 1, 1, Readback(1, check), CYCLES), work=CYCLES)


BENCHMARKS = [
    probe(
        "compute.clock",
        MHZ,
        About("NVIDIA's core clock, from its cycle counter", "cycles", "the cycles that passed"),
        wait,
    )
]
