"""Device arrays, described by one period of their content.

A large array repeats a small table. The period is prime, so that no error of indexing by powers
of two goes unseen, and far longer than any block that hardware compresses. The host then computes
its reference on one period, and the device compares all of its output with that.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clfleet_kernels.harness.outcomes import Wrong

type Values = NDArray[Any]

PERIOD = 65521
# A NaN when read as a float.
POISON = 0xFFC0DEAD


@dataclass(eq=False)
class Input:
    """`table`, repeated to `count` elements."""

    table: Values
    count: int

    @property
    def nbytes(self) -> int:
        return self.count * self.table.itemsize


@dataclass(eq=False)
class Output:
    """Must come to hold `table`, repeated to `count` elements.

    Exactly so, unless a float32 table has a `tolerance`, absolute, for each or all of its elements.
    """

    table: Values
    count: int
    tolerance: Values | float | None = None
    # Zeroed before every run, for a kernel that adds to it, and not poisoned.
    zeroed: bool = False

    @property
    def nbytes(self) -> int:
        return self.count * self.table.itemsize


@dataclass(eq=False)
class Readback:
    """`count` 32-bit words of output, which `check` judges on the host."""

    count: int
    check: Callable[[NDArray[np.uint32]], None]
    zeroed: bool = False

    @property
    def nbytes(self) -> int:
        return self.count * 4


@dataclass(eq=False)
class Scratch:
    """Memory that one kernel of a trial fills for another."""

    nbytes: int


Array = Input | Output | Readback | Scratch


def generator(stream: int = 0) -> np.random.Generator:
    """Seeded, so that every machine measures the same data."""
    return np.random.default_rng([0xC1F1EE7, stream])


@cache
def random_words(stream: int = 0) -> NDArray[np.uint32]:
    """One period of noise that is also fit for arithmetic: as floats, ±[0.125, 2)."""
    bits = generator(stream).integers(0, 2**32, PERIOD, dtype=np.uint32)
    words: NDArray[np.uint32] = bits & np.uint32(0x81FFFFFF) | np.uint32(0x3E000000)
    return words


def random_floats(stream: int = 0) -> NDArray[np.float32]:
    return random_words(stream).view(np.float32)


def window(table: Values, start: int, count: int) -> Values:
    """Elements `start` to `start + count` of the table repeated."""
    return np.resize(np.roll(table, -(start % table.size)), count)


def word_sum(table: Values, count: int) -> int:
    """The sum of the first `count` words of the table repeated, wrapping as `uint` does."""
    words = table.view(np.uint32)
    periods, rest = divmod(count, words.size)
    return (periods * int(words.sum(dtype=np.uint64)) + int(words[:rest].sum())) % 2**32


def partial_sums(count: int, total: int, *, zeroed: bool = False) -> Readback:
    """An output of `count` words that must add up to `total`, wrapping as `uint` does."""

    def check(words: NDArray[np.uint32]) -> None:
        found = int(words.sum(dtype=np.uint32))
        if found != total % 2**32:
            raise Wrong(f"the checksum is {found:#010x}, and should be {total % 2**32:#010x}")

    return Readback(count, check, zeroed)


def compare(found: Values, output: Output, start: int = 0) -> None:
    """Raise Wrong, naming the first element of `found` that is not as `output` has it."""
    table = output.table.ravel()
    expected = window(table, start, found.size)
    if output.tolerance is None:
        good = found == expected
    else:
        allowed = np.broadcast_to(output.tolerance, output.table.shape).ravel()
        with np.errstate(all="ignore"):
            good = np.abs(found - expected) <= window(allowed, start, found.size)
    if not good.all():
        at = int(good.argmin())
        poisoned = found.view(np.uint32)[at * found.itemsize // 4] == POISON
        what = "was never written" if poisoned else f"is {found[at]!s}"
        raise Wrong(f"element {start + at:,} {what}, and should be {expected[at]!s}")


def rounded(exact: Values, magnitude: Values, roundings: int, count: int) -> Output:
    """A float output that `roundings` operations, each on at most `magnitude`, have led to.

    The tolerance is the worst case of their errors, in any order and fused or not.
    """
    return Output(exact.astype(np.float32), count, (roundings + 2) * 2.0**-23 * magnitude)


def dot_products(left: Values, right: Values, count: int) -> Output:
    """A float output that must hold `left @ right`, repeated."""
    left, right = left.astype(np.float64), right.astype(np.float64)
    return rounded(left @ right, np.abs(left) @ np.abs(right), len(right), count)
