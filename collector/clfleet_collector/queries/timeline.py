"""The store's runs as arrays, and the results of some of them, for the analysis."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from clfleet_collector.analysis.arrays import Ints, Mask, numbered, places_by
from clfleet_collector.analysis.history import History, Results, Runs
from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.memos import RUN_MARK
from clfleet_collector.queries.selection import Keys, among
from clfleet_collector.queries.statements import statement
from clfleet_collector.store.results import registered
from clfleet_collector.store.tables import MetricRow
from clfleet_proto.vocabulary import CUSTOM_PROFILE

# Runs in time order: the columns of timeline.sql, and those that this module adds.
type Columns = dict[str, Ints]

_RESULTS = """
SELECT place::INTEGER AS run, metric_key, (enum_code(status) + 1)::TINYINT AS status,
       -- A zero has no logarithm, and counts as a run that measured nothing.
       coalesce(ln(nullif(value, 0)), 'nan') AS log_value,
       coalesce(contains(flags, 'throttled'), false) AS throttled {more}
FROM store.measurements JOIN wanted_runs USING (run_key)
WHERE {metrics} AND NOT store.is_busy(flags)
"""


def some(runs: Columns, chosen: Mask | Ints) -> Columns:
    return {name: column[chosen] for name, column in runs.items()}


def tracked(runs: Columns, track: Ints) -> Columns:
    """Adds the track, and how many runs with the same metrics come before and after on it."""
    groups = numbered(track, runs["metric_set"])
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    before = np.empty_like(order)
    before[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return runs | {"track": track, "before": before, "after": sizes[groups] - before - 1}


def epoch_tracks(runs: Columns) -> Ints:
    """A track for each epoch, and a new one at each baseline."""
    return numbered(runs["device_key"], runs["build"], runs["replaced_ms"], runs["baseline"])


class Slice(NamedTuple):
    """Some runs' results."""

    history: History
    metrics: list[MetricRow]
    # Per result, if asked for: small numbers that tell its shapes apart.
    shapes: dict[str, Ints]


class Timeline:
    """Some devices' runs up to the selection's end that have its tags. Any may be a control."""

    def __init__(self, inquiry: Inquiry, keys: set[int]) -> None:
        self.inquiry = inquiry
        devices, drivers, selection = inquiry.devices, inquiry.drivers, inquiry.selection
        sql = statement(
            "timeline",
            devices=among("device_key", None if len(keys) == len(devices) else keys),
            where=" AND ".join(selection.run_conditions) or "true",
            mark=RUN_MARK,
        )
        parameters = {"custom": CUSTOM_PROFILE, **selection.parameters}
        found = inquiry.connection.execute(sql, parameters).fetchnumpy()
        self.runs: Columns = {name: np.asarray(column, np.int64) for name, column in found.items()}
        for key, rows, name in (
            ("device_key", devices, "host_id"),
            ("device_key", devices, "model"),
            ("driver_key", drivers, "platform"),
        ):
            codes = np.zeros(max(rows, default=0) + 1, np.int64)
            codes[list(rows)] = numbered([getattr(row, name) for row in rows.values()])
            self.runs[name] = codes[self.runs[key]]

    def groups(self, *, by_platform: bool = True) -> Iterator[Columns]:
        """The runs of each model."""
        model, platform = self.runs["model"], self.runs["platform"] * by_platform
        codes = model * (platform.max(initial=0) + 1) + platform
        return (some(self.runs, places) for places in places_by(codes))

    def load(self, runs: Columns, metric_keys: Keys = None, *, shapes: bool = False) -> Slice:
        """The runs need their tracks. Results that are flagged busy are left out."""
        connection, names = self.inquiry.connection, ("variant", "size_bytes") * shapes
        sql = _RESULTS.format(
            metrics=among("metric_key", metric_keys),
            more="".join(f", (hash({name}) >> 33)::INTEGER AS {name}" for name in names),
        )
        wanted = {"run_key": runs["run_key"], "place": np.arange(len(runs["run_key"]))}
        with registered(connection, "wanted_runs", wanted):
            found: Any = connection.execute(sql).fetchnumpy()

        present = np.bincount(found["metric_key"]) > 0
        metrics = [self.inquiry.metrics[key] for key in np.flatnonzero(present).tolist()]
        metric = (np.cumsum(present, dtype=np.int32) - 1)[found.pop("metric_key")]
        score = found.pop("log_value")
        score *= np.array([1 if row.better == "higher" else -1 for row in metrics], np.int8)[metric]
        results = Results.of(
            found.pop("run"), metric, score, found.pop("status"), found.pop("throttled")
        )
        device = numbered(runs["device_key"], runs["platform"], runs["baseline"])
        described = Runs(runs["time_ms"], runs["host_id"], device, runs["track"], runs["kind"])
        return Slice(History(described, results, len(metrics)), metrics, found)
