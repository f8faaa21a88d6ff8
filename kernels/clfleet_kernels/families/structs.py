"""One copy of 256-byte structs: on the device, getting there and back, and on the host alone."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from clfleet_kernels.benchmark import US, About, probe
from clfleet_kernels.families.transfers import check_on_host, host_side_bytes, pageable, transfer
from clfleet_kernels.harness.arrays import POISON, Input, Output, random_words
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.traits import MIB, floor_power_of_two
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
RECORD_BYTES = 256


def _size_bytes(rig: Rig) -> int:
    return host_side_bytes(rig, 16 * MIB)


def on_device(rig: Rig) -> Trial:
    nbytes = _size_bytes(rig)
    records, group = nbytes // RECORD_BYTES, 1 if rig.traits.is_cpu else min(rig.traits.group, 64)
    items = min(records, floor_power_of_two(rig.traits.units) * 4 * group)
    arrays = Input(random_words(), nbytes // 4), Output(random_words(), nbytes // 4)
    launch = Launch(rig.kernel(SOURCE, "copy"), items, group, *arrays, records // items)
    return rig.trial(launch, work=1, size_bytes=nbytes)


def there_and_back(rig: Rig) -> Trial:
    return transfer(rig, pageable, up=True, down=True, nbytes=_size_bytes(rig))


def on_host(rig: Rig) -> Trial:
    source, target = (words[: _size_bytes(rig) // 4] for words in rig.once(pageable))
    threads = min(len(os.sched_getaffinity(0)), 16)
    chunks = np.array_split(target, threads), np.array_split(source, threads)
    pool = ThreadPoolExecutor(threads)

    def run() -> tuple[()]:
        # numpy releases the interpreter's lock while it copies.
        list(pool.map(np.copyto, *chunks))
        return ()

    poison, check = partial(target.fill, POISON), partial(check_on_host, target)
    return Trial(poison, run, check, work=1, size_bytes=source.nbytes, variant=f"{threads} threads")


def _about(measures: str) -> About:
    return About(measures, "per copy of 16 MiB", "every word")


BENCHMARKS = [
    probe(
        "structs.kernel",
        US,
        _about("Copying 256-byte structs, a contiguous chunk per work-item"),
        on_device,
    ),
    probe(
        "structs.transfer",
        US,
        _about("Moving those structs to the device and back"),
        there_and_back,
    ),
    probe("structs.host", US, _about("The same copy by the host's own threads"), on_host),
]
