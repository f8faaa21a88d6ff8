"""Read bandwidth against working-set size, and the size that leaves only main memory."""

import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path

from clfleet_kernels.benchmark import GB_S, About, Benchmark, Unit, probe
from clfleet_kernels.harness.arrays import PERIOD, Input, partial_sums, random_words, word_sum
from clfleet_kernels.harness.outcomes import Unsupported
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.traits import (
    GIB,
    KIB,
    MAX_LOOP_ROUNDS,
    MIB,
    ceil_power_of_two,
    floor_power_of_two,
)
from clfleet_kernels.harness.trial import Trial
from clfleet_proto.sizes import size_name

SOURCE = Path(__file__).with_suffix(".cl")
SizedSetup = Callable[[Rig, int], Trial]
# Multiples of the largest cache: what an array should be, and the least that will do.
WANTED_CACHES, NEEDED_CACHES = 8, 3
# If half of the size reads this much faster, the curve has not flattened yet.
STILL_FALLING = 1.3
SIMULATED_BYTES = 64 * KIB
# Rusticl counts the rounds of the inner loop towards its limit too.
MAX_SHARE_BLOCKS = MAX_LOOP_ROUNDS // 16
LARGEST_GPU_L1_BYTES = 256 * KIB
# An offset that is a multiple of this finds the same data, aligned to the same 128 bytes.
WINDOW_STEP_WORDS = 32 * PERIOD


def cycling(rig: Rig, size_bytes: int, effort: int = 1) -> Trial:
    """Read the working set once, or as often as it takes for `effort` blocks per compute unit."""
    traits = rig.traits
    width, group, run = (16, 1, 64) if traits.is_cpu else (4, min(traits.group, 128), 4)
    block_words = width * group * run
    blocks = size_bytes // 4 // block_words
    if traits.is_cpu:
        # Each thread goes round a contiguous share of its own.
        groups = max(min(traits.units, blocks), -(-blocks // MAX_SHARE_BLOCKS))
        share = blocks // groups
        # With more groups than threads, a second lap would find a share in the cache.
        laps = max(1, effort // share) if groups <= traits.units else 1
        steps, blocks = laps * share, groups * share
        walk = (share, share, 0)
    else:
        # Groups that live long drift apart, and then read what others have just fetched. Past
        # the size of an L1 cache they are brief, so that the device sweeps the set in order.
        steps = 64 if size_bytes <= LARGEST_GPU_L1_BYTES else 2
        groups = -(-max(blocks, effort * traits.units) // steps)
        walk = (0, blocks, steps)
    passes, rest = divmod(groups * steps, blocks)
    data = Input(random_words(), size_bytes // 4)
    whole, part = (word_sum(data.table, n * block_words) for n in (blocks, rest))
    sums = partial_sums(group * 256, passes * whole + part, zeroed=True)
    kernel = rig.kernel(SOURCE, "cycle", WIDTH=width, GROUP=group, RUN=run, SUMS=sums.count)
    launch = Launch(kernel, groups * group, group, data, sums, *walk, steps)
    return rig.trial(launch, work=groups * steps * block_words * 4, size_bytes=size_bytes)


def _is_flat(rig: Rig, size_bytes: int) -> bool:
    def speed(nbytes: int) -> float:
        trial = cycling(rig, nbytes)
        trial.prepare()
        return trial.work / min(rig.timer.time(trial.run).best_s for _ in range(3))

    return any(STILL_FALLING * speed(size_bytes) >= speed(size_bytes // 2) for _ in range(3))


def _find_main_memory(rig: Rig) -> int | Unsupported:
    traits = rig.traits
    if traits.is_simulator:
        return SIMULATED_BYTES
    # Three arrays and small change must fit. Buffers of 4 GiB go wrong on some GPUs.
    room = min(
        traits.budget_bytes / 3.2, traits.max_buffer_bytes, (8 if traits.is_cpu else 2) * GIB
    )
    wanted = ceil_power_of_two(max(WANTED_CACHES * traits.cache_bound_bytes, 256 * MIB))
    size = min(wanted, floor_power_of_two(room))
    while max(NEEDED_CACHES * traits.cache_bound_bytes, 16 * MIB) <= size <= room:
        if _is_flat(rig, size):
            return size
        size *= 2
    return Unsupported(
        f"the device has room for arrays of {int(room) // MIB:,} MiB, "
        "which is not enough to get past its caches"
    )


def main_memory_bytes(rig: Rig) -> int:
    """The size, a power of two, of an array that is shown to be past the last cache."""
    found = rig.once(_find_main_memory)
    if isinstance(found, Unsupported):
        raise found
    return found


def windows(rig: Rig, words: int) -> Callable[[], int]:
    """Offsets of windows of `words` that take turns through an array in main memory.

    A launch can then be short and still find nothing in a cache. All hold the same data, given a
    table of PERIOD words.
    """
    step = -(-words // WINDOW_STEP_WORDS) * WINDOW_STEP_WORDS
    return partial(next, itertools.cycle(range(0, main_memory_bytes(rig) // 4 - words + 1, step)))


def sweep(
    name: str, unit: Unit, about: About, setup: SizedSetup, sizes: list[int]
) -> list[Benchmark]:
    """One metric per size. `standard` has the powers of two up to 256 MiB."""

    def at(size_bytes: int, rig: Rig) -> Trial:
        return setup(
            rig, min(size_bytes, SIMULATED_BYTES) if rig.traits.is_simulator else size_bytes
        )

    return [
        probe(
            f"{name}/{size_name(size)}",
            unit,
            about,
            partial(at, size),
            "standard" if size.bit_count() == 1 and size <= 256 * MIB else "full",
        )
        for size in sizes
    ]


def bandwidth(rig: Rig, size_bytes: int) -> Trial:
    return rig.calibrated(partial(cycling, rig, size_bytes), MAX_LOOP_ROUNDS)


BENCHMARKS = sweep(
    "memory.bandwidth",
    GB_S,
    About(
        "Read bandwidth of the whole device at this working-set size",
        "bytes read",
        "the sum of all words read",
    ),
    bandwidth,
    [2**power for power in range(14, 31)],
)
