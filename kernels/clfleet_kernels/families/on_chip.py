"""Local memory, the L1 cache and constant memory, all read by the same loop."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clfleet_kernels.benchmark import GB_S, About, Benchmark, Setup, peak, probe
from clfleet_kernels.harness.arrays import Input, Output, random_words
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.traits import MAX_LOOP_ROUNDS
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
READS = 16
# A GPU has 32 banks, and 32 work-items a stride of 32 apart need this many words.
SPAN_WORDS = 1024


class Layout(NamedTuple):
    width: int
    group: int
    # Elements between one work-item's reads.
    row: int = 32


def reading(kernel_name: str, stride: int, layout: Layout, rig: Rig) -> Trial:
    width, group, row = layout
    span = SPAN_WORDS // width
    kernel = rig.kernel(SOURCE, kernel_name, WIDTH=width, SPAN=span, ROW=row, READS=READS)
    table = random_words()[: (span + READS * row) * width]
    elements = table.reshape(-1, width).sum(axis=1, dtype=np.uint32)
    per_start = elements[np.arange(span)[:, None] + np.arange(READS) * row].sum(
        axis=1, dtype=np.uint32
    )
    # A work-item's sum in each round, until its starts come round again.
    cycle = per_start[(np.arange(span // row)[:, None] * row + np.arange(group) * stride) % span]
    groups = 2 if rig.traits.is_simulator else rig.traits.units * (4 if rig.traits.is_cpu else 16)
    source = Input(table, table.size)

    def at(rounds: int) -> Trial:
        laps, rest = divmod(rounds, len(cycle))
        lap, part = (rows.sum(axis=0, dtype=np.uint32) for rows in (cycle, cycle[:rest]))
        sums = Output(lap * np.uint32(laps) + part, groups * group)
        launch = Launch(kernel, groups * group, group, source, sums, stride, row, rounds)
        work = groups * group * rounds * READS * width * 4
        return rig.trial(launch, work=work, size_bytes=table.nbytes)

    return rig.calibrated(at, MAX_LOOP_ROUNDS)


def fastest(rig: Rig) -> dict[str, Setup]:
    layouts = [Layout(width, rig.traits.group) for width in (4, 2, 1)]
    if rig.traits.is_cpu:
        layouts = [Layout(16, 1, 1), Layout(8, 1, 1)]
    return {
        f"{layout.width * 4} B, group {layout.group}": partial(reading, "local_linear", 1, layout)
        for layout in layouts
    }


def _about(measures: str) -> About:
    return About(measures, "bytes delivered to work-items", "every work-item's sum, exactly")


def pattern(name: str, kernel_name: str, stride: int, width: int, measures: str) -> Benchmark:
    def setup(rig: Rig) -> Trial:
        return reading(kernel_name, stride, Layout(width, rig.traits.group), rig)

    return probe(name, GB_S, _about(measures), setup)


SPACES = {
    "local": "local memory",
    "l1": "global memory small enough for the L1 cache",
    "constant": "constant memory",
}
ORDERS = {"broadcast": (0, "All work-items read one element"), "linear": (1, "Linear reads")}

BENCHMARKS = [
    peak("local.read", GB_S, _about("Reading local memory"), fastest),
    *(
        pattern(
            f"{space}.{order}/{width}",
            f"{space}_{order}",
            stride,
            width,
            f"{how} of {where}, at this vector width",
        )
        for space, where in SPACES.items()
        for order, (stride, how) in ORDERS.items()
        for width in ((1,) if space == "constant" else (1, 2, 4))
    ),
    *(
        pattern(
            f"local.strided/{stride}",
            "local_strided",
            stride,
            1,
            "Bank conflicts: local reads this many words apart",
        )
        for stride in (2, 4, 8, 16, 32, 33)
    ),
]
