"""Main memory under ordinary access patterns: linear, strided, misaligned and random."""

from functools import partial
from pathlib import Path

import numpy as np
import pyopencl as cl

from clfleet_kernels.benchmark import GB_S, About, probe
from clfleet_kernels.families.main_memory import main_memory_bytes, windows
from clfleet_kernels.harness.arrays import (
    PERIOD,
    Input,
    Values,
    generator,
    partial_sums,
    random_words,
    word_sum,
)
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
COUNT = 16
LEAP = 7919


def _kernel(rig: Rig, name: str, width: int = 1) -> cl.Kernel:
    return rig.kernel(SOURCE, name, WIDTH=width, COUNT=COUNT, PERIOD=PERIOD, LEAP=LEAP)


def _window_words(rig: Rig) -> int:
    return min(rig.size(gpu=2**28, cpu=2**22, least=2**14), main_memory_bytes(rig) // 8)


def _trial(
    rig: Rig, kernel: cl.Kernel, items: int, seen: Values, words: int, *rest: object
) -> Trial:
    """`seen` is one period of the `words` that the kernel reads, in the order of its elements."""
    data = Input(random_words(), main_memory_bytes(rig) // 4)
    sums = partial_sums(items, word_sum(seen, words))
    launch = Launch(kernel, items, min(rig.traits.group, items), data, sums, *rest)
    return rig.trial(launch, work=words * 4, size_bytes=data.nbytes)


def _every(stride: int, skew: int = 0) -> Values:
    return random_words()[(np.arange(PERIOD) * stride + skew) % PERIOD]


def linear(width: int, rig: Rig) -> Trial:
    words, kernel = _window_words(rig), _kernel(rig, "linear", width)
    return _trial(rig, kernel, words // width // COUNT, random_words(), words, windows(rig, words))


def strided(stride: int, skew: int, rig: Rig) -> Trial:
    span = _window_words(rig)
    words, arguments = span // stride, (windows(rig, span + skew), skew, stride)
    return _trial(
        rig, _kernel(rig, "strided"), words // COUNT, _every(stride, skew), words, *arguments
    )


def scattered(rig: Rig) -> Trial:
    words, salts = rig.size(gpu=2**25, cpu=2**18, least=1024), generator()
    # A simulator's array is shorter than a period.
    periods = max(main_memory_bytes(rig) // 4 // PERIOD, 1)
    data, items = Input(random_words(), periods * PERIOD), words // COUNT
    sums = partial_sums(items, word_sum(_every(LEAP), words))
    arguments = (data, sums, lambda: int(salts.integers(2**32)), periods)
    launch = Launch(_kernel(rig, "scattered"), items, min(rig.traits.group, items), *arguments)
    return rig.trial(launch, work=words * 4, size_bytes=main_memory_bytes(rig))


def _about(measures: str) -> About:
    return About(measures, "bytes that the kernel uses", "the sum of all words read")


LINEAR = _about("Uncached linear reads of global memory, at this vector width")
STRIDED = _about("Reading every so many words of main memory")
MISALIGNED = _about("Linear reads of main memory, one word off alignment")
RANDOM = _about("Independent reads of single words, all over main memory")

BENCHMARKS = [
    probe("memory.misaligned", GB_S, MISALIGNED, partial(strided, 1, 1)),
    probe("memory.random", GB_S, RANDOM, scattered),
    *(probe(f"memory.linear/{w}", GB_S, LINEAR, partial(linear, w)) for w in (1, 2, 4)),
    *(
        probe(f"memory.strided/{s}", GB_S, STRIDED, partial(strided, s, 0))
        for s in (2, 4, 8, 16, 32)
    ),
]
