"""`query findings`."""

from collections import defaultdict

from clfleet_proto.findings import findings
from clfleet_proto.table import Record, Table

_COLUMNS = (
    *(
        "host",
        "device",
        "model",
        "platform",
        "driver",
        "topic",
        "finding",
        "device_id",
        "driver_id",
    ),
)


def of_comparison(comparison: Table) -> Table:
    """The findings of each device and driver in `query compare`, given all metrics."""
    devices: defaultdict[tuple[str, str], list[Record]] = defaultdict(list)
    for record in comparison.records():
        devices[record["device_id"], record["driver_id"]].append(record)
    return Table.of(
        _COLUMNS,
        (
            results[0] | {"topic": topic, "finding": statement}
            for results in devices.values()
            for topic, statement in findings(results)
        ),
    )
