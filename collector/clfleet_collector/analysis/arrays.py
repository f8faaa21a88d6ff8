"""The kinds of array, and grouping their places by their values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.signedinteger[Any]]
type Mask = NDArray[np.bool_]


def numbered(*columns: Any) -> Ints:
    """Small numbers that are equal where all the columns are, in the columns' order."""
    order = np.lexsort(columns[::-1])
    differs = np.zeros(len(order), bool)
    for column in (np.asarray(column)[order] for column in columns):
        differs[1:] |= column[1:] != column[:-1]
    codes = np.empty(len(order), np.intp)
    codes[order] = np.cumsum(differs)
    return codes


def places_by(column: Ints) -> list[Ints]:
    """For each of its values, where it stands."""
    order = np.argsort(column, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(column[order])) + 1) if len(order) else []


def ends_by(column: Ints) -> tuple[Ints, Ints]:
    """For each number up to its highest, its first place and its last (-1 if it has none)."""
    first, last = np.full((2, column.max() + 1), [[len(column)], [-1]])
    np.minimum.at(first, column, np.arange(len(column)))
    np.maximum.at(last, column, np.arange(len(column)))
    return first, last
