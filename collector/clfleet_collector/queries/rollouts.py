"""Which devices went from which driver to which, and the runs that can tell what that did."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from clfleet_collector.analysis.arrays import Ints, Mask, ends_by, numbered, places_by
from clfleet_collector.analysis.contrasts import Contrasts, across_changes, pair_runs, side_by_side
from clfleet_collector.analysis.history import LEAST_SLACK_MS, SLACK_SHARE, WINDOW_RUNS, History
from clfleet_collector.queries.timeline import Columns, Timeline, epoch_tracks, some, tracked

# How far back a device's runs under any driver are read, where its windows cannot tell its noise.
_PAST_RUNS = 4 * WINDOW_RUNS
# Per device, its pairs of runs: the one under the base driver, and the one under the new.
type Pairs = list[Sequence[Sequence[int]]]


@dataclass
class Rollout:
    # Only those that can matter, which the other fields are places in.
    runs: Columns
    # Per device and change, the runs that stand nearest to each other under the two drivers.
    base_runs: Ints
    new_runs: Ints
    # Per device, if the drivers took turns.
    pairs: Pairs = field(default_factory=list)

    def contrasts(self, history: History) -> Contrasts:
        if self.pairs:
            return side_by_side(history, self.pairs)
        track = self.runs["track"]
        return across_changes(history, track[self.base_runs], track[self.new_runs])

    def stamp(self) -> bytes:
        """It changes with anything that the verdicts depend on, but not with later history."""
        runs, digest = self.runs, hashlib.sha256(repr(self.pairs).encode())
        # The numbers of hosts and tracks move as others are added, and only their order counts.
        orders = (np.unique(runs[name], return_inverse=True)[1] for name in ("host_id", "track"))
        for column in (runs["mark"], runs["baseline"], *orders, self.base_runs, self.new_runs):
            digest.update(column.tobytes())
        return digest.digest()


class _Group:
    """One model's runs, with their tracks."""

    def __init__(self, runs: Columns, track: Ints) -> None:
        self.runs = tracked(runs, track)
        self.first, self.last = ends_by(track)
        self.by_device = np.argsort(runs["device_key"], kind="stable")
        self._place_by_device = np.argsort(self.by_device)

    def rollout(self, base: Ints, new: Ints, pairs: Pairs | None = None) -> Rollout:
        """From the tracks under each driver."""
        forward = self.first[base] < self.first[new]
        earlier, later = np.where(forward, [base, new], [new, base])
        if pairs:
            near = self._on(earlier) | self._on(later)
        else:
            old = self._on(earlier) & (self.runs["after"] < WINDOW_RUNS)
            young = self._on(later) & (self.runs["before"] < WINDOW_RUNS)
            near = old | young | self._beside(old, young)
            near[self._past(self.first[later], old)] = True
        ends = [self.last[earlier], self.first[later]]
        kept = np.flatnonzero(near)
        base_runs, new_runs = np.searchsorted(kept, np.where(forward, ends, ends[::-1]))
        placed: Pairs = [np.searchsorted(kept, own).tolist() for own in pairs or ()]
        return Rollout(some(self.runs, kept), base_runs, new_runs, placed)

    def _on(self, tracks: Ints) -> Mask:
        chosen = np.zeros(len(self.first), bool)
        chosen[tracks] = True
        return chosen[self.runs["track"]]

    def _beside(self, old: Mask, young: Mask) -> Mask:
        """Whatever ran over the same days as these windows, and so may be a control."""
        time_ms, own = self.runs["time_ms"], self.by_device[(old | young)[self.by_device]]
        gaps = np.diff(time_ms[own])[np.diff(self.runs["device_key"][own]) == 0]
        slack_ms = max(SLACK_SHARE * _extent(gaps)[1], LEAST_SLACK_MS)
        near = np.zeros(len(time_ms), bool)
        for start, end in (_extent(time_ms[window]) for window in (old, young)):
            near[
                slice(*np.searchsorted(time_ms, [int(start - slack_ms), int(end + slack_ms) + 1]))
            ] = True
        return near

    def _past(self, changes: Ints, old: Mask) -> Ints:
        """The runs before those of the changes that have a short window."""
        device = self.runs["device_key"]
        sizes = np.bincount(device[old], minlength=device[changes].max() + 1)
        short = changes[sizes[device[changes]] < WINDOW_RUNS, None]
        before = self.by_device[np.maximum(self._place_by_device[short] - np.arange(_PAST_RUNS), 0)]
        return np.asarray(before[device[before] == device[short]])


def _extent(values: Ints) -> tuple[int, int]:
    """Without a hundredth at each end: a host that was off for a year need not bring it along."""
    ordered, cut = np.sort(values), len(values) // 100
    return int(ordered[cut]), int(ordered[-1 - cut])


def _changes(group: _Group) -> Ints:
    """Rows of an epoch's last run and, where that is its device's next, another's first."""
    runs, last, first = group.runs, group.by_device[:-1], group.by_device[1:]
    turns = np.flatnonzero(runs["build"][last] != runs["build"][first])
    old, new = (some(runs, side[turns]) for side in (last, first))
    is_change = (
        (old["device_key"] == new["device_key"])
        & (old["baseline"] == new["baseline"])
        & (old["replaced_ms"] >= 0)
        & (old["replaced_ms"] <= new["time_ms"])
        # A driver that ran before was installed all along, and so is no successor.
        & (group.first[new["track"]] == first[turns])
    )
    return np.column_stack([last[turns[is_change]], first[turns[is_change]]])


def in_history(timeline: Timeline) -> Iterator[Rollout]:
    """One per model and pair of drivers, if any of its changes came since the selection's start."""
    selection, in_use = timeline.inquiry.selection, timeline.inquiry.request.in_use
    for runs in timeline.groups():
        group = _Group(runs, epoch_tracks(runs))
        found = _changes(group)
        found = found[np.fromiter(map(selection.has_device, runs["device_key"][found[:, 0]]), bool)]
        for changes in (found[own] for own in places_by(numbered(*runs["build"][found].T))):
            if (
                runs["time_ms"][changes].max() >= selection.since_ms
                and not (in_use and (runs["replaced_ms"][changes[:, 1]] >= 0).all())
                and any(map(selection.has_driver, runs["driver_key"][changes].flat))
            ):
                yield group.rollout(*group.runs["track"][changes].T)


def between(
    timeline: Timeline, base_keys: Collection[int], new_keys: Collection[int]
) -> Iterator[Rollout]:
    """Of the devices that have run under both, in whichever order or side by side."""
    for runs in timeline.groups(by_platform=False):
        either = np.isin(runs["driver_key"], [*base_keys, *new_keys])
        runs = some(runs, np.isin(runs["platform"], np.unique(runs["platform"][either])))
        is_base, is_new = (
            np.isin(runs["driver_key"], list(keys)) for keys in (base_keys, new_keys)
        )
        if is_base.any() and is_new.any():
            yield from _compare(timeline, runs, is_base, is_new)


def _of_latest(places: Ints, driver: Ints) -> Ints:
    """Where several builds have had one name, it means the device's latest."""
    is_latest: Mask = driver[places] == driver[places[-1]]
    return places[is_latest]


def _compare(timeline: Timeline, runs: Columns, is_base: Mask, is_new: Mask) -> Iterator[Rollout]:
    track, driver = epoch_tracks(runs), runs["driver_key"]
    spare, paired, apart = int(track.max()) + 1, defaultdict(list), defaultdict(list)
    for own in places_by(numbered(runs["device_key"], runs["baseline"])):
        base, new = own[is_base[own]], own[is_new[own]]
        if not (
            base.size
            and new.size
            and timeline.inquiry.selection.has_device(runs["device_key"][own[0]])
        ):
            continue
        base, new = _of_latest(base, driver), _of_latest(new, driver)
        drivers = (driver[base[0]], driver[new[0]])
        if pairs := pair_runs(base, new, runs["round"]):
            paired[drivers].append((spare, pairs))
        else:
            base = base[base < new[0]] if base[0] < new[0] else base
            new = new[new < base[0]] if new[0] < base[0] else new
            apart[drivers].append((spare, pairs))
        track[base], track[new], spare = spare, spare + 1, spare + 2
    group = _Group(runs, track)
    for devices in (apart | paired).values():
        bases = np.array([base for base, _ in devices])
        yield group.rollout(bases, bases + 1, [pairs for _, pairs in devices if pairs])
