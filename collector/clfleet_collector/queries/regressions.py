"""`query regressions`, and `query drivers` with a base and a new driver."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from clfleet_collector.analysis.history import OK, WINDOW_RUNS
from clfleet_collector.analysis.verdicts import Verdict, judge
from clfleet_collector.queries import circumstances, rollouts
from clfleet_collector.queries.known import Known
from clfleet_collector.queries.lost import Lost, lost_devices
from clfleet_collector.queries.rollouts import Rollout
from clfleet_collector.queries.selection import Selection, driver_keys
from clfleet_collector.queries.timeline import Timeline
from clfleet_collector.store.results import Connection
from clfleet_proto.console.text import counted, some_of
from clfleet_proto.errors import BadInput
from clfleet_proto.table import Record, Table, iso_time
from clfleet_proto.v1.admin_pb2 import QueryRequest
from clfleet_proto.vocabulary import DRIVER_THRESHOLD_PCT, VERDICTS

COLUMNS = (
    *("model", "metric", "from_driver", "to_driver", "verdict"),
    *("change_pct", "ci_low_pct", "ci_high_pct", "hosts", "controls"),
    *("note", "caveat", "platform", "changed", "no_data", "open", "known", "finding"),
    *("from_driver_id", "to_driver_id"),
)
_NO_DRIVER = "none"
_NAMED = 5
# A shape has changed when the one that mostly won has become rare.
_MOSTLY, _RARELY = 0.6, 0.2


def records(connection: Connection, request: QueryRequest, selection: Selection) -> list[Record]:
    """Worst first, a rollout at a time. Findings have the columns that `ack` needs as well."""
    timeline = Timeline(connection, selection)
    threshold = request.threshold_pct if request.HasField("threshold_pct") else DRIVER_THRESHOLD_PCT
    lost = [lost for lost in lost_devices(connection, selection) if lost.by_a_driver]
    if request.name == "drivers":
        base, new = sides(timeline, request, selection)
        found = rollouts.between(timeline, selection, base, new)
        lost = [
            x for x in lost if x.driver_key in new or (x.driver_key in base and x.new_key in new)
        ]
    else:
        found = rollouts.in_history(
            timeline, selection, request.selector.since_unix_ms, in_use=request.in_use
        )
        lost = [
            x for x in lost if selection.has_driver(x.driver_key) or selection.has_driver(x.new_key)
        ]
    rows = {
        _key(r): r for rollout in found for r in _Judged(timeline, rollout, threshold).records()
    }
    for row in _lost_records(timeline, lost):
        rows[_key(row)] = rows.get(_key(row), row) | {
            k: row[k] for k in ("verdict", "note", "hosts")
        }

    wanted = {row.name for key, row in timeline.metrics.items() if selection.has_metric(key)}
    shown, known = [row for row in rows.values() if row["metric"] in wanted], Known(connection)
    for row in shown:
        row["known"] = False
        if row["verdict"] in ("regressed", "broken") or row["no_data"]:
            # Without the new driver, so that tomorrow's build does not raise it afresh.
            identity = (row["model"], row["from_driver_id"])
            subject = "{model}, from {from_driver}".format_map(row)
            row |= known.columns(subject, identity, row, valued=row["verdict"] == "regressed")
    return _worst_first(shown)


def table(connection: Connection, request: QueryRequest, selection: Selection) -> Table:
    return Table.of(COLUMNS, records(connection, request, selection))


def sides(timeline: Timeline, request: QueryRequest, selection: Selection) -> list[set[int]]:
    found = []
    for flag, pattern in (("--base", request.base), ("--new", request.new)):
        try:
            keys = set(
                filter(selection.has_driver, driver_keys(timeline.connection, [pattern]) or ())
            )
        except BadInput:
            if not (request.gate and flag == "--new"):
                raise
            keys = set()
        # A name goes before a version that some labelled build has too.
        rows = [timeline.drivers[key] for key in keys]
        rows = [r for r in rows if pattern == r.name] or rows
        rows = [r for r in rows if pattern.lower() == (r.label or r.version).lower()] or rows
        if len(names := sorted({row.label or row.version for row in rows})) > 1:
            raise BadInput(f"{flag} {pattern!r} could be {some_of(names, _NAMED)}; name one")
        found.append({row.key for row in rows})
    if found[0] & found[1]:
        raise BadInput("--base and --new are the same driver; see `collector query drivers`")
    return found


def _event(row: Record) -> tuple[str, ...]:
    return tuple(
        row[c] for c in ("model", "from_driver", "to_driver", "from_driver_id", "to_driver_id")
    )


def _key(row: Record) -> tuple[str, ...]:
    return (*_event(row), row["metric"])


def _worst_first(rows: list[Record]) -> list[Record]:
    rows.sort(
        key=lambda r: (VERDICTS.index(r["verdict"]), r["change_pct"] or 0, r["changed"], _key(r))
    )
    place: dict[tuple[str, ...], int] = {}
    for row in rows:
        place.setdefault(_event(row), len(place))
    return sorted(rows, key=lambda row: place[_event(row)])


def _about(timeline: Timeline, device_key: int, base_key: int, new_key: int | None) -> Record:
    base, new = timeline.drivers[base_key], timeline.drivers.get(new_key or 0)
    return {
        "model": timeline.devices[device_key].model,
        "platform": " to ".join(dict.fromkeys((base.platform, (new or base).platform))),
        "from_driver": base.name,
        "from_driver_id": base.id,
        "to_driver": new.name if new else _NO_DRIVER,
        "to_driver_id": new.id if new else "",
    }


def _lost_records(timeline: Timeline, lost: Iterable[Lost]) -> Iterator[Record]:
    hit: defaultdict[tuple[str, ...], list[tuple[Lost, Record]]] = defaultdict(list)
    for one in lost:
        about = _about(timeline, one.device_key, one.driver_key, one.new_key)
        for name in {timeline.metrics[key].name for key in one.metric_keys}:
            hit[(*_event(about), name)].append((one, about | {"metric": name}))
    for (first, row), *others in hit.values():
        devices = [timeline.devices[one.device_key] for one in (first, *(one for one, _ in others))]
        names = sorted(f"{timeline.host_names[d.host_id]} {d.name}" for d in devices)
        note = "; ".join(
            filter(None, (f"the device is gone: {some_of(names, _NAMED)}", first.problem))
        )
        yield (
            dict.fromkeys(COLUMNS)
            | row
            | {
                "verdict": "broken",
                "note": note,
                "hosts": len({device.host_id for device in devices}),
                "controls": 0,
                "changed": iso_time(first.time_ms),
                "no_data": False,
                "open": False,
            }
        )


class _Judged:
    def __init__(self, timeline: Timeline, rollout: Rollout, threshold_pct: float) -> None:
        self._timeline = timeline
        self._rollout = rollout
        self._verdicts = judge(rollout.runs.history, rollout.contrasts, threshold_pct)

    def records(self) -> Iterator[Record]:
        loaded, _, base_runs, new_runs = self._rollout
        runs = loaded.runs
        about = _about(
            self._timeline,
            runs["device_key"][new_runs[0]],
            *runs["driver_key"][[base_runs.max(), new_runs.max()]],
        )
        about["changed"] = iso_time(int(runs["time_ms"][np.maximum(base_runs, new_runs).min()]))
        about["caveat"] = self._caveat()
        about["last_changed_ms"] = int(runs["time_ms"][new_runs].max())
        # For the daemon: each device's host and locator, and whether more runs of it would count.
        devices = (self._timeline.devices[key] for key in runs["device_key"][new_runs])
        unfilled = ((self._rollout.contrasts.new >= 0).sum(-1).max(-1) < WINDOW_RUNS) & (
            runs["replaced_ms"][new_runs] < 0
        )
        about["devices"] = [
            (d.host_id, d.locator, u) for d, u in zip(devices, unfilled, strict=True)
        ]
        versions = defaultdict(list)
        for verdict in self._verdicts:
            versions[loaded.metrics[verdict.metric].name].append(verdict)
        for name, verdicts in versions.items():
            yield about | {"metric": name} | self._settled(verdicts)

    def _settled(self, versions: list[Verdict]) -> Record:
        """Of a metric's versions, the newest that both drivers ran speaks."""
        metrics, (_, contrasts, _, _) = self._rollout.runs.metrics, self._rollout
        versions.sort(key=lambda v: (metrics[v.metric].version, v.metric), reverse=True)
        both = [
            v
            for v in versions
            if (
                (contrasts.base[:, v.metric] >= 0).any(-1)
                & (contrasts.new[:, v.metric] >= 0).any(-1)
            ).any()
        ]
        verdict = (both or versions)[0]
        notes, no_data = [*verdict.notes, *self._shape_notes(verdict)], not verdict.has_new
        if not both and len(versions) > 1:
            new, old = (metrics[v.metric] for v in versions[:2])
            what = (
                f"version ({old.version}, {new.version})" if old.version != new.version else "unit"
            )
            notes, no_data = [f"the metric's {what} changed too, so it is not compared"], False
            verdict = verdict._replace(verdict="inconclusive", open=False)
        return verdict._asdict() | {
            "metric": metrics[verdict.metric].name,
            "note": "; ".join(notes) or None,
            "no_data": no_data and verdict.verdict == "inconclusive",
        }

    def _shape_notes(self, verdict: Verdict) -> Iterator[str]:
        loaded, contrasts, _, _ = self._rollout
        results = loaded.history.results
        base, new = (window[:, verdict.metric] for window in (contrasts.base, contrasts.new))
        base, new = (window[results.status[window] == OK] for window in (base, new))
        for column, values in (("variant", loaded.variant), ("size_bytes", loaded.size_bytes)):
            if not (base.size and new.size) or values[base[0]] == values[new[0]] == values[new[-1]]:
                continue
            (old, wins), (now, _) = (
                Counter(values[w].tolist()).most_common(1)[0] for w in (base, new)
            )
            if wins >= _MOSTLY * base.size and (values[new] == old).mean() <= _RARELY:
                was, became = (
                    self._cell(column, window[values[window] == value][0])
                    for window, value in ((base, old), (new, now))
                )
                if was and became:
                    what = "winning variant" if column == "variant" else "size in bytes"
                    yield f"the {what} changed too, from {was} to {became}"

    def _cell(self, column: str, result: int) -> object:
        loaded = self._rollout.runs
        if column == "size_bytes":
            return loaded.size_bytes[result] and f"{loaded.size_bytes[result]:,}"
        results = loaded.history.results
        keys = [
            int(loaded.runs["run_key"][results.run[result]]),
            loaded.metrics[results.metric[result]].key,
        ]
        query = "SELECT variant FROM store.measurements WHERE run_key = ? AND metric_key = ?"
        return self._timeline.connection.execute(query, keys).fetchall()[0][0]

    def _caveat(self) -> str | None:
        loaded, contrasts, base_runs, new_runs = self._rollout
        if contrasts.paired:
            return "measured side by side"
        keys = loaded.runs["run_key"][np.array([base_runs, new_runs])]
        contexts = circumstances.of_runs(self._timeline.connection, keys.flat)
        changed = {
            (text, host)
            for (base, new), host in zip(keys.T.tolist(), contrasts.host, strict=True)
            for text in circumstances.differences(contexts[base], contexts[new])
        }
        also = [
            f"{text} on {counted(hosts, 'host')}"
            for text, hosts in Counter(text for text, _ in sorted(changed)).most_common()
        ] + self._notes_between()
        parts = (
            []
            if any(v.controls for v in self._verdicts)
            else ["no controls, so whatever else changed then counts as the driver's doing"]
        )
        parts += [f"changed too: {some_of(also, _NAMED)}"] * bool(also)
        return "; ".join(parts) or None

    def _notes_between(self) -> list[str]:
        loaded, _, base_runs, new_runs = self._rollout
        query = "SELECT host_id, epoch_ms(time), text FROM store.notes ORDER BY time"
        notes = self._timeline.connection.execute(query).fetchall()
        spans = np.sort(loaded.runs["time_ms"][np.array([base_runs, new_runs])], 0).T.tolist()
        hosts = [self._timeline.devices[key].host_id for key in loaded.runs["device_key"][new_runs]]
        found = (
            f"{text!r} on {self._timeline.host_names[host]}"
            for host, (start, end) in zip(hosts, spans, strict=True)
            for owner, time_ms, text in notes
            if owner == host and start <= time_ms <= end
        )
        return list(dict.fromkeys(found))
