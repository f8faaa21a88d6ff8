"""The small tables, read whole: hosts, devices, drivers and metrics."""

from typing import NamedTuple

from clfleet_collector.store.results import Connection


class DeviceRow(NamedTuple):
    key: int
    id: str
    host_id: str
    name: str
    type: str
    model: str
    model_id: str
    locator: str


class DriverRow(NamedTuple):
    key: int
    id: str
    name: str
    platform: str
    version: str
    label: str


class MetricRow(NamedTuple):
    key: int
    name: str
    version: int
    unit: str
    better: str


def host_names(connection: Connection) -> dict[str, str]:
    return dict(connection.execute("SELECT host_id, name FROM store.hosts").fetchall())


def device_rows(connection: Connection) -> dict[int, DeviceRow]:
    return {row[0]: DeviceRow(*row) for row in connection.execute("FROM store.devices").fetchall()}


def driver_rows(connection: Connection) -> dict[int, DriverRow]:
    rows = connection.execute("SELECT * EXCLUDE parts FROM store.drivers").fetchall()
    return {row[0]: DriverRow(*row) for row in rows}


def metric_rows(connection: Connection) -> dict[int, MetricRow]:
    return {row[0]: MetricRow(*row) for row in connection.execute("FROM store.metrics").fetchall()}
