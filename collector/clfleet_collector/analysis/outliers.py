"""Devices that trail their peers, fell from their own past, or began to fail or throttle."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clfleet_collector.analysis import robust
from clfleet_collector.analysis.arrays import Floats, Ints, Mask
from clfleet_collector.analysis.contrasts import with_machine_noise
from clfleet_collector.analysis.history import ABSENT, OK, UNSUPPORTED, WINDOW_RUNS, WRONG, History
from clfleet_proto.vocabulary import STATUS_WORDS

# A device is judged by its last few runs, and nearly all of them must agree.
RECENT_RUNS = 3
# In deviations. A fleet has some hundred thousand series, and their tails are heavy.
_PEER_LIMIT, _OWN_LIMIT = 4.5, 6.0
# How far healthy cards of one model lie apart, and what that counts for against a few peers.
_USUAL_SPREAD, _USUAL_SPREAD_FREEDOM = 0.017, 4
# Of the degrees of freedom of a standard deviation, the share that a robust one has.
_SPREAD_EFFICIENCY = 0.37
_FEWEST_PEERS = 2
_NOISY_MACHINE = 0.02
# A smaller fall that the peers share is the room's doing, and no machine's.
_SHARED_FALL = 0.1


class Suspect(NamedTuple):
    track: int
    metric: int
    # "trails", "fell", "throttles", or a status.
    kind: str
    # On the log scale, against the peers if it trails them, else against its past.
    change: float
    peers: int
    shared: bool = False
    # For one that trails or fell, the score below which a run shows it.
    limit: float = -np.inf
    # It counts even if the device has always been so.
    is_evident: bool = True


def _behind_peers(recent: Floats, noise: Floats, least: float) -> tuple[Floats, Mask, Ints]:
    """Of the devices under one driver, given as [device, metric, run]."""
    level = robust.median(recent).T
    peers = robust.count(level) - 1
    freedom = _SPREAD_EFFICIENCY * peers
    spread = robust.spread(level)
    blended = (freedom * spread**2 + _USUAL_SPREAD_FREEDOM * _USUAL_SPREAD**2) / (
        freedom + _USUAL_SPREAD_FREEDOM
    )
    spread = np.fmax(np.fmax(spread, np.sqrt(blended)), np.sqrt(robust.median(noise.T)))
    # With few peers, what all metrics show is the better guide.
    spread = np.fmax(spread, robust.median(spread))
    limit = np.maximum(_PEER_LIMIT * spread * np.sqrt(1 + 2 / peers), least)
    gaps = recent - robust.median(level)[:, None]
    # One run alone has to show twice as much.
    limit = limit * np.where(robust.count(recent) > 1, 1, 2)
    steady = ~(gaps > -limit[..., None] / 2).any(-1)
    gap = robust.median(gaps)
    return gap, (gap < -limit) & steady & (peers >= _FEWEST_PEERS), peers


def _below_itself(
    recent: Floats, past: Floats, noise: Floats, least: float
) -> tuple[Floats, Mask, Mask]:
    """The fall, whether it is one, and whether the peers share it."""
    was = robust.median(past)
    fall = robust.median(recent) - was
    common = np.where(
        robust.count(fall.T) > _FEWEST_PEERS + 1, np.minimum(robust.median(fall.T), 0), 0
    )
    limit = np.maximum(_OWN_LIMIT * np.sqrt(noise) * (1 + 4 / robust.count(past)), least)
    steady = ~(recent[..., -2:] - was[..., None] > -limit[..., None] / 2).any(-1)
    told = steady & (robust.count(past) >= 3) & (robust.count(recent[..., -2:]) == 2)
    # A machine that is noisy throughout has bad spells, and it takes more runs to tell one.
    calm = robust.median(noise)[:, None] < _NOISY_MACHINE**2
    told &= calm | (
        (robust.count(past) == WINDOW_RUNS) & (recent - was[..., None] < -limit[..., None]).all(-1)
    )
    own = fall - common < -limit
    return fall, told & (own | (fall < -np.maximum(limit, _SHARED_FALL))), ~own


def onset(history: History, suspect: Suspect) -> tuple[int, int] | None:
    """The run at which it most plausibly turned bad, and the one before or -1. None clears it."""
    results, series = history.results, history.by_track.whole(suspect.track, suspect.metric)
    if suspect.kind in ("trails", "fell"):
        series = series[results.status[series] == OK]
        bad = results.score[series] < suspect.limit
    else:
        bad = (
            results.throttled[series]
            if suspect.kind == "throttles"
            else results.status[series] > OK
        )
    first = int(np.argmin(np.cumsum([0, *np.where(bad, 2, -1)])[: np.flatnonzero(bad)[-1] + 1]))
    if suspect.is_evident or (first and bad[:first].mean() < 0.25):
        return int(results.run[series[first]]), int(results.run[series[first - 1]]) if first else -1
    return None


@np.errstate(all="ignore")
def suspects(history: History, tracks: Ints, drivers: Ints, threshold_pct: float) -> list[Suspect]:
    """Among the devices' present tracks, each under the driver given beside it.

    Only the tracks' ends are read. Of two in one series, the later goes first.
    """
    results, least = history.results, -float(np.log1p(-min(threshold_pct, 99) / 100))
    latest = history.by_track.window(tracks, last=True, size=WINDOW_RUNS + RECENT_RUNS)
    now, lately = latest[..., -RECENT_RUNS:], latest[..., :-RECENT_RUNS]
    first = history.by_track.window(tracks, last=False)
    first = np.where((first[..., None] == now[..., None, :]).any(-1), -1, first)
    recent, pasts = results.score[now], [results.score[first], results.score[lately]]
    # The quieter window, since a fall within the other is no noise.
    noise = with_machine_noise(np.fmin(*(robust.trimmed(past).variance for past in pasts)))
    noise = np.fmax(noise, robust.median(noise.T))

    gap, trails = np.full(noise.shape, np.nan), np.zeros(noise.shape, bool)
    peers, peers_work = np.zeros(noise.shape, np.int64), np.zeros(noise.shape, bool)
    for driver in np.unique(drivers):
        own = drivers == driver
        gap[own], trails[own], peers[own] = _behind_peers(recent[own], noise[own], least)
        last_status = results.status[now[own, :, -1]]
        peers_work[own] = (last_status == OK).sum(0) > (last_status > OK).sum(0)
    early, late = (_below_itself(recent, past, noise, least) for past in pasts)
    fall, fell, shared = (np.where(early[1], a, b) for a, b in zip(early, late, strict=True))

    def slow() -> Iterator[Suspect]:
        level = robust.median(recent)
        for row, m in np.argwhere((trails | fell) & (results.status[now[..., -1]] == OK)).tolist():
            drop = fall[row, m] if fell[row, m] else gap[row, m]
            kind, change = ("trails", gap[row, m]) if trails[row, m] else ("fell", drop)
            is_shared = bool(fell[row, m] and shared[row, m] and not trails[row, m])
            yield Suspect(
                tracks[row],
                m,
                kind,
                change,
                int(peers[row, m]),
                is_shared,
                level[row, m] - drop / 2,
            )

    def troubled() -> Iterator[Suspect]:
        status = results.status[now]
        failing = ((status > OK).sum(-1) >= 2) & (status[..., -1] > OK) | (status == WRONG).any(-1)
        throttling = results.throttled[now].sum(-1) >= 2
        # What a device has lacked from its first run to its last is no news.
        lacking = np.isin(
            results.status[np.concatenate([first, latest], -1)], (ABSENT, UNSUPPORTED)
        ).all(-1)
        for row, m in np.argwhere((failing & ~lacking) | (throttling & ~trails & ~fell)).tolist():
            worst = WRONG if WRONG in status[row, m] else int(status[row, m, -1])
            kind, change = (
                (STATUS_WORDS[worst], np.nan) if failing[row, m] else ("throttles", fall[row, m])
            )
            unlike_peers = failing[row, m] and peers_work[row, m] and worst != UNSUPPORTED
            yield Suspect(
                tracks[row], m, kind, change, max(int(peers[row, m]), 0), is_evident=unlike_peers
            )

    return [*slow(), *troubled()]
