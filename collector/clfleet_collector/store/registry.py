"""Hosts, devices, drivers and metrics: finding the key of one, or giving a new one its row."""

import secrets
from collections import defaultdict
from collections.abc import Mapping

from clfleet_collector.store.names import free_name
from clfleet_collector.store.results import Connection
from clfleet_collector.store.tables import (
    DeviceRow,
    DriverRow,
    device_rows,
    driver_rows,
    host_names,
    metric_rows,
)
from clfleet_proto.identity import device_id, driver_id, named_host_id, shown_names
from clfleet_proto.v1.results_pb2 import Device, Driver
from clfleet_proto.vocabulary import BETTER_WORDS, MAX_NAME_CHARS


def as_map(pairs: Mapping[str, str]) -> dict[str, list[str]]:
    """The form that DuckDB takes for a MAP whatever the keys are, even `key` and `value`."""
    keys = sorted(pairs)
    return {"key": keys, "value": [pairs[key] for key in keys]}


class Registry:
    """The writer's copy of those tables. Call `flush` before a commit; after a failure, drop it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._unwritten: defaultdict[str, list[tuple[object, ...]]] = defaultdict(list)
        self._hosts = {n.lower(): (i, n) for i, n in host_names(connection).items()}
        self._host_ids = {host_id for host_id, _ in self._hosts.values()}
        self._devices: dict[str, int] = {}
        self._owned: defaultdict[str, list[DeviceRow]] = defaultdict(list)
        self._models: dict[str, str] = {}
        self._last_device_key = 0
        for row in device_rows(connection).values():
            self._remember(row)
        self._drivers = {(row.id, row.label): row for row in driver_rows(connection).values()}
        self._metrics = {row[1:]: key for key, row in metric_rows(connection).items()}

    def flush(self) -> None:
        for table, rows in self._unwritten.items():
            with self._connection.appender(f"store.{table}") as appender:
                appender.append_rows(rows)
        if "drivers" in self._unwritten:
            self._name_drivers()
        self._unwritten.clear()

    def has_host(self, host_id: str) -> bool:
        return host_id in self._host_ids

    def new_host(
        self, wanted: str, labels: Mapping[str, str], host_id: str = ""
    ) -> tuple[str, str]:
        """Return its id and its name, which gets a number if another host has the wanted one."""
        name = free_name(wanted, self._hosts, f"{wanted[: MAX_NAME_CHARS - 10]}-")
        host_id = host_id if host_id and not self.has_host(host_id) else secrets.token_hex(8)
        self._unwritten["hosts"].append((host_id, name, as_map(labels), None, False))
        self._hosts[name.lower()] = (host_id, name)
        self._host_ids.add(host_id)
        return host_id, name

    def named_host(self, name: str, labels: Mapping[str, str]) -> tuple[str, str]:
        """The id and name of the host that is so called, which is made if there is none."""
        return self._hosts.get(name.lower()) or self.new_host(name, labels, named_host_id(name))

    def has_device(self, identity: str) -> bool:
        return identity in self._devices

    def devices_of(self, host_id: str) -> list[DeviceRow]:
        return self._owned[host_id]

    def device_key(self, host_id: str, device: Device, identity: str = "") -> int:
        """`identity` is the id that another store gave it."""
        owned = self._owned[host_id]
        if known := [row for row in owned if row.locator == device.locator]:
            return known[0].key
        row = DeviceRow(
            self._last_device_key + 1,
            identity or device_id(host_id, device.locator),
            host_id,
            free_name(device.name, {row.name for row in owned}, device.type, 0),
            device.type,
            self._models.get(device.model_id, device.model),
            device.model_id,
            device.locator,
        )
        self._unwritten["devices"].append(row)
        self._remember(row)
        return row.key

    def has_driver(self, identity: str) -> bool:
        return any(row.id == identity for row in self._drivers.values())

    def driver_named(self, platform: str, name: str, identity: str = "") -> int | None:
        """The one driver that is shown so, if there is just one."""
        keys = [
            row.key
            for row in self._drivers.values()
            if name in (row.name, row.label or row.version)
            and (row.id == identity if identity else row.platform == platform)
        ]
        return keys[0] if len(keys) == 1 else None

    def driver_key(self, driver: Driver, identity: str = "") -> int:
        known = (identity or driver_id(driver), driver.label)
        if known not in self._drivers:
            described = (driver.platform, driver.version, driver.label)
            row = self._drivers[known] = DriverRow(len(self._drivers) + 1, known[0], "", *described)
            self._unwritten["drivers"].append((*row, as_map(driver.parts)))
        return self._drivers[known].key

    def metric_key(self, name: str, version: int, unit: str, better: int) -> int:
        identity = (name, version, unit, BETTER_WORDS[better])
        if (key := self._metrics.get(identity)) is None:
            key = self._metrics[identity] = len(self._metrics) + 1
            self._unwritten["metrics"].append((key, *identity))
        return key

    def _remember(self, row: DeviceRow) -> None:
        self._devices[row.id] = row.key
        self._owned[row.host_id].append(row)
        self._last_device_key = max(self._last_device_key, row.key)
        if row.model_id:
            self._models[row.model_id] = row.model

    def _name_drivers(self) -> None:
        rows = list(self._drivers.values())
        names = shown_names([(row.id, row.platform, row.label or row.version) for row in rows])
        changed = [
            row._replace(name=n) for row, n in zip(rows, names, strict=True) if n != row.name
        ]
        self._drivers |= {(row.id, row.label): row for row in changed}
        self._connection.execute(
            "UPDATE store.drivers SET name = n.name"
            " FROM (SELECT unnest(?) AS key, unnest(?) AS name) n WHERE driver_key = n.key",
            [[row.key for row in changed], [row.name for row in changed]],
        )
