"""Summaries along the last axis that leave out NaN and shrug off a few wild values."""

import functools
from typing import Any, NamedTuple

import numpy as np

from clfleet_collector.analysis.arrays import Floats, Ints

_MAD_TO_SD = 1.4826


class Summary(NamedTuple):
    mean: Floats
    # Of one value, such that `variance / size` is the mean's.
    variance: Floats
    size: Ints
    freedom: Ints


def _total(values: Any) -> Any:
    """Along a short last axis, several times quicker than numpy's sum."""
    return np.einsum("...i->...", values)


def _sum(values: Floats) -> Floats:
    return np.asarray(_total(np.where(values == values, values, 0)))


def count(values: Floats) -> Ints:
    return np.asarray(_total((values == values).astype(np.int32)), np.int64)


def highest(values: Ints) -> Ints:
    return np.asarray(functools.reduce(np.maximum, np.moveaxis(values, -1, 0)))


def _at(ordered: Floats, places: Ints) -> Floats:
    return np.take_along_axis(ordered, np.maximum(places, 0)[..., None], -1)


def median(values: Floats) -> Floats:
    ordered, n = np.sort(values), count(values)
    return ((_at(ordered, (n - 1) // 2) + _at(ordered, n // 2)) / 2)[..., 0]


def spread(values: Floats) -> Floats:
    """A standard deviation, from the median absolute deviation."""
    return _MAD_TO_SD * median(abs(values - median(values)[..., None]))


def mean(values: Floats) -> Floats:
    return np.asarray(_sum(values) / count(values))


def squares(values: Floats) -> Floats:
    """The sum of squares about the mean."""
    return _sum((values - mean(values)[..., None]) ** 2)


def _winsorised(values: Floats) -> tuple[Floats, Floats, Ints, Ints]:
    """With a fifth at each end pulled in; the mean of the rest; how many in all and in the rest."""
    ordered, n = np.sort(values), count(values)
    cut = n // 5
    low, high, kept = _at(ordered, cut), _at(ordered, n - cut - 1), n - 2 * cut
    np.minimum(np.maximum(ordered, low, out=ordered), high, out=ordered)
    return ordered, (_sum(ordered) - cut * (low + high)[..., 0]) / kept, n, kept


def trimmed_mean(values: Floats) -> Floats:
    return _winsorised(values)[1]


def trimmed(values: Floats) -> Summary:
    """Yuen's: the mean without a fifth at each end, and the winsorised variance to go with it."""
    winsorised, centre, n, kept = _winsorised(values)
    variance = np.where(kept > 1, squares(winsorised) * n / (kept * (kept - 1)), np.nan)
    return Summary(centre, variance, n, np.maximum(kept - 1, 0))


def pooled(*summaries: Summary) -> tuple[Floats, Ints]:
    """Their common variance, and its degrees of freedom."""
    freedom = np.sum([summary.freedom for summary in summaries], 0)
    return np.nansum([s.variance * s.freedom for s in summaries], 0) / freedom, freedom


def sum_by(groups: Ints, values: Floats, size: int) -> Floats:
    """Along the first axis: row g sums the rows whose group is g."""
    width = values.shape[1]
    cells = (groups[:, None] * width + np.arange(width)).ravel()
    sums = np.bincount(cells, np.nan_to_num(values).ravel(), size * width)
    return sums.reshape(size, width).astype(np.float64)


def mean_by(groups: Ints, values: Floats, size: int) -> Floats:
    return sum_by(groups, values, size) / sum_by(groups, 1.0 * (values == values), size)
