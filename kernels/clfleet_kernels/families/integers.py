"""Probes of ordinary integer code."""

from functools import partial
from pathlib import Path

import numpy as np
import pyopencl as cl

from clfleet_kernels.benchmark import GB_S, GOP_S, About, probe
from clfleet_kernels.harness.arrays import Input, Output, generator, random_words
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
PERIOD = 4093
COUNT = 64
ROUNDS = 128
FACTOR = 0x9E3779B1


def _kernel(rig: Rig, name: str) -> cl.Kernel:
    return rig.kernel(SOURCE, name, COUNT=COUNT, ROUNDS=ROUNDS)


def histogram(rig: Rig) -> Trial:
    items = rig.size(gpu=2**20, cpu=2048, least=256)
    table = generator().integers(0, 256, 4 * PERIOD, np.uint8)
    pixels = Input(table, items * COUNT * 4)
    periods, rest = divmod(pixels.count, table.size)
    whole, part = (np.bincount(values, minlength=256) for values in (table, table[:rest]))
    bins = Output((periods * whole + part).astype(np.uint32), 256, zeroed=True)
    launch = Launch(_kernel(rig, "histogram"), items, rig.traits.group, pixels, bins)
    return rig.trial(launch, work=pixels.nbytes, size_bytes=pixels.nbytes)


def hashing(rig: Rig) -> Trial:
    items, keys = rig.size(gpu=2**24, cpu=2**14, least=256), random_words()[:PERIOD]
    hashes = keys
    for number in range(ROUNDS):
        product = hashes.astype(np.uint64) * np.uint64(FACTOR)
        hashes = (product >> 32 ^ product).astype(np.uint32) + np.uint32(number)
    arguments = Input(keys, items), Output(hashes, items), FACTOR
    launch = Launch(_kernel(rig, "hash"), items, rig.traits.group, *arguments)
    return rig.trial(launch, work=4 * items * ROUNDS)


def copy(index_type: str, rig: Rig) -> Trial:
    words = rig.size(gpu=2**27, cpu=2**21, least=1024)
    arrays = Input(random_words(), words), Output(random_words(), words)
    launch = Launch(_kernel(rig, f"copy_{index_type}"), words, rig.traits.group, *arrays)
    return rig.trial(launch, work=8 * words, size_bytes=8 * words)


BENCHMARKS = [
    probe(
        "code.histogram",
        GB_S,
        About("A 256-bin histogram, gathered in local memory", "bytes read", "every bin, exactly"),
        histogram,
    ),
    probe(
        "code.hash",
        GOP_S,
        About("An integer hash built on `mul_hi`", "4 operations per round", "every hash, exactly"),
        hashing,
    ),
    *(
        probe(
            f"code.copy_{index_type}",
            GB_S,
            About(
                f"A copy of one word per work-item, indexed by `{index_type}`",
                "bytes read and written",
                "every word",
            ),
            partial(copy, index_type),
            "quick" if index_type == "int" else "standard",
        )
        for index_type in ("int", "size_t")
    ),
]
