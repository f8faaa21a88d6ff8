"""`query findings`."""

from clfleet_collector.queries import measurements
from clfleet_collector.queries.inquiry import Inquiry
from clfleet_proto.findings import findings
from clfleet_proto.table import Table, grouped

_COLUMNS = (
    *("host", "device", "model", "platform", "driver"),
    *("topic", "finding", "device_id", "driver_id"),
)


def table(inquiry: Inquiry) -> Table:
    """Of each device and driver in `query compare`, given all of its selected metrics."""
    latest = measurements.compare(inquiry, inquiry.selection).records()
    return Table.of(
        _COLUMNS,
        (
            results[0] | {"topic": topic, "finding": statement}
            for results in grouped(latest, "device_id", "driver_id")
            for topic, statement in findings(results)
        ),
    )
