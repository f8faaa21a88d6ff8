"""The store's runs and results as arrays, for the analysis."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from clfleet_collector.analysis.history import OK, History, Ints, Mask, Results, Runs
from clfleet_collector.queries.selection import Keys, Selection
from clfleet_collector.queries.statements import statement
from clfleet_collector.store.registry import DeviceRow, DriverRow
from clfleet_collector.store.results import Connection
from clfleet_proto.vocabulary import CUSTOM_PROFILE

LARGE_RUNS = 10_000
_RESULTS = """
SELECT run_key, metric_key, enum_code(status) + 1 AS status, coalesce(value, 0) AS value,
       coalesce(contains(flags, 'throttled'), false) AS throttled,
       coalesce(size_bytes, 0) AS size_bytes, hash(variant) AS variant
FROM store.measurements SEMI JOIN wanted_runs USING (run_key)
WHERE run_key BETWEEN $first AND $last AND {metrics}
    AND NOT coalesce(contains(flags, 'busy'), false)
"""


class MetricRow(NamedTuple):
    key: int
    name: str
    version: int
    unit: str
    better: str


def numbered(*columns: Any) -> Ints:
    """Small numbers that are equal where all the columns are."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        distinct, places = np.unique(column, return_inverse=True)
        codes = np.unique(codes * len(distinct) + places, return_inverse=True)[1]
    return codes


def is_large(chosen: Mask) -> bool:
    """Whether to load only those of these runs that can matter."""
    return int(chosen.sum()) > LARGE_RUNS


def ends(runs: Mapping[str, Ints], first: int, last: int) -> Mask:
    """Those among the first or the last few of their kind, in their epoch and baseline."""
    groups = numbered(runs["epoch"], runs["baseline"], runs["kind"])
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.asarray((rank < first) | (rank >= sizes[groups] - last))


@dataclass(frozen=True)
class Slice:
    """Some runs with their results. Beside what the analysis sees, it has what names them."""

    history: History
    metrics: list[MetricRow]
    # Per run, the columns of timeline.sql.
    runs: dict[str, Ints]
    # Per result.
    size_bytes: Ints
    variant: Ints

    def retracked(self, track: Ints) -> "Slice":
        history = replace(self.history, runs=self.history.runs._replace(track=track))
        return replace(self, history=history)


class Timeline:
    """All runs up to the selection's end that have its tags, of all hosts: any may be a control."""

    def __init__(
        self, connection: Connection, selection: Selection, metric_keys: Keys = None
    ) -> None:
        """A verdict needs all metrics, whatever is selected: only `metric_keys` narrows them."""
        self.connection = connection
        self._results_sql = _RESULTS.format(metrics=Selection(metric_keys=metric_keys).metrics())
        self.devices = {row[0]: DeviceRow(*row) for row in self._rows("*", "devices")}
        self.drivers = {r[0]: DriverRow(*r) for r in self._rows("* EXCLUDE parts", "drivers")}
        self.metrics = {row[0]: MetricRow(*row) for row in self._rows("*", "metrics")}
        self.host_names: dict[str, str] = dict(self._rows("host_id, name", "hosts"))
        conditions = [c for c in selection.run_conditions if "$since" not in c]
        parameters = {name: v for name, v in selection.parameters.items() if name != "since"}
        sql = statement("timeline", where=" AND ".join(conditions) or "true")
        found = connection.execute(sql, {"custom": CUSTOM_PROFILE, **parameters}).fetchnumpy()
        self.runs: dict[str, Ints] = {name: np.asarray(c, np.int64) for name, c in found.items()}
        for table, rows, columns in (
            ("device_key", self.devices, ("host_id", "model")),
            ("driver_key", self.drivers, ("id", "platform")),
        ):
            for column in columns:
                codes = np.zeros(max(rows, default=0) + 1, np.int64)
                codes[list(rows)] = numbered([getattr(row, column) for row in rows.values()])
                self.runs["driver_id" if column == "id" else column] = codes[self.runs[table]]

    def groups(self, *columns: str) -> Iterator[Mask]:
        codes = numbered(*(self.runs[column] for column in columns))
        return (codes == code for code in range(codes.max(initial=-1) + 1))

    def load(self, chosen: Mask) -> Slice:
        runs = {name: column[chosen] for name, column in self.runs.items()}
        keys = runs["run_key"]
        self.connection.register("wanted_runs", {"run_key": keys})
        bounds = {"first": int(keys.min()), "last": int(keys.max())}
        found: Any = self.connection.execute(self._results_sql, bounds).fetchnumpy()
        self.connection.unregister("wanted_runs")

        run_of = np.zeros(keys.max() - keys.min() + 1, np.int64)
        run_of[keys - keys.min()] = np.arange(len(keys))
        present = np.bincount(found["metric_key"]) > 0
        metrics = [self.metrics[key] for key in np.flatnonzero(present).tolist()]
        metric = (np.cumsum(present) - 1)[found["metric_key"]]
        sign = np.array([1 if row.better == "higher" else -1 for row in metrics])
        # A zero has no logarithm, and counts as a run that measured nothing.
        usable = (found["status"] == OK) & (found["value"] > 0)
        score = np.log(np.where(usable, found["value"], np.nan)) * sign[metric]
        results = Results.of(
            run_of[found["run_key"] - keys.min()],
            metric,
            score,
            found["status"],
            found["throttled"],
        )
        device = numbered(runs["device_key"], runs["platform"], runs["baseline"])
        track = numbered(runs["epoch"], runs["baseline"])
        described = Runs(runs["time_ms"], runs["host_id"], device, track, runs["kind"])
        history = History(described, results, len(metrics))
        return Slice(history, metrics, runs, found["size_bytes"], found["variant"])

    def _rows(self, columns: str, table: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(f"SELECT {columns} FROM store.{table}").fetchall()
