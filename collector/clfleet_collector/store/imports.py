"""Taking in staged rows: finding their hosts, devices and drivers, and storing what is new."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from clfleet_collector.store import annotations
from clfleet_collector.store.annotations import Note
from clfleet_collector.store.registry import Registry
from clfleet_collector.store.results import Connection
from clfleet_proto.errors import BadInput
from clfleet_proto.identity import device_id, named_host_id
from clfleet_proto.v1.admin_pb2 import Imported
from clfleet_proto.v1.results_pb2 import MetricInfo, Target

_MATCH, _INSERT = (
    Path(__file__).with_name(f"import_{n}.sql").read_text() for n in ("match", "insert")
)


class Foreign(NamedTuple):
    """A device under a driver, as a file tells it. What it does not tell is empty."""

    target: Target
    host: str
    device_is_named: bool
    # Of the host, the device and the driver.
    ids: tuple[str, str, str]
    labels: dict[str, str]
    notes: list[Note]


class Staged(NamedTuple):
    # Its columns `target` and `metric` are places in these lists.
    rows_file: Path
    targets: Sequence[Foreign]
    metrics: Sequence[MetricInfo]
    locate: Callable[[int], str]


class _Adoption:
    """Ids decide where they are given. Otherwise names find what the store has, or make it."""

    def __init__(self, connection: Connection, registry: Registry) -> None:
        self._connection = connection
        self._registry = registry
        self._merged: dict[str, str] = dict(
            connection.execute("FROM store.former_hosts").fetchall()
        )
        # Of each device that has run under just one.
        self._platforms: dict[int, str] = dict(
            connection.execute(
                "SELECT device_key, min(platform) FROM store.runs JOIN store.drivers"
                " USING (driver_key) GROUP BY ALL HAVING min(platform) = max(platform)"
            ).fetchall()
        )

    def keys(self, foreign: Foreign) -> tuple[int, int]:
        host_id = self._host(foreign)
        device_key = self._device(foreign, host_id)
        for note in foreign.notes:
            annotations.add_note(self._connection, host_id, note)
        return device_key, self._driver(foreign, device_key)

    def _host(self, foreign: Foreign) -> str:
        given = self._merged.get(foreign.ids[0], foreign.ids[0])
        if self._registry.has_host(given):
            return given
        if given in ("", named_host_id(foreign.host)):
            return self._registry.named_host(foreign.host, foreign.labels)[0]
        return self._registry.new_host(foreign.host, foreign.labels, given)[0]

    def _device(self, foreign: Foreign, host_id: str) -> int:
        device, given = foreign.target.device, foreign.ids[1]
        owned = self._registry.devices_of(host_id)
        if found := [row for row in owned if row.id == given]:
            return found[0].key
        if not device.locator and (not given or self._registry.has_device(given)):
            alike = [row for row in owned if row.model == device.model]
            if foreign.device_is_named:
                device.locator = f"named:{device.name}:{device.model}"
                alike = [d for d in alike if device.name == d.name or device.locator == d.locator]
            if len(alike) > 1:
                raise BadInput(
                    f"{foreign.host} has several {device.model}; add the column device, "
                    f"with one of {', '.join(row.name for row in alike)}"
                )
            if alike:
                return alike[0].key
        device.locator = device.locator or f"named:{given}:{device.model}"
        # An id that was derived from another host's is no id of this one's device.
        moved = device_id(foreign.ids[0], device.locator) == given and foreign.ids[0] != host_id
        keep = not (moved or self._registry.has_device(given))
        return self._registry.device_key(host_id, device, given * keep)

    def _driver(self, foreign: Foreign, device_key: int) -> int:
        driver, given = foreign.target.driver, foreign.ids[2]
        if not driver.parts:
            driver.platform = driver.platform or self._platforms.get(device_key, "")
            if key := self._registry.driver_named(
                driver.platform, driver.label or driver.version, given
            ):
                return key
            if self._registry.has_driver(given):
                driver.label = driver.label or driver.version
        return self._registry.driver_key(driver, given)


def store(connection: Connection, registry: Registry, staged: Staged, first_key: int) -> Imported:
    """Within a transaction. New runs get keys from `first_key` on."""
    devices, drivers = zip(*map(_Adoption(connection, registry).keys, staged.targets), strict=True)
    metrics = [registry.metric_key(m.name, m.version, m.unit, m.better) for m in staged.metrics]
    registry.flush()
    file = {"file": str(staged.rows_file)}
    keys = {"devices": list(devices), "drivers": list(drivers), "metrics": metrics}
    connection.execute(_MATCH, {**file, **keys, "first_key": first_key}).fetchall()
    query = "SELECT line, conflict FROM incoming WHERE conflict NOT NULL ORDER BY line LIMIT 1"
    for line, cause in connection.execute(query).fetchall():
        raise BadInput(f"{staged.locate(line)}: {cause}")
    for statement in _INSERT.split(";\n"):
        connection.execute(statement, file).fetchall()
    added, runs, total = connection.execute(
        "SELECT count(*), count(DISTINCT run_key), (SELECT count(*) FROM read_parquet($file))"
        " FROM incoming WHERE is_new",
        file,
    ).fetchall()[0]
    connection.execute("DROP TABLE incoming")
    return Imported(results=added, runs=runs, already_there=total - added)
