"""Each way to get the host's data to a kernel, timed together with a kernel that reads all of it.

Timing a map alone would give a zero-copy driver an infinite bandwidth, and a lazy one too.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clfleet_kernels.benchmark import US, About, probe
from clfleet_kernels.families.transfers import Words, fill, host_side_bytes, map_words
from clfleet_kernels.harness.arrays import Readback, partial_sums, random_words, word_sum
from clfleet_kernels.harness.outcomes import Unsupported
from clfleet_kernels.harness.pool import host_memory
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.traits import MIB
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
# Before each hand-over the host changes this many words, so that a stale copy shows.
STAMPS = 16

# Lets the host edit the words, and returns the kernel argument that then holds them.
type HandOver = Callable[[Callable[[Words], object]], object]
type Way = Callable[[Rig, int], HandOver]


def resident(rig: Rig, nbytes: int) -> HandOver:
    words = fill(host_memory(nbytes).view(np.uint32))
    buffer = cl.Buffer(rig.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=words)
    return lambda _: buffer


def copied(rig: Rig, nbytes: int) -> HandOver:
    words, buffer = (
        host_memory(nbytes).view(np.uint32),
        cl.Buffer(rig.context, cl.mem_flags.READ_ONLY, nbytes),
    )

    def hand_over(edit: Callable[[Words], object]) -> cl.Buffer:
        edit(words)
        cl.enqueue_copy(rig.queue, buffer, words)
        return buffer

    return hand_over


def host_pointer(rig: Rig, nbytes: int) -> HandOver:
    words, held = host_memory(nbytes).view(np.uint32), list[cl.Buffer]()

    def hand_over(edit: Callable[[Words], object]) -> cl.Buffer:
        held.clear()
        edit(words)
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR
        held.append(cl.Buffer(rig.context, flags, hostbuf=words))
        return held[0]

    return hand_over


def mapped(rig: Rig, nbytes: int) -> HandOver:
    buffer = cl.Buffer(rig.context, cl.mem_flags.READ_ONLY | cl.mem_flags.ALLOC_HOST_PTR, nbytes)

    def hand_over(edit: Callable[[Words], object]) -> cl.Buffer:
        words = map_words(rig, buffer)
        edit(words)
        cast(cl.MemoryMap, words.base).release(rig.queue)
        return buffer

    return hand_over


def svm(rig: Rig, nbytes: int) -> HandOver:
    try:
        capable = rig.device.svm_capabilities & cl.device_svm_capabilities.COARSE_GRAIN_BUFFER
    except cl.Error:
        capable = False
    if not capable:
        raise Unsupported("the driver has no shared virtual memory")
    shared = cl.SVM(cl.csvm_empty(rig.context, nbytes // 4, np.dtype("u4"), alignment=128))

    def hand_over(edit: Callable[[Words], object]) -> object:
        with shared.map_rw(rig.queue) as words:
            edit(words)
        return shared

    return hand_over


def handing_over(way: Way, rig: Rig) -> Trial:
    nbytes = host_side_bytes(rig, 16 * MIB)
    count, group = (4096, 1) if rig.traits.is_cpu else (16, rig.traits.group)
    items, total = nbytes // 16 // count, word_sum(random_words(), nbytes // 4)
    hand_over = way(rig, nbytes)
    hand_over(fill)

    def stamp(words: Words) -> None:
        nonlocal total
        words[:: words.size // STAMPS] += 1
        total += STAMPS

    def check(sums: NDArray[np.uint32]) -> None:
        partial_sums(items, total).check(sums)

    kernel = rig.kernel(SOURCE, "consume", COUNT=count)
    launch = Launch(kernel, items, group, lambda: hand_over(stamp), Readback(items, check))
    reading = rig.trial(launch, work=1)

    def run() -> tuple[()]:
        reading.run()
        rig.queue.finish()
        return ()

    return Trial(reading.prepare, run, reading.check, work=1, size_bytes=nbytes)


WAYS: dict[Way, str] = {
    resident: "that is on the device already",
    copied: "after copying it into a buffer",
    host_pointer: "after wrapping it with USE_HOST_PTR",
    mapped: "after mapping and unmapping an ALLOC_HOST_PTR buffer",
    svm: "after mapping and unmapping coarse-grained SVM",
}
BENCHMARKS = [
    probe(
        f"handover.{way.__name__}",
        US,
        About(
            f"A kernel that reads 16 MiB {how}",
            "per hand-over and kernel, by the host's clock",
            "the sum of all words, some of which the host has just changed",
        ),
        partial(handing_over, way),
    )
    for way, how in WAYS.items()
]
