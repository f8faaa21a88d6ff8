"""Which devices went from which driver to which, and the contrasts that they offer."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from clfleet_collector.analysis.contrasts import Contrasts, across_changes, pair_runs, side_by_side
from clfleet_collector.analysis.history import WINDOW_RUNS, Ints, Mask
from clfleet_collector.queries.selection import Selection
from clfleet_collector.queries.timeline import Slice, Timeline, ends, is_large, numbered

# A window's runs, and some more in place of those that were busy.
_SPARE_RUNS = WINDOW_RUNS + 2


class Rollout(NamedTuple):
    runs: Slice
    contrasts: Contrasts
    # Per contrast, the runs that stand nearest to each other under the two drivers.
    base_runs: Ints
    new_runs: Ints


def _rollout(runs: Slice, contrasts: Contrasts) -> Rollout:
    own = runs.history.track_runs
    ends = [
        (own[base][-1], own[new][0]) if own[base][0] < own[new][0] else (own[base][0], own[new][-1])
        for base, new in zip(
            contrasts.base_track.tolist(), contrasts.new_track.tolist(), strict=True
        )
    ]
    return Rollout(runs, contrasts, *np.transpose(ends))


def _changes(runs: dict[str, Ints], selection: Selection) -> Iterator[tuple[int, int]]:
    """Where an epoch began as another ended: the last run of the old, and the first of the new."""
    _, firsts = np.unique(runs["epoch"], return_index=True)
    _, from_end = np.unique(runs["epoch"][::-1], return_index=True)
    device, time_ms = runs["device_key"], runs["time_ms"]
    starts = defaultdict(list)
    for first in np.sort(firsts).tolist():
        starts[device[first]].append(first)
    for last in (len(device) - 1 - from_end).tolist():
        if runs["replaced_ms"][last] >= 0 and selection.has_device(device[last]):
            later = (run for run in starts[device[last]] if run > last)
            first = next((run for run in later if time_ms[run] >= runs["replaced_ms"][last]), None)
            # A driver that ran in between was installed all along, and so is no successor.
            alone = first is not None and not (device[last + 1 : first] == device[last]).any()
            if first is not None and alone and runs["baseline"][first] == runs["baseline"][last]:
                yield last, first


def in_history(
    timeline: Timeline, selection: Selection, since_ms: int, *, in_use: bool
) -> Iterator[Rollout]:
    """One per model and pair of drivers, if any of its changes came since then."""
    for chosen in timeline.groups("model", "platform"):
        runs = {name: column[chosen] for name, column in timeline.runs.items()}
        pairs = defaultdict(list)
        for last, first in _changes(runs, selection):
            if runs["driver_id"][last] != runs["driver_id"][first]:
                pairs[runs["driver_id"][last], runs["driver_id"][first]].append((last, first))
        wanted = [
            changes
            for changes in map(np.array, pairs.values())
            if runs["time_ms"][changes].max() >= since_ms
            and not (in_use and (runs["replaced_ms"][changes[:, 1]] >= 0).all())
            and any(map(selection.has_driver, runs["driver_key"][changes].flat))
        ]
        whole = timeline.load(chosen) if wanted and not is_large(chosen) else None
        for changes in wanted:
            near = np.ones(len(runs["epoch"]), bool) if whole else _near(runs, changes)
            loaded = whole or timeline.load(_within(chosen, near))
            if loaded.metrics:
                tracks = loaded.history.runs.track[(np.cumsum(near) - 1)[changes]]
                yield _rollout(loaded, across_changes(loaded.history, *tracks.T))


def _within(chosen: Mask, some: Mask) -> Mask:
    """`some` has an element for each that is chosen."""
    narrowed = chosen.copy()
    narrowed[chosen] = some
    return narrowed


def _near(runs: dict[str, Ints], changes: Ints) -> Mask:
    """The windows of these changes, and whatever else ran over the same days."""
    old, new = (np.isin(runs["epoch"], runs["epoch"][side]) for side in changes.T)
    windows = (old & ends(runs, 0, _SPARE_RUNS)) | (new & ends(runs, _SPARE_RUNS, 0))
    windows[changes] = True
    # A host that was off for a year need not bring that year along.
    start, end = np.percentile(runs["time_ms"][windows], (1, 99))
    return np.asarray(windows | ((start <= runs["time_ms"]) & (runs["time_ms"] <= end)))


def between(
    timeline: Timeline, selection: Selection, base_keys: Collection[int], new_keys: Collection[int]
) -> Iterator[Rollout]:
    """Of the devices that have run under both, in whichever order or side by side."""
    everything = timeline.runs
    is_base, is_new = (np.isin(everything["driver_key"], list(k)) for k in (base_keys, new_keys))
    platforms = np.isin(everything["platform"], everything["platform"][is_base | is_new])
    for model in timeline.groups("model"):
        chosen = model & platforms
        if is_large(chosen) and (times := everything["time_ms"][chosen & (is_base | is_new)]).size:
            chosen &= (times[0] <= everything["time_ms"]) & (everything["time_ms"] <= times[-1])
        if (
            is_base[chosen].any()
            and is_new[chosen].any()
            and (loaded := timeline.load(chosen)).metrics
        ):
            yield from _compare(loaded, selection, is_base[chosen], is_new[chosen])


def _compare(loaded: Slice, selection: Selection, is_base: Mask, is_new: Mask) -> Iterator[Rollout]:
    runs, track = loaded.runs, loaded.history.runs.track.copy()
    unit = numbered(runs["device_key"], runs["baseline"])
    paired, apart = defaultdict(list), defaultdict(list)
    for own in (np.flatnonzero(unit == u) for u in np.intersect1d(unit[is_base], unit[is_new])):
        if not selection.has_device(runs["device_key"][own[0]]):
            continue
        # Where several builds have had one name, it means the device's latest.
        base, new = (
            side[runs["driver_key"][side] == runs["driver_key"][side[-1]]]
            for side in (own[is_base[own]], own[is_new[own]])
        )
        drivers = tuple(runs["driver_key"][[base[0], new[0]]])
        if pairs := pair_runs(base, new, runs["round"]):
            paired[drivers].append(pairs)
        else:
            base = base[base < new[0]] if base[0] < new[0] else base
            new = new[new < base[0]] if new[0] < base[0] else new
            apart[drivers].append((base[0], new[0]))
        track[base], track[new] = track.max() + 1, track.max() + 2
    loaded = loaded.retracked(track)
    for drivers in {**paired, **apart}:
        if drivers in paired:
            yield _rollout(loaded, side_by_side(loaded.history, paired[drivers]))
        else:
            yield _rollout(
                loaded, across_changes(loaded.history, *track[np.array(apart[drivers])].T)
            )
