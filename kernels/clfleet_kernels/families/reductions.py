"""Reductions and scan. They share one shape, so that their ratios can be read off."""

from functools import partial
from pathlib import Path

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clfleet_kernels.benchmark import GB_S, About, Benchmark, Profile, probe
from clfleet_kernels.harness.arrays import Input, Output, random_words
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
DISTINCT_GROUPS = 251


def _rows(rig: Rig) -> NDArray[np.uint32]:
    return random_words()[: DISTINCT_GROUPS * rig.traits.group].reshape(DISTINCT_GROUPS, -1)


def _trial(rig: Rig, kernel: cl.Kernel, expected: NDArray[np.uint32]) -> Trial:
    words, rows = rig.size(gpu=2**26, cpu=2**20, least=1024), _rows(rig)
    output = Output(expected, words * expected.size // rows.size)
    launch = Launch(kernel, words, rig.traits.group, Input(rows, words), output)
    return rig.trial(launch, work=words * 4, size_bytes=words * 4)


def reduce(name: str, built_in: str, rig: Rig) -> Trial:
    group = rig.traits.group
    if built_in:
        kernel = rig.optional_kernel(SOURCE, name, built_in, GROUP=group, **{name.upper(): 1})
    else:
        kernel = rig.kernel(SOURCE, name, GROUP=group)
    return _trial(rig, kernel, _rows(rig).sum(axis=1, dtype=np.uint32))


def scan(rig: Rig) -> Trial:
    kernel = rig.kernel(SOURCE, "scan", GROUP=rig.traits.group)
    return _trial(rig, kernel, _rows(rig).cumsum(axis=1, dtype=np.uint32))


def reduction(name: str, way: str, profile: Profile, *, built_in: bool = False) -> Benchmark:
    about = About(
        f"Sums of 256 words, one per work-item, by {way}",
        "bytes read",
        "every group's sum, exactly",
    )
    setup = partial(reduce, name, way if built_in else "")
    return probe(f"reduce.{name}", GB_S, about, setup, profile)


BENCHMARKS = [
    reduction("local_tree", "a tree in local memory", "quick"),
    reduction("work_group", "work_group_reduce_add", "quick", built_in=True),
    reduction("sub_group", "sub_group_reduce_add", "quick", built_in=True),
    reduction("local_atomic", "atomic additions in local memory", "standard"),
    probe(
        "scan.local",
        GB_S,
        About(
            "Running sums of 256 words, one per work-item, in local memory",
            "bytes read",
            "every running sum, exactly",
        ),
        scan,
    ),
]
