"""The median of a metric's samples, with an interval that assumes nothing about their shape."""

import math
import statistics
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple


class Summary(NamedTuple):
    median: float
    low: float
    high: float

    @property
    def relative_half_width(self) -> float:
        return (self.high - self.low) / 2 / self.median


@cache
def _trimmed(count: int) -> int:
    """How many of the sorted samples may go from each end, with the rest still spanning the true
    median 95% of the time."""
    missed = 0
    for index in range(count):
        missed += math.comb(count, index)
        if 2 * missed * 20 > 2**count:
            return max(index - 1, 0)
    return 0


def summarise(samples: Sequence[float]) -> Summary:
    ordered = sorted(samples)
    cut = _trimmed(len(ordered))
    return Summary(statistics.median(ordered), ordered[cut], ordered[-1 - cut])
