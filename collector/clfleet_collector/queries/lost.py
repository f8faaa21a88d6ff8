"""Devices that no driver lists any more."""

from typing import NamedTuple

from clfleet_collector.queries.statements import statement
from clfleet_collector.store.results import Connection


class Lost(NamedTuple):
    device_key: int
    # The driver that it last ran under, and the one of that platform that its host has now.
    driver_key: int
    new_key: int | None
    problem: str | None
    # Whether a driver has changed or complained.
    by_a_driver: bool
    time_ms: int
    metric_keys: list[int]
    host: str
    device: str
    model: str
    host_id: str
    device_id: str


def lost_devices(connection: Connection) -> list[Lost]:
    return list(map(Lost._make, connection.execute(statement("lost")).fetchall()))
