"""`query outliers`."""

from collections.abc import Iterator, Mapping

from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.known import Known
from clfleet_collector.queries.memos import Memo
from clfleet_proto.table import Record, Table, iso_time
from clfleet_proto.vocabulary import OUTLIER_THRESHOLD_PCT
lazy from clfleet_collector.queries.screening import screen

COLUMNS = (
    *("host", "device", "model", "metric", "change_pct", "peers", "kind", "since", "differs"),
    *("platform", "driver", "known", "finding", "host_id", "device_id", "driver_id"),
)
_VALUED = ("trails", "fell", "throttles")
_RETIRED = "SELECT device_key FROM store.devices JOIN store.hosts USING (host_id) WHERE retired"


def table(inquiry: Inquiry) -> Table:
    with inquiry.snapshot():
        return Table.of(COLUMNS, records(inquiry))


def records(inquiry: Inquiry) -> list[Record]:
    """The worst device first. Peers come from the whole fleet, whatever is selected."""
    selection, known = inquiry.selection, Known(inquiry.connection)
    rows = [row for row in _found(inquiry) if selection.has_metric(row["metric_key"])]
    gone = {"metric": "", "change_pct": None, "peers": 0, "kind": "gone", "differs": None}
    rows += [
        gone | {"device_key": one.device_key, "driver_key": one.driver_key, "since_ms": one.time_ms}
        for one in inquiry.lost
        if not one.by_a_driver
    ]
    rows = [
        row | _names(inquiry, row)
        for row in rows
        if selection.has_device(row["device_key"])
        and selection.has_driver(row["driver_key"])
        and row["since_ms"] >= selection.since_ms
    ]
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


def _found(inquiry: Inquiry) -> Iterator[Record]:
    """Of the selected models. Only those whose runs have changed are read."""
    selection, models = inquiry.selection, inquiry.selected_models()
    threshold_pct = inquiry.threshold_pct(OUTLIER_THRESHOLD_PCT)
    absent = {one.device_key for one in inquiry.lost}
    absent |= {key for (key,) in inquiry.connection.execute(_RETIRED).fetchall()}
    wanted = {
        (model, platform): Memo(
            (model, platform, threshold_pct, selection.run_conditions),
            repr((mark, sorted(absent & inquiry.by_model[model]), selection.parameters)).encode(),
        )
        for (model, platform), mark in inquiry.marks.items()
        if model in models
    }

    def find(groups: set[tuple[str, str]]) -> Mapping[tuple[str, str], object]:
        return screen(inquiry, groups, absent, threshold_pct)

    return (*rows for rows in inquiry.memos.recall(wanted, find).values())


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
