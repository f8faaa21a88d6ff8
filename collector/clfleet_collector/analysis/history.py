"""The results of one model under one platform, and windows onto them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

# A result's status is its number in results.proto.
ABSENT, OK, UNSUPPORTED, WRONG = 0, 1, 2, 3
# Runs on each side of a change. Later ones never count, so a verdict comes to rest.
WINDOW_RUNS = 8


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
    def of(cls, run: Ints, metric: Ints, score: Floats, status: Ints, throttled: Mask) -> "Results":
        return cls(
            np.append(run, 0),
            np.append(metric, 0),
            np.append(score, np.nan),
            np.append(status, ABSENT),
            np.append(throttled, False),
        )


class Series:
    """Each owner's results of each metric, in time order. An owner is a track or a device."""

    def __init__(self, history: "History", owner_of_run: Ints) -> None:
        self._run_times, self._metrics = history.runs.time_ms, history.metrics
        run, metric = history.results.run[:-1], history.results.metric[:-1]
        keys = (owner_of_run[run] * self._metrics + metric) * len(self._run_times) + run
        order = np.argsort(keys, kind="stable")
        self._keys, self._order = keys[order], np.append(order, -1)
        self._times = self._run_times[history.results.run[self._order]]

    def window(
        self, owners: Ints, *, last: Mask | bool, size: int = WINDOW_RUNS, until: Ints | None = None
    ) -> Ints:
        """[owner, metric, slot]: the first or last results, of the runs before `until` if given."""
        origin, start, stop = self._bounds(owners)
        if until is not None:
            stop = np.searchsorted(self._keys, origin + until[:, None, None])
        first = np.where(np.reshape(last, (-1, 1, 1)), stop - size, start)
        places = first + np.arange(size)
        return self._order[np.where((start <= places) & (places < stop), places, -1)]

    def whole(self, owner: int, metric: int) -> Ints:
        _, start, stop = (bound[0, metric, 0] for bound in self._bounds(np.array([owner])))
        return self._order[start:stop]

    def of_runs(self, owners: Ints, runs: Ints) -> Ints:
        """For runs given as [owner, slot], their results."""
        wanted = self._bounds(owners)[0] + runs[:, None, :]
        places = np.minimum(np.searchsorted(self._keys, wanted), len(self._keys) - 1)
        return self._order[
            np.where((self._keys[places] == wanted) & (runs >= 0)[:, None], places, -1)
        ]

    def nearest(self, owners: Ints, times_ms: Ints) -> Ints:
        """For times given as [owner, metric, slot], the owner's closest results."""
        origin, start, stop = self._bounds(owners)
        following = np.searchsorted(self._keys, origin + np.searchsorted(self._run_times, times_ms))
        early, late = np.maximum(following - 1, start), np.minimum(following, stop - 1)
        is_late = abs(self._times[late] - times_ms) <= abs(self._times[early] - times_ms)
        return self._order[np.where(start < stop, np.where(is_late, late, early), -1)]

    def _bounds(self, owners: Ints) -> tuple[Ints, Ints, Ints]:
        runs = len(self._run_times)
        origin = (owners[:, None, None] * self._metrics + np.arange(self._metrics)[:, None]) * runs
        start, stop = (np.searchsorted(self._keys, key) for key in (origin, origin + runs))
        return origin, start, stop


@dataclass(frozen=True)
class History:
    runs: Runs
    results: Results
    metrics: int

    @cached_property
    def by_track(self) -> Series:
        return Series(self, self.runs.track)

    @cached_property
    def by_device(self) -> Series:
        return Series(self, self.runs.device)

    @cached_property
    def track_runs(self) -> dict[int, Ints]:
        order = np.argsort(self.runs.track, kind="stable")
        tracks, starts = np.unique(self.runs.track[order], return_index=True)
        return dict(zip(tracks.tolist(), np.split(order, starts[1:]), strict=True))

    def first_runs(self, tracks: Ints) -> Ints:
        return np.array([self.track_runs[track][0] for track in tracks.tolist()], np.int64)

    def times(self, window: Ints) -> Ints:
        return self.runs.time_ms[self.results.run[window]]
