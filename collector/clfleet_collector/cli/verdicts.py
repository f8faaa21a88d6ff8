"""Laying out verdicts and outliers for a terminal."""

import itertools
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from tabulate import tabulate

from clfleet_collector import briefs
from clfleet_proto.console.text import counted, printable, some_of
from clfleet_proto.table import Record
from clfleet_proto.vocabulary import VERDICTS

_INDENT = "  "
# More metrics than this with one fate are named on a line, and not given one each.
_MAX_ALIKE = 6
_MAX_QUIET_ROLLOUTS = 10


def _wrapped(text: str, width: int, indent: str = _INDENT) -> list[str]:
    return textwrap.wrap(
        printable(text), width, initial_indent=indent, subsequent_indent=indent + _INDENT
    )


def _pct(value: float | None) -> str:
    return "" if value is None else f"{value:+,.{1 if abs(value) < 100 else 0}f}%"


def _finding(row: Record) -> str:
    return f"{row['finding']}{' known' * row['known']}" if row["finding"] else ""


def _table(
    rows: Sequence[Sequence[str]], headers: Sequence[str], right: Sequence[str]
) -> list[str]:
    alignment = ["right" if header in right else "left" for header in headers]
    cells = [[printable(cell) for cell in row] for row in rows]
    text = tabulate(cells, headers, "simple", disable_numparse=True, colalign=alignment)
    return [(_INDENT + line).rstrip() for line in text.splitlines()] if rows else []


def rollouts(records: Sequence[Record], shown: Sequence[str], width: int) -> Iterator[str]:
    """Every rollout has a heading; `shown` has the verdicts that get rows."""
    quiet = 0
    event = "{model}: {from_driver} to {to_driver}".format_map
    for title, group in itertools.groupby(records, event):
        rows = list(group)
        listed = [row for row in rows if row["verdict"] in shown]
        quiet += not listed
        if not listed and quiet > _MAX_QUIET_ROLLOUTS:
            continue
        first, tally = rows[0], briefs.tally(rows)
        hosts, controls = (max(row[column] for row in rows) for column in ("hosts", "controls"))
        yield from _wrapped(f"{title}{f' ({p})' if (p := first['platform']) else ''}", width, "")
        sizes = (
            f"{counted(hosts, 'host')} from {first['changed'][:10]}, {counted(controls, 'control')}"
        )
        counts = ", ".join(f"{tally[word]} {word}" for word in VERDICTS if tally[word])
        yield from _wrapped(f"{sizes}: {counts}", width)
        yield from _wrapped(first["caveat"] or "", width)
        yield from _verdict_rows(listed, width)
        yield ""
    if quiet > _MAX_QUIET_ROLLOUTS:
        yield f"{quiet - _MAX_QUIET_ROLLOUTS:,} more rollouts show no regression; --all lists them."


def _verdict_rows(rows: Sequence[Record], width: int) -> Iterator[str]:
    marks = {
        note: n for n, note in enumerate(dict.fromkeys(r["note"] for r in rows if r["note"]), 1)
    }
    alike = Counter(row["note"] for row in rows if row["change_pct"] is None)
    lumped = {note for note, count in alike.items() if count > _MAX_ALIKE}
    cells = [
        [
            *(row["metric"], row["verdict"], _pct(row["change_pct"])),
            " to ".join(filter(None, (_pct(row["ci_low_pct"]), _pct(row["ci_high_pct"])))),
            _finding(row),
            f"[{marks[row['note']]}]" if row["note"] else "",
        ]
        for row in rows
        if row["note"] not in lumped or row["change_pct"] is not None
    ]
    headers = ("metric", "verdict", "change", "95% interval", "finding", "note")
    yield from _table(cells, headers, ("change", "95% interval"))
    for note, mark in marks.items():
        own = [row for row in rows if row["note"] == note and row["change_pct"] is None]
        names = some_of([row["metric"] for row in own], _MAX_ALIKE)
        opening = f"{own[0]['verdict']}: {names}: " if note in lumped else ""
        yield from _wrapped(f"[{mark}] {opening}{note}", width)


def outliers(records: Sequence[Record], width: int) -> Iterator[str]:
    heading = "{host} {device}: {model}, under {driver}".format_map
    for title, group in itertools.groupby(records, heading):
        rows = list(group)
        yield from _wrapped(title, width, "")
        differences = (*(row["differs"] or "").split("; ") for row in rows)
        yield from _wrapped("; ".join(filter(None, dict.fromkeys(differences))), width)
        cells = [
            [
                r["metric"],
                r["kind"],
                _pct(r["change_pct"]),
                str(r["peers"]),
                r["since"][:10],
                _finding(r),
            ]
            for r in rows[: 2 * _MAX_ALIKE]
        ]
        headers = ("metric", "kind", "change", "peers", "since", "finding")
        yield from _table(cells, headers, ("change", "peers"))
        if more := len(rows) - len(cells):
            yield f"{_INDENT}and {counted(more, 'more metric')}; --format csv has all"
        yield ""
