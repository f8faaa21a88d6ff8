"""Copies between the host and a buffer that lives on the device."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clfleet_kernels.benchmark import GB_S, US, About, Benchmark, probe
from clfleet_kernels.harness.arrays import PERIOD, POISON, Input, Output, compare, random_words
from clfleet_kernels.harness.pool import host_memory
from clfleet_kernels.harness.rig import Rig
from clfleet_kernels.harness.traits import KIB, MIB, floor_power_of_two
from clfleet_kernels.harness.trial import Trial

type Words = NDArray[np.uint32]
# Memory on the host to send from, which holds the random words, and to receive into.
type HostPair = Callable[[Rig], tuple[Words, Words]]


def host_side_bytes(rig: Rig, wanted: int) -> int:
    """Such memory lives outside the pool of buffers, so it takes a small part of the budget."""
    if rig.traits.is_simulator:
        return 64 * KIB
    return min(wanted, floor_power_of_two(rig.traits.budget_bytes / 16))


def fill(words: Words) -> Words:
    for start in range(0, words.size, PERIOD):
        words[start : start + PERIOD] = random_words()[: words.size - start]
    return words


def check_on_host(words: Words) -> None:
    for start in range(0, words.size, PERIOD):
        if not np.array_equal(part := words[start : start + PERIOD], random_words()[: part.size]):
            compare(part, Output(random_words(), words.size), start)


def map_words(rig: Rig, buffer: cl.Buffer) -> Words:
    """The buffer stays mapped until the array's `base` is released."""
    access: Any = cl.map_flags.READ | cl.map_flags.WRITE
    mapped: Any = cl.enqueue_map_buffer(
        rig.queue, buffer, access, 0, (buffer.size // 4,), np.dtype("u4")
    )
    return cast(Words, mapped[0])


def _size_bytes(rig: Rig) -> int:
    return host_side_bytes(rig, (32 if rig.traits.is_cpu else 64) * MIB)


def pageable(rig: Rig) -> tuple[Words, Words]:
    outgoing, incoming = (host_memory(_size_bytes(rig)).view(np.uint32) for _ in range(2))
    return fill(outgoing), incoming


def pinned(rig: Rig) -> tuple[Words, Words]:
    """Mapped ALLOC_HOST_PTR buffers, as the host's side only: they may never leave the host."""

    def mapping() -> Words:
        buffer = cl.Buffer(rig.context, cl.mem_flags.ALLOC_HOST_PTR, _size_bytes(rig))
        return map_words(rig, buffer)

    return fill(mapping()), mapping()


def transfer(
    rig: Rig, memory: HostPair, *, up: bool, down: bool, nbytes: int = 0, overlap: bool = False
) -> Trial:
    """By the host's clock, to the end of the copy. `overlap` runs the two ways on two queues."""
    outgoing, incoming = (words[: nbytes // 4 or None] for words in rig.once(memory))
    target, source = Output(random_words(), outgoing.size), Input(random_words(), incoming.size)
    back = cl.CommandQueue(rig.context) if overlap else rig.queue

    def prepare() -> None:
        rig.memory.stage([*[target] * up, *[source] * down])
        if down:
            incoming.fill(POISON)

    def run() -> tuple[()]:
        # The event must be kept: pyopencl waits for a copy when its event is dropped.
        sending = up and cl.enqueue_copy(
            rig.queue, rig.memory.buffer(target), outgoing, is_blocking=not overlap
        )
        if overlap:
            rig.queue.flush()
        if down:
            cl.enqueue_copy(back, incoming, rig.memory.buffer(source))
        if sending:
            # A blocking write may return as soon as the driver has staged the data.
            rig.queue.finish()
        return ()

    def check() -> None:
        if up:
            rig.memory.check(target)
        if down:
            check_on_host(incoming)

    work = 1 if nbytes else (up + down) * outgoing.nbytes
    return Trial(prepare, run, check, work, outgoing.nbytes)


def _about(measures: str, counted: str = "bytes moved") -> About:
    return About(measures, counted, "every word that arrives")


def one_way(name: str, way: str, *, up: bool) -> list[Benchmark]:
    copy = partial(transfer, up=up, down=not up)
    return [
        probe(
            f"transfer.{name}_pageable",
            GB_S,
            _about(f"{way}, ordinary host memory"),
            partial(copy, memory=pageable),
        ),
        probe(
            f"transfer.{name}_pinned",
            GB_S,
            _about(f"{way}, pinned host memory"),
            partial(copy, memory=pinned),
        ),
        probe(
            f"transfer.{name}_latency",
            US,
            _about(f"{way}, a blocking copy of 64 bytes", "per copy"),
            partial(copy, memory=pageable, nbytes=64),
        ),
    ]


BENCHMARKS = [
    *one_way("h2d", "Host to device", up=True),
    *one_way("d2h", "Device to host", up=False),
    probe(
        "transfer.both_pinned",
        GB_S,
        _about("Both ways at once, on two queues, pinned host memory", "bytes moved, both ways"),
        partial(transfer, memory=pinned, up=True, down=True, overlap=True),
    ),
]
