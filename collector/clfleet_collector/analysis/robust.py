"""Summaries along the last axis that leave out NaN and shrug off a few wild values."""

from typing import NamedTuple

import numpy as np

from clfleet_collector.analysis.history import Floats, Ints

_MAD_TO_SD = 1.4826


class Summary(NamedTuple):
    mean: Floats
    # Of one value, such that `variance / size` is the mean's.
    variance: Floats
    size: Ints
    freedom: Ints


def count(values: Floats) -> Ints:
    return np.asarray((values == values).sum(-1))


def _at(ordered: Floats, places: Ints) -> Floats:
    return np.take_along_axis(ordered, np.maximum(places, 0)[..., None], -1)


def median(values: Floats) -> Floats:
    ordered, n = np.sort(values), count(values)
    return ((_at(ordered, (n - 1) // 2) + _at(ordered, n // 2)) / 2)[..., 0]


def spread(values: Floats) -> Floats:
    """A standard deviation, from the median absolute deviation."""
    return _MAD_TO_SD * median(abs(values - median(values)[..., None]))


def mean(values: Floats) -> Floats:
    return np.asarray(np.nansum(values, -1) / count(values))


def squares(values: Floats) -> Floats:
    """The sum of squares about the mean."""
    return np.asarray(np.nansum((values - mean(values)[..., None]) ** 2, -1))


def trimmed(values: Floats) -> Summary:
    """Yuen's: the mean without a fifth at each end, and the winsorised variance to go with it."""
    ordered, n = np.sort(values), count(values)
    cut = n // 5
    low, high, kept = _at(ordered, cut), _at(ordered, n - cut - 1), n - 2 * cut
    winsorised = np.clip(ordered, low, high)
    centre = (np.nansum(winsorised, -1) - cut * (low + high)[..., 0]) / kept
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
