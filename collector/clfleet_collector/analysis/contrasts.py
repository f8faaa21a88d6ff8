"""What each device says by itself: the new driver less the base, and how noisy that is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clfleet_collector.analysis import robust
from clfleet_collector.analysis.arrays import Floats, Ints, Mask
from clfleet_collector.analysis.history import WINDOW_RUNS, History

# No measurement repeats more closely than this, whatever a few runs suggest.
LEAST_VARIANCE = 1e-4**2
# Runs wander as well as scatter. For each unit of lag-one correlation, that adds about this many
# variances of one run to a difference of means. A few runs can hide some correlation.
_WANDER_PER_CORRELATION, _LEAST_CORRELATION = 3.5, 0.2
# With fewer degrees of freedom in its windows, a device's runs under any driver tell its noise.
_ENOUGH_FREEDOM = 3
# On a noisy machine, a metric that was quiet for a few runs was lucky.
_MACHINE_NOISE_SHARE = 0.5
_METRICS_THAT_DOUBLE = 100
_MAX_PAIRS = 256


class Contrasts(NamedTuple):
    """One row per device and change. Windows are [row, metric, slot], estimates [row, metric]."""

    host: Ints
    base_track: Ints
    new_track: Ints
    base: Ints
    new: Ints
    difference: Floats
    variance: Floats
    freedom: Floats
    # Slot by slot, the two windows hold runs made side by side.
    paired: bool


def _correlation(windows: Floats) -> float:
    """Lag one, over all series that are long enough to tell."""
    steps = robust.mean(np.diff(windows) ** 2) / 2
    n = robust.count(windows)
    ratios = (steps * (n - 1) / robust.squares(windows))[n >= 5]
    ratios = ratios[np.isfinite(ratios)]
    return 1 - float(ratios.mean()) if ratios.size else 0.0


def with_machine_noise(variance: Floats) -> Floats:
    """[device, metric], raised towards what is usual among the device's metrics."""
    usual = robust.median(variance)[:, None]
    return np.maximum(
        variance + _MACHINE_NOISE_SHARE * np.maximum(usual - variance, 0), LEAST_VARIANCE
    )


@np.errstate(all="ignore")
def across_changes(history: History, base_tracks: Ints, new_tracks: Ints) -> Contrasts:
    """From the runs nearest to each change, whichever driver came first."""
    base_starts, new_starts = history.track_ends[0][np.array([base_tracks, new_tracks])]
    forward, score = base_starts < new_starts, history.results.score
    base = history.by_track.window(base_tracks, last=forward)
    new = history.by_track.window(new_tracks, last=~forward)
    before, after = robust.trimmed(score[base]), robust.trimmed(score[new])
    noise, freedom = robust.pooled(before, after)
    if ((freedom < _ENOUGH_FREEDOM) & (before.size > 0)).any():
        devices, change = history.runs.device[new_starts], np.maximum(base_starts, new_starts)
        past = history.by_device.window(devices, last=True, size=2 * WINDOW_RUNS, until=change)
        wider, wider_freedom = robust.pooled(robust.trimmed(score[past]))
        borrow = (freedom < _ENOUGH_FREEDOM) & (wider_freedom > freedom)
        noise, freedom = np.where(borrow, wider, noise), np.where(borrow, wider_freedom, freedom)
    correlation = max(_correlation(score[np.concatenate([base, new])]), _LEAST_CORRELATION)
    # What the machine's other metrics say of its noise is evidence too.
    lent = np.minimum(robust.count(noise) / _METRICS_THAT_DOUBLE, 1)[:, None]
    factor = 1 / before.size + 1 / after.size + _WANDER_PER_CORRELATION * correlation
    return Contrasts(
        *(history.runs.host[new_starts], base_tracks, new_tracks, base, new),
        difference=after.mean - before.mean,
        variance=with_machine_noise(noise) * factor,
        freedom=np.minimum(freedom, WINDOW_RUNS) * (1 + lent),
        paired=False,
    )


def pair_runs(base_runs: Ints, new_runs: Ints, rounds: Ints) -> list[tuple[int, int]]:
    """The latest first; none unless the two drivers took turns.

    Runs of one round of a job belong together. Where `rounds` does not tell, neighbours do.
    """
    in_round = {rounds[run]: run for run in base_runs if rounds[run] >= 0}
    pairs = [(in_round[rounds[run]], run) for run in new_runs[::-1] if rounds[run] in in_round]
    if len(pairs) > 1:
        return pairs[:_MAX_PAIRS]
    turns = sorted([*((run, 0) for run in base_runs), *((run, 1) for run in new_runs)])
    pairs = []
    while len(turns) > 1 and len(pairs) < _MAX_PAIRS:
        run, is_new = turns.pop()
        if turns[-1][1] != is_new:
            other, _ = turns.pop()
            pairs.append((other, run) if is_new else (run, other))
    possible = min(len(base_runs), len(new_runs), _MAX_PAIRS)
    return pairs if len(pairs) >= max(2, 0.75 * possible) else []


@np.errstate(all="ignore")
def side_by_side(history: History, pairs: Sequence[Sequence[Sequence[int]]]) -> Contrasts:
    """From each device's pairs of runs. Their order was random, so no drift has to be allowed."""
    runs = np.full((2, len(pairs), max(map(len, pairs))), -1)
    for row, own in enumerate(pairs):
        runs[:, row, : len(own)] = np.transpose(own[::-1])
    tracks = history.runs.track[runs[:, :, 0]]
    base, new = (history.by_track.of_runs(tracks[side], runs[side]) for side in (0, 1))
    summary = robust.trimmed(history.results.score[new] - history.results.score[base])
    return Contrasts(
        *(history.runs.host[runs[0, :, 0]], tracks[0], tracks[1], base, new),
        difference=summary.mean,
        variance=np.maximum(summary.variance, LEAST_VARIANCE) / summary.size,
        freedom=summary.freedom.astype(np.float64),
        paired=True,
    )


def shares(flags: Mask, window: Ints) -> Floats:
    """Per metric, the share of a window's results that are flagged."""
    return np.asarray(flags[window].sum((0, 2)) / (window >= 0).sum((0, 2)))
