"""The results of one model under one platform, and windows onto them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clfleet_collector.analysis.arrays import Floats, Ints, Mask, ends_by, places_by

# A result's status is its number in results.proto.
ABSENT, OK, UNSUPPORTED, WRONG = 0, 1, 2, 3
# Runs on each side of a change. Later ones never count, so a verdict comes to rest.
WINDOW_RUNS = 8
# A control's run counts as made at the same time within this share of the usual gap between runs.
SLACK_SHARE, LEAST_SLACK_MS = 0.6, 3_600_000


def percent(log_ratio: float) -> float | None:
    return round(100 * math.expm1(min(log_ratio, 30)), 3) if math.isfinite(log_ratio) else None


class Runs(NamedTuple):
    """In time order. All but the times are small numbers that tell things apart."""

    time_ms: Ints
    host: Ints
    # A device, from one baseline to the next.
    device: Ints
    # A stretch of such a device's runs under one driver.
    track: Ints
    # Runs of one kind were asked for the same metrics. Negative where that is unknown.
    kind: Ints


class Results(NamedTuple):
    """Windows are indexes into these. The last result is a blank, so that -1 means none."""

    run: Ints
    metric: Ints
    # The log of the value, negated where lower is better. NaN unless ok.
    score: Floats
    status: Ints
    throttled: Mask

    @classmethod
    def of(cls, run: Ints, metric: Ints, score: Floats, status: Ints, throttled: Mask) -> Results:
        columns = zip(
            (run, metric, score, status, throttled), (0, 0, np.nan, ABSENT, False), strict=True
        )
        return cls._make(np.append(column, column.dtype.type(blank)) for column, blank in columns)


class Series:
    """Each owner's results of each metric, in time order. An owner is a track or a device."""

    def __init__(self, history: History, owner_of_run: Ints) -> None:
        self._run_times, self._metrics = history.runs.time_ms, history.metrics
        self._run, self._alike = history.results.run, history.alike
        runs = len(self._run_times)
        self._keys = (owner_of_run * self._metrics * runs + np.arange(runs))[self._run[:-1]]
        self._keys += history.results.metric[:-1] * np.int64(runs)
        self._order = np.append(np.argsort(self._keys), -1).astype(np.int32)
        self._keys.sort()

    def window(
        self, owners: Ints, *, last: Mask | bool, size: int = WINDOW_RUNS, until: Ints | None = None
    ) -> Ints:
        """[owner, metric, slot]: the first or last results, of the runs before `until` if given."""
        origin, start, stop = self._bounds(owners)
        if until is not None:
            stop = np.searchsorted(self._keys, origin + until[:, None, None])
        first = np.where(np.reshape(last, (-1, 1, 1)), stop - size, start)
        places = first + np.arange(size)
        return self._results(places, (start <= places) & (places < stop))

    def whole(self, owner: int, metric: int) -> Ints:
        _, start, stop = (bound[0, metric, 0] for bound in self._bounds(np.array([owner])))
        return self._order[start:stop]

    def of_runs(self, owners: Ints, runs: Ints) -> Ints:
        """For runs given as [owner, slot], their results."""
        wanted = self._bounds(owners)[0] + runs[:, None, :]
        places = np.minimum(np.searchsorted(self._keys, wanted), len(self._keys) - 1)
        return self._results(places, (self._keys[places] == wanted) & (runs >= 0)[:, None])

    def nearest(self, owners: Ints, window: Ints, slack_ms: Ints) -> Ints:
        """For each result in a window, the owner's that is closest in time, if within the slack."""
        leaders, leader_of = self._alike
        origin, starts, stop = self._bounds(owners)
        origin, start, stop, window = (a[:, leaders] for a in (origin, starts, stop, window))
        times_ms = self._run_times[self._run[window]]
        following = np.searchsorted(self._keys, origin + np.searchsorted(self._run_times, times_ms))
        early, late = np.maximum(following - 1, start), np.minimum(following, stop - 1)
        to_early, to_late = (
            abs(self._run_times[self._run[self._order[p]]] - times_ms) for p in (early, late)
        )
        found = (
            (start < stop)
            & (window >= 0)
            & (np.minimum(to_early, to_late) <= slack_ms[:, None, None])
        )
        offset = np.where(to_late <= to_early, late, early) - start
        return self._results(starts + offset[:, leader_of], found[:, leader_of])

    def _results(self, places: Ints, found: Mask) -> Ints:
        """Those at these places in the order, and -1 where none was found."""
        results: Ints = self._order[np.where(found, places, -1)]
        return results

    def _bounds(self, owners: Ints) -> tuple[Ints, Ints, Ints]:
        """The first key of each series, and where its results start and stop."""
        edges = (owners[:, None] * self._metrics + np.arange(self._metrics + 1)) * len(
            self._run_times
        )
        places = np.searchsorted(self._keys, edges)[..., None]
        return edges[:, :-1, None], places[:, :-1], places[:, 1:]


@dataclass(frozen=True)
class History:
    runs: Runs
    results: Results
    metrics: int

    @cached_property
    def alike(self) -> tuple[Ints, Ints]:
        """Metrics that the same runs have share their windows' times, which are found only once.

        Returns one metric of each such set, and for each metric which of those is its own.
        """
        marks = np.random.default_rng(0).integers(2**63, size=len(self.runs.time_ms))
        sums = np.zeros(self.metrics, np.int64)
        np.add.at(sums, self.results.metric[:-1], marks[self.results.run[:-1]])
        _, leaders, leader_of = np.unique(sums, return_index=True, return_inverse=True)
        return leaders, leader_of

    @cached_property
    def by_track(self) -> Series:
        return Series(self, self.runs.track)

    @cached_property
    def by_device(self) -> Series:
        return Series(self, self.runs.device)

    @cached_property
    def track_runs(self) -> dict[int, Ints]:
        return {int(self.runs.track[own[0]]): own for own in places_by(self.runs.track)}

    @cached_property
    def track_ends(self) -> tuple[Ints, Ints]:
        return ends_by(self.runs.track)

    def times(self, window: Ints) -> Ints:
        return self.runs.time_ms[self.results.run[window]]
