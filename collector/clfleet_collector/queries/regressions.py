"""`query regressions`, and `query drivers` with a base and a new driver."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from clfleet_collector.queries import rollouts
from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.known import Known
from clfleet_collector.queries.lost import Lost, lost_devices
from clfleet_collector.queries.memos import Memo, Memos
from clfleet_collector.queries.rollouts import Rollout
from clfleet_collector.queries.selection import driver_keys
from clfleet_collector.queries.timeline import Timeline
from clfleet_proto.console.text import some_of
from clfleet_proto.errors import BadInput
from clfleet_proto.table import Record, Table, iso_time
from clfleet_proto.vocabulary import BAD_VERDICTS, DRIVER_THRESHOLD_PCT, VERDICTS

COLUMNS = (
    *("model", "metric", "from_driver", "to_driver", "verdict"),
    *("change_pct", "ci_low_pct", "ci_high_pct", "hosts", "controls"),
    *("note", "caveat", "platform", "changed", "no_data", "open", "known", "finding"),
    *("from_driver_id", "to_driver_id"),
)
_CELLS = (
    *("metric", "verdict", "change_pct", "ci_low_pct", "ci_high_pct"),
    *("hosts", "controls", "note", "no_data", "open"),
)
_NO_DRIVER = "none"
_NAMED = 5


def table(inquiry: Inquiry) -> Table:
    return Table.of([*COLUMNS, *["count"] * inquiry.request.brief], records(inquiry))


def records(inquiry: Inquiry) -> list[Record]:
    """Worst first, a rollout at a time. Findings have the columns that `ack` needs as well."""
    with inquiry.snapshot() as memos:
        timeline = Timeline(inquiry, inquiry.devices_of(inquiry.selected_models()))
        found, lost = _in_question(timeline)
        is_selected = inquiry.selection.has_metric
        wanted = {row.name for key, row in inquiry.metrics.items() if is_selected(key)}
        gone = [row for row in _lost_records(inquiry, lost) if row["metric"] in wanted]
        with_losses, rows = set(map(_event, gone)), {}
        for rollout in found:
            about, verdicts = _judged(timeline, rollout, memos)
            verdicts = [cells for cells in verdicts if cells[0] in wanted]
            brief = inquiry.request.brief and _event(about) not in with_losses
            for cells in _folded(verdicts) if brief else map(_named, verdicts):
                rows[*_event(about), cells["metric"] or cells["verdict"]] = about | cells
        known = Known(inquiry.connection)
    for row in gone:
        key = (*_event(row), row["metric"])
        rows[key] = _with_loss(rows[key], row) if key in rows else row
    return _worst_first(row | _finding(row, known) for row in rows.values())


def _in_question(timeline: Timeline) -> tuple[Iterator[Rollout], list[Lost]]:
    inquiry, selection = timeline.inquiry, timeline.inquiry.selection
    lost = [one for one in lost_devices(inquiry.connection, selection) if one.by_a_driver]
    if inquiry.request.name != "drivers":
        lost = [x for x in lost if any(map(selection.has_driver, (x.driver_key, x.new_key)))]
        return rollouts.in_history(timeline), lost
    base, new = sides(inquiry)
    lost = [x for x in lost if x.driver_key in new or (x.driver_key in base and x.new_key in new)]
    return rollouts.between(timeline, base, new), lost


def _with_loss(judged: Record, lost: Record) -> Record:
    """What the other devices show must not hide behind the lost one, which may be known."""
    if judged["verdict"] in BAD_VERDICTS:
        return judged | {"note": "; ".join(filter(None, (judged["note"], lost["note"])))}
    return judged | {name: lost[name] for name in ("verdict", "note", "hosts", "gone")}


def _finding(row: Record, known: Known) -> Record:
    if not (row["verdict"] in BAD_VERDICTS or row["no_data"]):
        return {"known": False}
    # Without the new driver, so that tomorrow's build does not raise it afresh. A lost device is
    # another trouble, and knowing of it excuses no later regression.
    identity = (row["model"], row["from_driver_id"], *["gone"] * ("gone" in row))
    subject = "{model}, from {from_driver}".format_map(row)
    return known.columns(subject, identity, row, valued=row["verdict"] == "regressed")


def sides(inquiry: Inquiry) -> list[set[int]]:
    """The keys of the drivers that --base and --new name."""
    request, found = inquiry.request, []
    for flag, pattern in (("--base", request.base), ("--new", request.new)):
        try:
            keys = driver_keys(inquiry.connection, [pattern]) or set()
        except BadInput:
            if not (request.gate and flag == "--new"):
                raise
            keys = set()
        # A name goes before a version that some labelled build has too.
        rows = [inquiry.drivers[key] for key in keys if inquiry.selection.has_driver(key)]
        rows = [r for r in rows if pattern == r.name] or rows
        rows = [r for r in rows if pattern.lower() == (r.label or r.version).lower()] or rows
        if len(names := sorted({row.label or row.version for row in rows})) > 1:
            raise BadInput(f"{flag} {pattern!r} could be {some_of(names, _NAMED)}; name one")
        found.append({row.key for row in rows})
    if found[0] & found[1]:
        raise BadInput("--base and --new are the same driver; see `collector query drivers`")
    return found


def _event(row: Record) -> tuple[str, ...]:
    return (
        row["model"],
        row["from_driver"],
        row["to_driver"],
        row["from_driver_id"],
        row["to_driver_id"],
    )


def _worst_first(rows: Iterable[Record]) -> list[Record]:
    def badness(row: Record) -> tuple[object, ...]:
        return (
            VERDICTS.index(row["verdict"]),
            row["change_pct"] or 0,
            row["changed"],
            _event(row),
            row["metric"],
        )

    events = defaultdict(list)
    for row in sorted(rows, key=badness):
        events[_event(row)].append(row)
    return [row for own in events.values() for row in own]


def _named(cells: Sequence[Any]) -> Record:
    return dict(zip(_CELLS, cells, strict=True), count=1)


def _folded(verdicts: Iterable[Sequence[Any]]) -> Iterator[Record]:
    """The findings, and one row with no metric for all others that have the same verdict."""
    others = defaultdict(list)
    for cells in verdicts:
        if cells[1] in BAD_VERDICTS or cells[-2]:
            yield _named(cells)
        else:
            others[cells[1]].append(cells)
    for verdict, alike in others.items():
        _, _, changes, _, _, hosts, controls, *_ = zip(*alike, strict=True)
        worst = min((change for change in changes if change is not None), default=None)
        cells = ("", verdict, worst, None, None, max(hosts), max(controls), None, False, False)
        yield _named(cells) | {"count": len(alike)}


def _about(inquiry: Inquiry, device_key: int, base_key: int, new_key: int | None) -> Record:
    base, new = inquiry.drivers[base_key], inquiry.drivers.get(new_key or 0)
    return {
        "model": inquiry.devices[device_key].model,
        "platform": " to ".join(dict.fromkeys((base.platform, (new or base).platform))),
        "from_driver": base.name,
        "from_driver_id": base.id,
        "to_driver": new.name if new else _NO_DRIVER,
        "to_driver_id": new.id if new else "",
    }


def _lost_records(inquiry: Inquiry, lost: Iterable[Lost]) -> Iterator[Record]:
    hit: defaultdict[tuple[str, ...], list[tuple[Lost, Record]]] = defaultdict(list)
    for one in lost:
        about = _about(inquiry, one.device_key, one.driver_key, one.new_key)
        for name in {inquiry.metrics[key].name for key in one.metric_keys}:
            hit[(*_event(about), name)].append((one, about | {"metric": name}))
    for own in hit.values():
        (first, row), names = own[0], sorted(f"{one.host} {one.device}" for one, _ in own)
        notes = (f"the device is gone: {some_of(names, _NAMED)}", first.problem)
        yield (
            dict.fromkeys(COLUMNS)
            | row
            | {
                "verdict": "broken",
                "gone": True,
                "note": "; ".join(filter(None, notes)),
                "hosts": len({one.host_id for one, _ in own}),
                "controls": 0,
                "changed": iso_time(first.time_ms),
                "no_data": False,
                "open": False,
                "count": 1,
            }
        )


def _judged(timeline: Timeline, rollout: Rollout, memos: Memos) -> tuple[Record, list[list[Any]]]:
    """What all of a rollout's rows share, and each one's own cells."""
    inquiry, runs, base_runs, new_runs = (
        timeline.inquiry,
        rollout.runs,
        rollout.base_runs,
        rollout.new_runs,
    )
    threshold_pct = inquiry.threshold_pct(DRIVER_THRESHOLD_PCT)

    def judge(events: set[tuple[str, ...]]) -> dict[tuple[str, ...], Record]:
        from clfleet_collector.queries.judgement import Judgement

        return dict.fromkeys(events, Judgement(timeline, rollout).found(threshold_pct))

    keys = runs["device_key"][new_runs].tolist()
    about = _about(inquiry, keys[0], *runs["driver_key"][[base_runs.max(), new_runs.max()]])
    manner = (inquiry.request.name == "drivers", threshold_pct, inquiry.selection.run_conditions)
    memo = Memo((_event(about), keys, manner), rollout.stamp())
    (found,) = memos.recall({_event(about): memo}, judge).values()
    if found["verdicts"]:
        about["changed"] = iso_time(int(runs["time_ms"][np.maximum(base_runs, new_runs).min()]))
        about["caveat"] = "; ".join(_caveats(inquiry, rollout, found)) or None
    if found["verdicts"] and inquiry.request.in_use:
        # For the daemon: each device, and whether more runs of it would count.
        wanting = found["unfilled"] & (runs["replaced_ms"][new_runs] < 0)
        about["devices"] = [(inquiry.devices[key], w) for key, w in zip(keys, wanting, strict=True)]
        about["last_changed_ms"] = int(runs["time_ms"][new_runs].max())
    return about, found["verdicts"]


def _caveats(inquiry: Inquiry, rollout: Rollout, found: Record) -> Iterator[str]:
    build = rollout.runs["build"]
    if build[rollout.base_runs[0]] == build[rollout.new_runs[0]]:
        yield "both labels are on one build, so any change is the machine's or a setting's"
    if rollout.pairs:
        yield "measured side by side"
        return
    if not any(cells[_CELLS.index("controls")] for cells in found["verdicts"]):
        yield "no controls, so whatever else changed then counts as the driver's doing"
    if also := found["changed_too"] + _notes_between(inquiry, rollout):
        yield f"changed too: {some_of(also, _NAMED)}"


def _notes_between(inquiry: Inquiry, rollout: Rollout) -> list[str]:
    if not inquiry.notes:
        return []
    runs = rollout.runs
    spans = np.sort(runs["time_ms"][np.array([rollout.base_runs, rollout.new_runs])], 0).T.tolist()
    hosts = [inquiry.devices[key].host_id for key in runs["device_key"][rollout.new_runs]]
    found = (
        f"{note.text!r} on {inquiry.host_names[host]}"
        for host, (start, end) in zip(hosts, spans, strict=True)
        for note in inquiry.notes.get(host, ())
        if start <= note.unix_ms <= end
    )
    return list(dict.fromkeys(found))
