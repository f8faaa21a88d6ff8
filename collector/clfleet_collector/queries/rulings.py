"""The verdicts on each model's rollouts, remembered in two layers.

A model's memo holds while it has no new run, and costs only its answer. Otherwise its rollouts are
found anew, and each one's own memo holds unless its windows have gained a run.
"""

import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from clfleet_collector.queries import rollouts
from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.memos import Memo
from clfleet_collector.queries.rollouts import Rollout
from clfleet_collector.queries.timeline import Timeline
from clfleet_proto.console.text import some_of
from clfleet_proto.table import Record, iso_time
from clfleet_proto.vocabulary import BAD_VERDICTS, DRIVER_THRESHOLD_PCT
lazy from clfleet_collector.queries.judgement import Judgement

# The columns that tell one rollout from another.
EVENT = ("model", "from_driver", "to_driver", "from_driver_id", "to_driver_id")
type Event = tuple[str, ...]
event_of = operator.itemgetter(*EVENT)
_NO_DRIVER = "none"
_NAMED = 5


class Cells(NamedTuple):
    """What a row has besides what it shares with its rollout's others."""

    metric: str
    verdict: str
    change_pct: float | None
    ci_low_pct: float | None
    ci_high_pct: float | None
    hosts: int
    controls: int
    note: str | None = None
    no_data: bool = False
    open: bool = False


class _Ruling(NamedTuple):
    # For `describe`, since a driver's name changes when another takes its label.
    keys: list[int]
    shared: Record
    # Each with the number of metrics that it stands for.
    rows: list[tuple[Cells, int]]


def describe(inquiry: Inquiry, device_key: int, base_key: int, new_key: int | None) -> Record:
    base, new = inquiry.drivers[base_key], inquiry.drivers.get(new_key or 0)
    return {
        "model": inquiry.devices[device_key].model,
        "platform": " to ".join(dict.fromkeys((base.platform, (new or base).platform))),
        "from_driver": base.name,
        "from_driver_id": base.id,
        "to_driver": new.name if new else _NO_DRIVER,
        "to_driver_id": new.id if new else "",
    }


class Rulings:
    def __init__(
        self, inquiry: Inquiry, pair: list[set[int]], metrics: set[str], unfolded: set[Event]
    ) -> None:
        """Of a pair of drivers, or with none of all history. `unfolded` are never made brief."""
        self._inquiry = inquiry
        self._pair = pair
        self._metrics = metrics
        self._unfolded = unfolded
        self._threshold_pct = inquiry.threshold_pct(DRIVER_THRESHOLD_PCT)
        self._manner = (bool(pair), self._threshold_pct, inquiry.selection.run_conditions)

    def rows(self, models: set[str]) -> Iterator[Record]:
        inquiry, marks = self._inquiry, defaultdict(list)
        since_ms = 0 if self._pair else inquiry.selection.since_ms
        for (model, _), mark in inquiry.marks.items():
            marks[model].append(mark)
        wanted = {model: self._memo(model, own) for model, own in marks.items() if model in models}
        found = inquiry.memos.kept(wanted)
        if missing := set(wanted) - set(found):
            found |= self._find(missing)
            # With a start, earlier rollouts were not judged, and what was found is not all.
            for model in () if since_ms else missing:
                inquiry.memos.keep(wanted[model], found[model])
        for keys, shared, rows in (*found[model] for model in wanted):
            if shared["last_changed_ms"] >= since_ms:
                about = describe(inquiry, *keys) | shared
                for cells, count in rows:
                    yield about | dict(zip(Cells._fields, cells, strict=True), count=count)

    def _memo(self, model: str, marks: list[str]) -> Memo:
        inquiry, request = self._inquiry, self._inquiry.request
        selection, keys = inquiry.selection, sorted(inquiry.by_model[model])
        chosen = list(filter(selection.has_device, keys))
        narrowed = [
            None if own is None else sorted(own)
            for own in (selection.driver_keys, selection.metric_keys, *self._pair)
        ]
        asked = (request.brief, request.in_use, self._manner, narrowed, chosen != keys and chosen)
        devices = [inquiry.devices[key] for key in keys]
        hosts = sorted({device.host_id for device in devices} & inquiry.notes.keys())
        notes = [(inquiry.host_names[host], inquiry.notes[host]) for host in hosts]
        unfolded = sorted(event for event in self._unfolded if event[0] == model)
        stamp = (marks, devices, notes, unfolded, selection.parameters)
        return Memo((model, asked), repr(stamp).encode())

    def _find(self, models: set[str]) -> dict[str, list[_Ruling]]:
        inquiry = self._inquiry
        timeline = inquiry.timeline(inquiry.devices_of(models))
        found: dict[str, list[_Ruling]] = {model: [] for model in models}
        for rollout in (
            rollouts.between(timeline, *self._pair) if self._pair else rollouts.in_history(timeline)
        ):
            if ruling := self._ruling(timeline, rollout):
                found[inquiry.devices[ruling.keys[0]].model].append(ruling)
        return found

    def _ruling(self, timeline: Timeline, rollout: Rollout) -> _Ruling | None:
        inquiry, runs = self._inquiry, rollout.runs
        base_runs, new_runs = rollout.base_runs, rollout.new_runs

        def judge(events: set[Event]) -> dict[Event, Record]:
            return dict.fromkeys(events, Judgement(timeline, rollout).found(self._threshold_pct))

        devices = runs["device_key"][new_runs].tolist()
        keys = [devices[0], *runs["driver_key"][[base_runs.max(), new_runs.max()]].tolist()]
        event: Event = event_of(describe(inquiry, *keys))
        memo = Memo((event, devices, self._manner), rollout.stamp())
        found = inquiry.memos.recall({event: memo}, judge)[event]
        if not (verdicts := list(map(Cells._make, found["verdicts"]))):
            return None
        shared: dict[str, Any] = {
            "changed": iso_time(int(runs["time_ms"][np.maximum(base_runs, new_runs).min()])),
            "last_changed_ms": int(runs["time_ms"][new_runs].max()),
            "caveat": "; ".join(self._caveats(rollout, verdicts, found["changed_too"])) or None,
        }
        if inquiry.request.in_use:
            # For the daemon: each device's host and locator, and whether more runs would count.
            wanting = found["unfilled"] & (runs["replaced_ms"][new_runs] < 0)
            shared["devices"] = [
                (inquiry.devices[key].host_id, inquiry.devices[key].locator, wants_runs)
                for key, wants_runs in zip(devices, wanting.tolist(), strict=True)
            ]
        own = [cells for cells in verdicts if cells.metric in self._metrics]
        brief = inquiry.request.brief and event not in self._unfolded
        return _Ruling(keys, shared, list(_folded(own)) if brief else [(c, 1) for c in own])

    def _caveats(self, rollout: Rollout, verdicts: list[Cells], others: list[str]) -> Iterator[str]:
        build = rollout.runs["build"]
        if build[rollout.base_runs[0]] == build[rollout.new_runs[0]]:
            yield "both labels are on one build, so any change is the machine's or a setting's"
        if rollout.pairs:
            yield "measured side by side"
            return
        if not any(cells.controls for cells in verdicts):
            yield "no controls, so whatever else changed then counts as the driver's doing"
        if also := others + self._notes_between(rollout):
            yield f"changed too: {some_of(also, _NAMED)}"

    def _notes_between(self, rollout: Rollout) -> list[str]:
        inquiry, runs = self._inquiry, rollout.runs
        if not inquiry.notes:
            return []
        spans = np.sort(runs["time_ms"][np.array([rollout.base_runs, rollout.new_runs])], 0)
        hosts = [inquiry.devices[key].host_id for key in runs["device_key"][rollout.new_runs]]
        found = (
            f"{note.text!r} on {inquiry.host_names[host]}"
            for host, (start, end) in zip(hosts, spans.T.tolist(), strict=True)
            for note in inquiry.notes.get(host, ())
            if start <= note.unix_ms <= end
        )
        return list(dict.fromkeys(found))


def _folded(verdicts: Iterable[Cells]) -> Iterator[tuple[Cells, int]]:
    """The findings, and one row with no metric for all others that have the same verdict."""
    others = defaultdict(list)
    for cells in verdicts:
        if cells.verdict in BAD_VERDICTS or cells.no_data:
            yield cells, 1
        else:
            others[cells.verdict].append(cells)
    for verdict, alike in others.items():
        worst = min((c.change_pct for c in alike if c.change_pct is not None), default=None)
        hosts, controls = max(c.hosts for c in alike), max(c.controls for c in alike)
        yield Cells("", verdict, worst, None, None, hosts, controls), len(alike)
