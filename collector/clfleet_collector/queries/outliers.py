"""`query outliers`."""

from collections.abc import Iterator

import numpy as np

from clfleet_collector.analysis import outliers
from clfleet_collector.analysis.history import WINDOW_RUNS, Mask
from clfleet_collector.analysis.verdicts import percent
from clfleet_collector.queries import circumstances
from clfleet_collector.queries.known import Known
from clfleet_collector.queries.lost import lost_devices
from clfleet_collector.queries.selection import Selection
from clfleet_collector.queries.timeline import Slice, Timeline, ends, is_large
from clfleet_collector.store.results import Connection
from clfleet_proto.table import Record, Table, iso_time
from clfleet_proto.v1.admin_pb2 import QueryRequest
from clfleet_proto.vocabulary import OUTLIER_THRESHOLD_PCT

COLUMNS = (
    *("host", "device", "model", "metric", "change_pct", "peers", "kind", "since", "differs"),
    *("platform", "driver", "known", "finding", "host_id", "device_id", "driver_id"),
)
_VALUED = ("trails", "fell", "throttles")


def records(connection: Connection, request: QueryRequest, selection: Selection) -> list[Record]:
    """The worst device first. Peers come from the whole fleet, whatever is selected."""
    timeline, known = Timeline(connection, selection), Known(connection)
    threshold = (
        request.threshold_pct if request.HasField("threshold_pct") else OUTLIER_THRESHOLD_PCT
    )
    runs, lost = timeline.runs, lost_devices(connection, selection)
    until_ms = request.selector.until_unix_ms or np.inf
    present = (runs["replaced_ms"] < 0) | (runs["replaced_ms"] > until_ms)
    present &= ~np.isin(runs["device_key"], [one.device_key for one in lost])
    query = "SELECT device_key FROM store.devices JOIN store.hosts USING (host_id) WHERE retired"
    present &= ~np.isin(runs["device_key"], connection.execute(query).fetchall())
    rows = [
        row
        for group in timeline.groups("model", "platform")
        if any(map(selection.has_device, np.unique(runs["device_key"][group & present])))
        for row in _of_group(timeline, group & present, selection, threshold)
    ]
    rows += [
        _about(timeline, one.device_key, one.driver_key)
        | {
            "metric": "",
            "change_pct": None,
            "peers": 0,
            "kind": "gone",
            "since": iso_time(one.time_ms),
        }
        for one in lost
        if not one.by_a_driver and selection.has_driver(one.driver_key)
    ]
    rows = [row for row in rows if row["since"] >= iso_time(request.selector.since_unix_ms)]
    worst: dict[str, float] = {}
    for row in rows:
        subject, identity = "{host} {device}".format_map(row), (row["device_id"], row["platform"])
        row |= known.columns(subject, identity, row, valued=row["kind"] in _VALUED)
        worst[subject] = min(worst.get(subject, 0), row["severity_pct"])
    return sorted(
        rows, key=lambda r: (worst[r["subject"]], r["subject"], r["driver"], r["severity_pct"])
    )


def table(connection: Connection, request: QueryRequest, selection: Selection) -> Table:
    return Table.of(COLUMNS, records(connection, request, selection))


def _about(timeline: Timeline, device_key: int, driver_key: int) -> Record:
    device, driver = timeline.devices[device_key], timeline.drivers[driver_key]
    return {
        "host": timeline.host_names[device.host_id],
        "device": device.name,
        "model": device.model,
        "platform": driver.platform,
        "driver": driver.name,
        "host_id": device.host_id,
        "device_id": device.id,
        "driver_id": driver.id,
    }


def _of_group(
    timeline: Timeline, chosen: Mask, selection: Selection, threshold: float
) -> list[Record]:
    """Of a long history only the ends are judged; the middle dates what they show."""
    runs = timeline.runs
    judged = chosen.copy()
    if is_large(chosen):
        own = {name: runs[name][chosen] for name in ("epoch", "baseline", "kind")}
        judged[chosen] = ends(own, WINDOW_RUNS, WINDOW_RUNS + outliers.RECENT_RUNS)
    rows = list(_of_model(timeline, timeline.load(judged), selection, threshold))
    ids = {row["device_id"] for row in rows}
    flagged = np.isin(
        runs["device_key"], [key for key, d in timeline.devices.items() if d.id in ids]
    )
    if (middles := chosen & flagged & ~judged).any():
        return list(_of_model(timeline, timeline.load(judged | middles), selection, threshold))
    return rows


def _of_model(
    timeline: Timeline, loaded: Slice, selection: Selection, threshold: float
) -> Iterator[Record]:
    history, runs = loaded.history, loaded.runs
    # An epoch's last run, and so its track since the latest baseline.
    last_runs = np.array(
        list({epoch: n for n, epoch in enumerate(runs["epoch"].tolist())}.values())
    )
    tracks, drivers = history.runs.track[last_runs], runs["driver_id"][last_runs]
    last_run_of = dict(zip(tracks.tolist(), last_runs.tolist(), strict=True))
    newest = {row.name: row for row in sorted(loaded.metrics, key=lambda row: row.version)}
    found = [
        (outlier, last)
        for outlier in (
            outliers.find(history, tracks, drivers, threshold) if loaded.metrics else ()
        )
        if selection.has_device(runs["device_key"][last := last_run_of[outlier.track]])
        and selection.has_driver(runs["driver_key"][last])
        and selection.has_metric((metric := loaded.metrics[outlier.metric]).key)
        and metric.version == newest[metric.name].version
    ]
    wanted = [*last_runs, *(outlier.good_run for outlier, _ in found)] if found else []
    contexts = circumstances.of_runs(timeline.connection, runs["run_key"][wanted])
    usual = {
        driver: circumstances.usual(
            [contexts[key] for key in runs["run_key"][last_runs[drivers == driver]]]
        )
        for driver in {runs["driver_id"][last] for _, last in found}
    }
    for outlier, last in found:
        now = contexts[int(runs["run_key"][last])]
        earlier = contexts[runs["run_key"][outlier.good_run]] if outlier.good_run >= 0 else {}
        changed = circumstances.differences(earlier, now)
        unlike = circumstances.differences(usual[runs["driver_id"][last]], now)
        differs = [
            *(f"{text} before" for text in changed),
            *(f"{text} on its peers" for text in unlike if text not in changed),
            *["its peers fell too"] * outlier.shared,
        ]
        yield _about(timeline, int(runs["device_key"][last]), int(runs["driver_key"][last])) | {
            "metric": loaded.metrics[outlier.metric].name,
            "change_pct": percent(outlier.change),
            "peers": outlier.peers,
            "kind": outlier.kind,
            "since": iso_time(int(runs["time_ms"][outlier.since_run])),
            "differs": "; ".join(differs) or None,
        }
