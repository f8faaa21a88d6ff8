"""Turning a user's selector into conditions on the store's keys."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from clfleet_collector.store.results import Connection
from clfleet_proto import globs
from clfleet_proto.errors import BadInput
from clfleet_proto.table import utc_moment
from clfleet_proto.v1.admin_pb2 import Selector

_SEE_DEVICES = "collector query devices"
_SEE_METRICS = "agent bench --list"
_FEW_KEYS = 16
# None selects all.
type Keys = set[Any] | None


@dataclass
class Selection:
    host_ids: Keys = None
    device_keys: Keys = None
    driver_keys: Keys = None
    metric_keys: Keys = None
    run_keys: Keys = None
    since_ms: int = 0
    # Further conditions on store.runs, and their parameters.
    run_conditions: list[str] = field(default_factory=list)
    parameters: dict[str, object] = field(default_factory=dict)

    def devices(self) -> str:
        """SQL for a row that has device_key and driver_key."""
        return (
            f"{among('device_key', self.device_keys)} AND {among('driver_key', self.driver_keys)}"
        )

    def runs(self) -> str:
        """SQL for a row of store.runs."""
        since = [f"time >= epoch_ms({self.since_ms})"] * bool(self.since_ms)
        return " AND ".join(
            [self.devices(), among("run_key", self.run_keys), *since, *self.run_conditions]
        )

    def metrics(self) -> str:
        return among("metric_key", self.metric_keys)

    def results(self) -> str:
        """SQL for a row that has run_key and metric_key. No other run's results are then read."""
        return (
            f"run_key IN (SELECT run_key FROM store.runs WHERE {self.runs()}) AND {self.metrics()}"
        )

    def has_host(self, host_id: str) -> bool:
        return self.host_ids is None or host_id in self.host_ids

    def has_device(self, key: object) -> bool:
        return self.device_keys is None or key in self.device_keys

    def has_driver(self, key: object) -> bool:
        return self.driver_keys is None or key in self.driver_keys

    def has_metric(self, key: object) -> bool:
        return self.metric_keys is None or key in self.metric_keys


def among(column: str, keys: Collection[Any] | None) -> str:
    if keys is None:
        return "true"
    listed = ", ".join(str(int(key)) for key in sorted(keys))
    if len(keys) > _FEW_KEYS:
        # DuckDB skips blocks by a join's keys far better than by a long list.
        return f"{column} IN (SELECT unnest('[{listed}]'::BIGINT[]))"
    return f"{column} IN ({listed})" if listed else "false"


def _both(first: Keys, second: Keys) -> Keys:
    return second if first is None else first if second is None else first & second


def names_devices(selector: Selector) -> bool:
    """Whether it says more than which hosts."""
    return bool(selector.devices or selector.models or selector.type or names_drivers(selector))


def names_drivers(selector: Selector) -> bool:
    return bool(selector.platforms or selector.drivers)


def _matching(
    connection: Connection, noun: str, patterns: Sequence[str], query: str, see: str = _SEE_DEVICES
) -> Keys:
    """The keys of the rows, given as (key, name...), that have a matching name."""
    if not patterns:
        return None
    named = connection.execute(query).fetchall()
    # Ids are matched whole, so that `--host '*a'` does not find one that ends in a.
    ids = {row[-1] for row in named}
    loose = [pattern for pattern in patterns if pattern not in ids]
    names = globs.choose(noun, loose, {name for row in named for name in row[1:-1] if name}, see)
    exact = ids.intersection(patterns)
    return {row[0] for row in named if names.intersection(row[1:-1]) or row[-1] in exact}


def driver_keys(connection: Connection, patterns: Sequence[str]) -> Keys:
    query = "SELECT driver_key, name, version, label, driver_id FROM store.drivers"
    return _matching(connection, "driver", patterns, query, "collector query drivers")


def resolve(connection: Connection, selector: Selector) -> Selection:
    """A pattern, label or tag that matches nothing in the store is an error, as it is a typo."""

    def rows(query: str) -> list[tuple[Any, ...]]:
        return connection.execute(query).fetchall()

    matching = partial(_matching, connection)
    selection = Selection(since_ms=selector.since_unix_ms)
    selection.host_ids = _both(
        matching("host", selector.hosts, "SELECT host_id, name, host_id FROM store.hosts"),
        _labelled(rows("SELECT host_id, labels FROM store.hosts"), selector.labels)
        if selector.labels
        else None,
    )
    for noun, patterns, columns in (
        ("device", selector.devices, "name, device_id"),
        ("model", selector.models, "model, NULL"),
    ):
        found = matching(noun, patterns, f"SELECT device_key, {columns} FROM store.devices")
        selection.device_keys = _both(selection.device_keys, found)
    if selector.type or selection.host_ids is not None:
        devices = rows("SELECT device_key, host_id, type FROM store.devices")
        found = {k for k, h, t in devices if selection.has_host(h) and selector.type in ("", t)}
        selection.device_keys = _both(selection.device_keys, found)
    query = "SELECT driver_key, platform, NULL FROM store.drivers"
    platforms = matching("platform", selector.platforms, query)
    selection.driver_keys = _both(platforms, driver_keys(connection, selector.drivers))
    query = "SELECT metric_key, name, NULL FROM store.metrics"
    selection.metric_keys = matching("stored metric", selector.metrics, query, _SEE_METRICS)
    _narrow_runs(connection, selector, selection)
    return selection


def _labelled(hosts: Iterable[tuple[Any, ...]], wanted: Mapping[str, str]) -> Keys:
    labelled = [(i, {key.lower(): value for key, value in labels.items()}) for i, labels in hosts]
    chosen: Keys = None
    for key, pattern in wanted.items():
        values = {i: labels[key.lower()] for i, labels in labelled if key.lower() in labels}
        found = {host_id for host_id, value in values.items() if globs.matches(value, pattern)}
        if not found:
            raise BadInput(f"no host has the label {key}={pattern}; see `{_SEE_DEVICES}`")
        chosen = _both(chosen, found)
    return chosen


def _narrow_runs(connection: Connection, selector: Selector, selection: Selection) -> None:
    def require(condition: str, **parameters: object) -> None:
        selection.run_conditions.append(condition)
        selection.parameters |= parameters

    if selector.HasField("until_unix_ms"):
        require("time <= $until", until=utc_moment(selector.until_unix_ms))
    if selector.job_id:
        require("job_id = $job", job=selector.job_id)
    for n, (key, pattern) in enumerate(selector.tags.items()):
        rows = connection.execute("SELECT DISTINCT tags[?] FROM store.runs", [key]).fetchall()
        values = [v for (v,) in rows if v is not None and globs.matches(v, pattern)]
        if not values:
            raise BadInput(f"no run has the tag {key}={pattern}; see `collector query jobs`")
        require(f"tags[$key{n}] IN $values{n}", **{f"key{n}": key, f"values{n}": values})
