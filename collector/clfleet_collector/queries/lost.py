"""Devices that no driver lists any more."""

from typing import NamedTuple

from clfleet_collector.queries.selection import Selection
from clfleet_collector.queries.statements import statement
from clfleet_collector.queries.timeline import Timeline


class Lost(NamedTuple):
    device_key: int
    # The driver that it last ran under, and the one of that platform that its host has now.
    driver_key: int
    new_key: int | None
    problem: str | None
    time_ms: int
    metric_keys: list[int]

    def by_a_driver(self, timeline: Timeline) -> bool:
        if self.new_key is None:
            return self.problem is not None
        return timeline.drivers[self.new_key].id != timeline.drivers[self.driver_key].id


def lost_devices(timeline: Timeline, selection: Selection) -> list[Lost]:
    """Inventories tell only of the present, so none if the selection ends earlier."""
    if "until" in selection.parameters:
        return []
    rows = timeline.connection.execute(statement("lost")).fetchall()
    return [lost for lost in map(Lost._make, rows) if selection.has_device(lost.device_key)]
