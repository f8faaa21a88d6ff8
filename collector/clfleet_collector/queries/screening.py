"""Looking for outliers among the devices of some models."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from clfleet_collector.analysis import outliers
from clfleet_collector.analysis.arrays import Ints, ends_by
from clfleet_collector.analysis.history import WINDOW_RUNS, percent
from clfleet_collector.analysis.outliers import Suspect
from clfleet_collector.queries import circumstances
from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.timeline import Columns, Timeline, epoch_tracks, some, tracked
from clfleet_collector.store.tables import MetricRow
from clfleet_proto.table import Record

# A model and a platform.
type Group = tuple[str, str]
# Suspects' whole histories are read in parts of about this many runs.
_RUNS_AT_ONCE = 10_000


def screen(
    inquiry: Inquiry, groups: set[Group], absent: set[int], threshold_pct: float
) -> dict[Group, list[Record]]:
    """`absent` has the keys of the devices that are no one's peers."""
    timeline = inquiry.timeline(inquiry.devices_of({model for model, _ in groups}))
    found: dict[Group, list[Record]] = {group: [] for group in groups}
    until_ms = inquiry.request.selector.until_unix_ms or np.inf
    for runs in timeline.groups():
        group = (
            inquiry.devices[runs["device_key"][0]].model,
            inquiry.drivers[runs["driver_key"][0]].platform,
        )
        present = (runs["replaced_ms"] < 0) | (runs["replaced_ms"] > until_ms)
        present &= ~np.isin(runs["device_key"], list(absent))
        if group in groups and present.any():
            runs = some(runs, present)
            found[group] = _Screen(timeline, tracked(runs, epoch_tracks(runs))).records(
                threshold_pct
            )
    return found


class _Dated(NamedTuple):
    suspect: Suspect
    metric: MetricRow
    first_bad_run: int
    # The one before it, or -1.
    good_run: int


class _Screen:
    def __init__(self, timeline: Timeline, runs: Columns) -> None:
        self._timeline, self._runs = timeline, runs
        _, self._last = ends_by(runs["track"])
        # Of each device and driver, the track since its latest baseline.
        latest = {
            (runs["device_key"][n], runs["build"][n]): n for n in np.sort(self._last).tolist()
        }
        self._last_runs: Ints = np.array(list(latest.values()))

    def records(self, threshold_pct: float) -> list[Record]:
        runs = self._runs
        dated = {
            (d.suspect.track, d.metric): d for d in self._dated(*self._suspects(threshold_pct))
        }
        if not dated:
            return []
        last_runs, key = self._last_runs, runs["run_key"]
        wanted = [*last_runs, *(one.good_run for one in dated.values())]
        contexts = circumstances.of_runs(self._timeline.inquiry.connection, key[wanted])
        last_keys, last_builds = key[last_runs], runs["build"][last_runs]
        usual = {
            build: circumstances.usual([contexts[k] for k in last_keys[last_builds == build]])
            for build in {runs["build"][self._last[track]] for track, _ in dated}
        }
        records = []
        for suspect, metric, since, good in dated.values():
            last = self._last[suspect.track]
            now = contexts[int(key[last])]
            changed = circumstances.differences(contexts[key[good]] if good >= 0 else {}, now)
            unlike = circumstances.differences(usual[runs["build"][last]], now)
            differs = [
                *(f"{text} before" for text in changed),
                *(f"{text} on its peers" for text in unlike if text not in changed),
                *["its peers fell too"] * suspect.shared,
            ]
            records.append(
                {
                    "device_key": int(runs["device_key"][last]),
                    "driver_key": int(runs["driver_key"][last]),
                    "metric_key": metric.key,
                    "metric": metric.name,
                    "change_pct": percent(suspect.change),
                    "peers": suspect.peers,
                    "kind": suspect.kind,
                    "since_ms": int(runs["time_ms"][since]),
                    "differs": "; ".join(differs) or None,
                }
            )
        return records

    def _suspects(self, threshold_pct: float) -> tuple[list[Suspect], list[MetricRow]]:
        """From the two ends of each track, in each metric's newest version."""
        runs, last_runs = self._runs, self._last_runs
        ends = (runs["before"] < WINDOW_RUNS) | (runs["after"] < WINDOW_RUNS + outliers.RECENT_RUNS)
        history, metrics, _ = self._timeline.load(some(runs, ends))
        if not metrics:
            return [], []
        newest = {row.name: row.version for row in sorted(metrics, key=lambda row: row.version)}
        found = outliers.suspects(
            history, runs["track"][last_runs], runs["build"][last_runs], threshold_pct
        )
        return [
            s for s in found if metrics[s.metric].version == newest[metrics[s.metric].name]
        ], metrics

    def _dated(self, suspects: Sequence[Suspect], metrics: Sequence[MetricRow]) -> Iterator[_Dated]:
        """Those that their whole tracks bear out."""
        track = self._runs["track"]
        sizes = np.bincount(track) * np.isin(
            np.arange(len(self._last)), [s.track for s in suspects]
        )
        part_of = np.cumsum(sizes) // _RUNS_AT_ONCE
        for part in {part_of[s.track] for s in suspects}:
            own = [s for s in suspects if part_of[s.track] == part]
            places = np.flatnonzero(np.isin(track, [s.track for s in own]))
            history, loaded, _ = self._timeline.load(
                some(self._runs, places), {metrics[s.metric].key for s in own}
            )
            number = {metric: n for n, metric in enumerate(loaded)}
            for suspect in own:
                metric = metrics[suspect.metric]
                if onset := outliers.onset(history, suspect._replace(metric=number[metric])):
                    yield _Dated(
                        suspect, metric, *(int(places[run]) if run >= 0 else -1 for run in onset)
                    )
