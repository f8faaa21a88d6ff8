"""Laying out `query compare` for a terminal.

A few devices stand side by side, with a line per metric. More get a line each, under a heading per
model and driver, so that a machine which trails its like stands out.
"""

import itertools
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

from clfleet_proto.console.text import figure, printable, shorten
from clfleet_proto.table import Record
from clfleet_proto.vocabulary import HEADLINE_METRICS, OLD_AFTER_DAYS, metric_order

_GAP = "  "
_MIN_COLUMN_WIDTH = 16
_MAX_COLUMN_WIDTH = 30
_MIN_LABEL_WIDTH, _MAX_LABEL_WIDTH = 16, 28
_MAX_FAULTS = 10
_SHARE_WIDTH = len(" 100%")
_MARKS = {
    "*": f"old: over {OLD_AFTER_DAYS} days, or from a driver that is no longer installed",
    "~": "another version of the metric, and so not compared",
    "?": "flagged as noisy, busy or throttled",
}


@dataclass
class Contender:
    """A device under a driver."""

    about: Record
    # What all host names end in.
    domain: str
    results: dict[str, Record] = field(default_factory=dict)

    @cached_property
    def label(self) -> str:
        return printable(f"{self.about['host'].removesuffix(self.domain)} {self.about['device']}")

    @cached_property
    def kind(self) -> list[str]:
        return [printable(self.about[name]) for name in ("model", "platform", "driver")]


def _marks(record: Record) -> str:
    return _marks_for(record["old"], record["other_version"], record["flags"] or "")


@cache
def _marks_for(old: bool, other_version: bool, flags: str) -> str:
    raised = (old, other_version, set(flags.split(",")) & {"noisy", "busy", "throttled"})
    return "".join(mark for mark, is_raised in zip(_MARKS, raised, strict=True) if is_raised)


def _cell(record: Record | None, *, shares: bool) -> str:
    if record is None or record["status"] != "ok":
        text = "" if record is None else record["status"].replace("unsupported", "n/a")
    else:
        text = _marks(record) + figure(record["value"])
    if not shares:
        return text
    share = record and record["share_pct"]
    return text + ("" if share is None else f"{share:.0f}%").rjust(_SHARE_WIDTH)


def _natural(text: str) -> list[str | int]:
    """So that node2 comes before node10."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", text))]


def _shared_domain(hosts: set[str]) -> str:
    domains = {host.partition(".")[2] for host in hosts}
    domain = domains.pop()
    return f".{domain}" if not domains and domain[-1:].isalpha() else ""


def render(records: Sequence[Record], width: int) -> Iterator[str]:
    found: dict[tuple[str, str], Contender] = {}
    units: dict[str, str] = {}
    domain = _shared_domain({record["host"] for record in records})
    for record in records:
        key = (record["device_id"], record["driver_id"])
        if key not in found:
            found[key] = Contender(record, domain)
        found[key].results[record["metric"]] = record
        if not record["other_version"]:
            units[record["metric"]] = record["unit"]
    headlines = set(units) <= set(HEADLINE_METRICS)
    order = (
        sorted(units, key=HEADLINE_METRICS.index) if headlines else sorted(units, key=metric_order)
    )
    units = {metric: printable(units[metric]) for metric in order}
    contenders = _ranked(list(found.values()), next(iter(units)))
    label_width = max(len(metric) + len(_GAP) + len(unit) for metric, unit in units.items())
    column_width = (width - label_width) // len(contenders) - len(_GAP)
    if column_width >= _MIN_COLUMN_WIDTH:
        lines = _side_by_side(contenders, units, label_width, min(column_width, _MAX_COLUMN_WIDTH))
    else:
        lines = _one_per_line(contenders, units, width)
    yield from (line.rstrip() for line in lines)
    yield from _footnotes(records, len(contenders), width)


def _ranked(contenders: list[Contender], metric: str) -> list[Contender]:
    """The kind with the best share first; within a kind, by name."""
    best: defaultdict[tuple[str, ...], float] = defaultdict(float)
    for contender in contenders:
        share = contender.results.get(metric, {}).get("share_pct") or 0
        best[tuple(contender.kind)] = max(best[tuple(contender.kind)], share)
    return sorted(contenders, key=lambda c: (-best[tuple(c.kind)], c.kind, _natural(c.label)))


def _side_by_side(
    contenders: Sequence[Contender], units: dict[str, str], label_width: int, limit: int
) -> Iterator[str]:
    shares = len(contenders) > 1
    cells = {m: [_cell(c.results.get(m), shares=shares) for c in contenders] for m in units}
    headings = [[contender.label, *contender.kind] for contender in contenders]
    widths = [
        max(min(max(map(len, heading)), limit), *(len(row[n]) for row in cells.values()))
        for n, heading in enumerate(headings)
    ]

    def line(label: str, texts: Sequence[str]) -> str:
        padded = (text.rjust(width) for text, width in zip(texts, widths, strict=True))
        return _GAP.join([label.ljust(label_width), *padded])

    for texts in zip(*headings, strict=True):
        wrapped = (textwrap.wrap(text, width) for text, width in zip(texts, widths, strict=True))
        for pieces in itertools.zip_longest(*wrapped, fillvalue=""):
            yield line("", pieces)
    yield line("-" * label_width, ["-" * width for width in widths])
    for metric, unit in units.items():
        yield line(metric + unit.rjust(label_width - len(metric)), cells[metric])


def _one_per_line(
    contenders: Sequence[Contender], units: dict[str, str], width: int
) -> Iterator[str]:
    # Each metric's heading in three lines, then its cells.
    columns = [
        [
            *metric.partition(".")[::2],
            unit,
            *(_cell(c.results.get(metric), shares=True) for c in contenders),
        ]
        for metric, unit in units.items()
    ]
    label_width = min(max(len(c.label) for c in contenders), _MAX_LABEL_WIDTH)
    # Shorter names are the lesser evil, if they let everything stand in one block.
    spare = width - sum(max(map(len, column)) + len(_GAP) for column in columns)
    if spare >= _MIN_LABEL_WIDTH:
        label_width = min(label_width, spare)
    blocks: list[list[list[str]]] = [[]]
    room = width - label_width
    for column in columns:
        needed = max(map(len, column))
        if needed + len(_GAP) > room and blocks[-1]:
            blocks.append([])
            room = width - label_width
        blocks[-1].append([text.rjust(needed) for text in column])
        room -= needed + len(_GAP)
    for number, block in enumerate(blocks):
        rows = [_GAP.join(texts) for texts in zip(*block, strict=True)]
        yield from [""] * bool(number)
        yield from (" " * label_width + _GAP + row for row in rows[:3])
        for kind, group in itertools.groupby(
            zip(contenders, rows[3:], strict=True), lambda p: p[0].kind
        ):
            yield from textwrap.wrap("{}, under {} {}".format(*kind), width)
            for contender, row in group:
                yield shorten(contender.label, label_width).ljust(label_width) + _GAP + row


def _footnotes(records: Sequence[Record], contenders: int, width: int) -> Iterator[str]:
    used = {*_marks(record) for record in records if record["status"] == "ok"}
    notes = [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in used]
    if contenders > 1:
        notes.insert(0, "% share of the best")
    if any(record["status"] == "unsupported" for record in records):
        notes.append("n/a unsupported; `collector query results` says why")
    faults = [record for record in records if record["status"] not in ("ok", "unsupported")]
    for fault in faults[:_MAX_FAULTS]:
        note = printable("{host} {device}, {metric}: {status}: {reason}".format_map(fault))
        notes.append(textwrap.shorten(note, 2 * width - 20, placeholder=" …"))
    if len(faults) > _MAX_FAULTS:
        notes.append(f"and {len(faults) - _MAX_FAULTS:,} more; `collector query results` has all")
    yield from [""] * bool(notes)
    for note in notes:
        yield from textwrap.wrap(note, width, subsequent_indent=_GAP)
