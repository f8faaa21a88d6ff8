"""`query outliers`."""

import itertools
from collections.abc import Iterator, Mapping

from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.known import Known
from clfleet_collector.queries.lost import lost_devices
from clfleet_collector.queries.memos import RUN_MARK, Memo, Memos
from clfleet_collector.queries.selection import Selection
from clfleet_proto.table import Record, Table, iso_time
from clfleet_proto.vocabulary import OUTLIER_THRESHOLD_PCT

COLUMNS = (
    *("host", "device", "model", "metric", "change_pct", "peers", "kind", "since", "differs"),
    *("platform", "driver", "known", "finding", "host_id", "device_id", "driver_id"),
)
_VALUED = ("trails", "fell", "throttles")
# Per model and platform, what changes with any run, baseline or absence.
_STAMPS = f"""
SELECT model, platform, sum(hash(
    marks, device_key IN (SELECT unnest($absent::INTEGER[])),
    (SELECT list(time ORDER BY time) FROM store.notes n WHERE baseline AND n.host_id = d.host_id)
))::VARCHAR
FROM (SELECT device_key, driver_key, sum({RUN_MARK}) AS marks FROM store.runs GROUP BY ALL)
JOIN store.devices d USING (device_key) JOIN store.drivers USING (driver_key)
GROUP BY ALL
"""
_RETIRED = "SELECT device_key FROM store.devices JOIN store.hosts USING (host_id) WHERE retired"


def table(inquiry: Inquiry) -> Table:
    return Table.of(COLUMNS, records(inquiry))


def records(inquiry: Inquiry) -> list[Record]:
    """The worst device first. Peers come from the whole fleet, whatever is selected."""
    with inquiry.snapshot() as memos:
        connection, selection = inquiry.connection, inquiry.selection
        lost = lost_devices(connection, Selection(parameters=selection.parameters))
        absent = {one.device_key for one in lost} | {
            key for (key,) in connection.execute(_RETIRED).fetchall()
        }
        rows = [
            row for row in _found(inquiry, memos, absent) if selection.has_metric(row["metric_key"])
        ]
        gone = {"metric": "", "change_pct": None, "peers": 0, "kind": "gone", "differs": None}
        rows += [
            gone
            | {"device_key": one.device_key, "driver_key": one.driver_key, "since_ms": one.time_ms}
            for one in lost
            if not one.by_a_driver
        ]
        rows = [
            row | _names(inquiry, row)
            for row in rows
            if selection.has_device(row["device_key"])
            and selection.has_driver(row["driver_key"])
            and row["since_ms"] >= selection.since_ms
        ]
        known = Known(connection)
    worst: dict[str, float] = {}
    for row in rows:
        subject, identity = "{host} {device}".format_map(row), (row["device_id"], row["platform"])
        row |= known.columns(subject, identity, row, valued=row["kind"] in _VALUED)
        worst[subject] = min(worst.get(subject, 0), row["severity_pct"])
    return sorted(
        rows,
        key=lambda r: (
            worst[r["subject"]],
            r["subject"],
            r["driver"],
            r["severity_pct"],
            r["metric"],
        ),
    )


def _found(inquiry: Inquiry, memos: Memos, absent: set[int]) -> Iterator[Record]:
    """Of the selected models. Only those whose runs have changed are read."""
    selection, models = inquiry.selection, inquiry.selected_models()
    threshold_pct = inquiry.threshold_pct(OUTLIER_THRESHOLD_PCT)
    stamps = inquiry.connection.execute(_STAMPS, {"absent": list(absent)}).fetchall()
    wanted = {
        (model, platform): Memo(
            (model, platform, threshold_pct, selection.run_conditions),
            repr((marks, selection.parameters)).encode(),
        )
        for model, platform, marks in sorted(stamps)
        if model in models
    }

    def find(groups: set[tuple[str, str]]) -> Mapping[tuple[str, str], object]:
        from clfleet_collector.queries.screening import screen

        return screen(inquiry, groups, absent, threshold_pct)

    return itertools.chain.from_iterable(memos.recall(wanted, find).values())


def _names(inquiry: Inquiry, row: Record) -> Record:
    device, driver = inquiry.devices[row["device_key"]], inquiry.drivers[row["driver_key"]]
    return {
        "host": inquiry.host_names[device.host_id],
        "device": device.name,
        "model": device.model,
        "platform": driver.platform,
        "driver": driver.name,
        "since": iso_time(row["since_ms"]),
        "host_id": device.host_id,
        "device_id": device.id,
        "driver_id": driver.id,
    }
