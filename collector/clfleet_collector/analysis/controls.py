"""Subtracting what happened over the same days on hosts that kept their driver."""

from typing import NamedTuple

import numpy as np

from clfleet_collector.analysis import robust
from clfleet_collector.analysis.arrays import Floats, Ints
from clfleet_collector.analysis.contrasts import Contrasts
from clfleet_collector.analysis.history import LEAST_SLACK_MS, OK, SLACK_SHARE, History

# In a large rollout each host gets a few controls, and they take turns so that all are used.
_FEWEST_EACH, _MOST_EACH, _COMPARISONS = 3, 32, 512
# A control that spans less of a window than this, beside the one that spans most, is left out.
_LEAST_COVER = 0.7


class Controlled(NamedTuple):
    # [host, seat, metric]: the host's difference less that of the control in that seat.
    difference: Floats
    # [host, seat]: the control's host, or -1.
    control: Ints
    # Per metric, how often the controls failed while the others had the new driver.
    failure_rate: Floats


def _slack_ms(times_ms: Ints) -> int:
    """How far apart two runs may be, and still count as made at the same time."""
    gaps = np.diff(times_ms)
    return max(int(max(np.median(gaps), gaps.max() / 4) * SLACK_SHARE), LEAST_SLACK_MS)


def _choose(history: History, contrasts: Contrasts, rows: Ints) -> tuple[Ints, Ints]:
    """Rows of (contrast, the control's track, seat, slack), and each seat's host."""
    runs, hosts = history.runs, int(rows.max()) + 1
    tracks = np.unique(runs.track)
    first, last = (end[tracks] for end in history.track_ends)
    begin_ms, end_ms, owner = runs.time_ms[first], runs.time_ms[last], runs.host[first]
    each = int(np.clip(_COMPARISONS // hosts, _FEWEST_EACH, _MOST_EACH))
    seats = np.full((hosts, each), -1)
    chosen: list[tuple[int, int, int, int]] = []
    # Runs made side by side are each other's control.
    for contrast, row in enumerate(() if contrasts.paired else rows):
        windows = (side[contrast, history.alike[0]] for side in (contrasts.base, contrasts.new))
        sides = [np.unique(history.times(window[window >= 0])) for window in windows]
        if not (sides[0].size and sides[1].size):
            continue
        early, late = sorted(sides, key=lambda times: times[0])
        slack = _slack_ms(np.concatenate([early, late]))
        spanned = len(early) - np.searchsorted(early, begin_ms - slack)
        spanned = np.minimum(spanned, np.searchsorted(late, end_ms + slack, "right"))
        spanned[
            (owner == contrasts.host[contrast]) | (begin_ms >= late[0]) | (end_ms <= early[-1])
        ] = 0
        fit = np.flatnonzero(spanned >= max(1, _LEAST_COVER * spanned.max()))
        if seats[row, 0] < 0:
            willing = np.unique(owner[fit])
            taken = np.roll(willing, -row * each)[:each]
            seats[row, : len(taken)] = taken
        for seat, host in enumerate(seats[row]):
            # Each of a host's devices is set against one of the control's, another each time.
            if host >= 0 and (own := fit[owner[fit] == host]).size:
                chosen.append((contrast, tracks[own[contrast % len(own)]], seat, slack))
    return np.array(chosen, np.int64).reshape(-1, 4), seats


def subtract(history: History, contrasts: Contrasts, rows: Ints) -> Controlled:
    """Each run is set against the control's nearest. `rows` numbers the contrasts' hosts from 0."""
    chosen, seats = _choose(history, contrasts, rows)
    contrast, track, seat, slack = chosen.T
    results = history.results

    def against_control(own: Ints) -> tuple[Floats, Ints]:
        beside = history.by_track.nearest(track, own, slack)
        return robust.trimmed_mean(results.score[own] - results.score[beside]), beside

    before, beside_base = against_control(contrasts.base[contrast])
    after, beside_new = against_control(contrasts.new[contrast])
    # One run of a control that stands on both sides tells nothing of what changed.
    informative = robust.highest(beside_base) != robust.highest(beside_new)
    places = rows[contrast] * seats.shape[1] + seat
    by_seat = robust.mean_by(places, np.where(informative, after - before, np.nan), seats.size)
    failures = (results.status[beside_new] > OK).sum(0).sum(-1)
    rate = failures / np.maximum((beside_new >= 0).sum(0).sum(-1), 1)
    return Controlled(by_seat.reshape(*seats.shape, -1), seats, rate)
