"""Hosts, devices, drivers and metrics: finding the key of one, or giving a new one its row."""

import itertools
import secrets
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from clfleet_collector.store.results import Connection
from clfleet_proto.identity import device_id, driver_id, named_host_id, shown_names
from clfleet_proto.v1.results_pb2 import Device, Driver, Result
from clfleet_proto.vocabulary import BETTER_WORDS, MAX_NAME_CHARS


def as_map(pairs: Mapping[str, str]) -> dict[str, list[str]]:
    """The form that DuckDB takes for a MAP whatever the keys are, even `key` and `value`."""
    keys = sorted(pairs)
    return {"key": keys, "value": [pairs[key] for key in keys]}


class Registry:
    """The writer's copy of those tables. After a failed transaction, make a new one."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._hosts = {n.lower(): (i, n) for i, n in self._rows("host_id, name", "hosts")}
        self._devices: dict[str, int] = {}
        self._device_names: defaultdict[str, set[str]] = defaultdict(set)
        self._models: dict[str, str] = {}
        columns = "device_key, device_id, host_id, name, model, model_id"
        for key, identity, host_id, name, model, model_id in self._rows(columns, "devices"):
            self._devices[identity] = key
            self._device_names[host_id].add(name)
            self._models[model_id] = model
        self._drivers: dict[tuple[str, ...], int] = {
            r[1:]: r[0] for r in self._rows("driver_key, driver_id, label", "drivers")
        }
        self._metrics = {r[1:]: r[0] for r in self._rows("*", "metrics")}

    def new_host(self, wanted: str, labels: Mapping[str, str]) -> tuple[str, str]:
        """Return its id and its name, which gets a number if another host has the wanted one."""
        numbered = (f"{wanted[: MAX_NAME_CHARS - 10]}-{n}" for n in itertools.count(2))
        name = next(n for n in itertools.chain([wanted], numbered) if n.lower() not in self._hosts)
        return self._add_host(secrets.token_hex(8), name, labels)

    def named_host(self, name: str) -> tuple[str, str]:
        """The id and name of the host that is so called, which is made if there is none."""
        return self._hosts.get(name.lower()) or self._add_host(named_host_id(name), name, {})

    def device_key(self, host_id: str, device: Device) -> int:
        identity = device_id(host_id, device.locator)
        if identity not in self._devices:
            taken = self._device_names[host_id]
            numbered = (f"{device.type}{n}" for n in itertools.count())
            name = next(n for n in itertools.chain([device.name], numbered) if n not in taken)
            model = device.model
            if device.model_id:
                model = self._models.setdefault(device.model_id, model)
            key = len(self._devices) + 1
            row = (
                key,
                identity,
                host_id,
                name,
                device.type,
                model,
                device.model_id,
                device.locator,
            )
            self._insert("devices", *row)
            self._devices[identity] = key
            taken.add(name)
        return self._devices[identity]

    def driver_key(self, driver: Driver) -> int:
        identity = (driver_id(driver), driver.label)
        if identity not in self._drivers:
            key = self._drivers[identity] = len(self._drivers) + 1
            described = (driver.platform, driver.version, driver.label, as_map(driver.parts))
            self._insert("drivers", key, identity[0], "", *described)
            self._name_drivers()
        return self._drivers[identity]

    def metric_key(self, result: Result) -> int:
        identity = (result.metric, result.version, result.unit, BETTER_WORDS[result.better])
        if (key := self._metrics.get(identity)) is None:
            key = self._metrics[identity] = len(self._metrics) + 1
            self._insert("metrics", key, *identity)
        return int(key)

    def _add_host(self, host_id: str, name: str, labels: Mapping[str, str]) -> tuple[str, str]:
        self._insert("hosts", host_id, name, as_map(labels), None)
        self._hosts[name.lower()] = (host_id, name)
        return host_id, name

    def _name_drivers(self) -> None:
        columns = "driver_key, name, driver_id, platform, coalesce(nullif(label, ''), version)"
        rows = self._rows(columns, "drivers")
        for row, name in zip(rows, shown_names([row[2:] for row in rows]), strict=True):
            if name != row[1]:
                query = "UPDATE store.drivers SET name = ? WHERE driver_key = ?"
                self._connection.execute(query, [name, row[0]])

    def _rows(self, columns: str, table: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(f"SELECT {columns} FROM store.{table}").fetchall()

    def _insert(self, table: str, *row: object) -> None:
        with self._connection.appender(f"store.{table}") as appender:
            appender.append_row(*row)
