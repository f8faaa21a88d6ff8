"""Read bandwidth against working-set size."""

from functools import partial
from pathlib import Path

from clfleet_kernels.benchmark import GB_S, About
from clfleet_kernels.families.sweeps import sweep
from clfleet_kernels.harness.arrays import Input, partial_sums, random_words, word_sum
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.traits import (
    KIB,
    MAX_LOOP_ROUNDS,
)
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
# Rusticl counts the rounds of the inner loop towards its limit too.
MAX_SHARE_BLOCKS = MAX_LOOP_ROUNDS // 16
LARGEST_GPU_L1_BYTES = 256 * KIB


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
