"""Reading a 2-D matrix, from sizes that a launch dominates to sizes that main memory does."""

from functools import partial
from pathlib import Path

import numpy as np

from clfleet_kernels.benchmark import GB_S, About, Benchmark, probe
from clfleet_kernels.harness.arrays import POISON, Output, Scratch
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
MARK = 4093
SIDES = (512, 1024, 2048, 4096, 8192)
SIMULATED_SIDE = 128


def read(kernel_name: str, elements: int, side: int, rig: Rig) -> Trial:
    side = SIMULATED_SIDE if rig.traits.is_simulator else side
    matrix, group = Scratch(side * side * 4), rig.traits.group
    marks = np.append(POISON, np.arange(0, side * side, MARK)).astype(np.uint32)
    planter, reader = (rig.kernel(SOURCE, name, MARK=MARK) for name in ("plant", kernel_name))
    across = min(group, 128, side // elements)
    items, shape = (side // elements, side), (across, group // across)
    launch = Launch(reader, items, shape, matrix, Output(marks, marks.size), side)
    plant = Launch(planter, side * side, group, matrix)
    return rig.trial(launch, work=matrix.nbytes, size_bytes=matrix.nbytes, first=[plant])


def readers(elements: int, restrict: bool) -> list[Benchmark]:
    name = f"x{elements}" + "_restrict" * restrict
    about = About(
        f"Reading a square matrix of this side, {elements} per work-item, "
        f"{'with' if restrict else 'without'} `restrict`",
        "bytes read",
        "the kernel compares every element, and must report exactly the planted ones",
    )
    return [
        probe(f"memory.matrix_{name}/{side}", GB_S, about, partial(read, name, elements, side))
        for side in SIDES
    ]


BENCHMARKS = [
    b for elements in (1, 4) for restrict in (False, True) for b in readers(elements, restrict)
]
