"""The size of array that leaves only main memory, for the families that read it."""

import itertools
from collections.abc import Callable
from functools import partial

from clfleet_kernels.families.sweeps import SIMULATED_BYTES
from clfleet_kernels.families.working_set import cycling
from clfleet_kernels.harness.arrays import PERIOD
from clfleet_kernels.harness.outcomes import Unsupported
from clfleet_kernels.harness.rig import Rig
from clfleet_kernels.harness.traits import (
    GIB,
    MIB,
    ceil_power_of_two,
    floor_power_of_two,
)

# Multiples of the largest cache: what an array should be, and the least that will do.
WANTED_CACHES, NEEDED_CACHES = 8, 3
# If half of the size reads this much faster, the curve has not flattened yet.
STILL_FALLING = 1.3
# An offset that is a multiple of this finds the same data, aligned to the same 128 bytes.
WINDOW_STEP_WORDS = 32 * PERIOD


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
