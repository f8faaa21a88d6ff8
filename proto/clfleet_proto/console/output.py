"""Writing a table in each of the four formats."""

import csv
import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, TextIO

lazy from tabulate import tabulate

from clfleet_proto.console.text import figure, printable
from clfleet_proto.table import Table

_PIPED_WIDTH = 100
_NOTE_INDENT = 16
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_MARKDOWN_SYNTAX = re.compile(r"[\\`*|<>\[\]&~]|(?<![^\W_])_|_(?![^\W_])")
_ISO_TIME = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(\.\d+)?Z")


def write(table: Table, form: str, brief: Sequence[str] = (), out: TextIO | None = None) -> None:
    """Write all columns, except that the `table` format shows the `brief` ones, if given.

    Without `brief` the columns are the user's own, and their numbers are not rounded.
    """
    out = out or sys.stdout
    if form == "json":
        _write_json(table, out)
    elif form == "csv":
        _write_csv(table, out)
    elif form == "markdown":
        out.write(_tabulate(table, markdown=True, rounded=bool(brief)))
    else:
        shown = _narrow(table, brief) if brief else table
        out.write(_tabulate(shown, markdown=False, rounded=bool(brief)))


def width() -> int:
    return shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns


def write_notes(notes: Iterable[tuple[str, str]], out: TextIO | None = None) -> None:
    """Topics with their sentences, wrapped, and then a blank line."""
    for topic, text in notes:
        opening = f"  {topic}: ".ljust(_NOTE_INDENT)
        wrapper = textwrap.TextWrapper(width(), opening, " " * _NOTE_INDENT, break_on_hyphens=False)
        print(wrapper.fill(printable(text)), file=out)
    print(file=out)


def _write_json(table: Table, out: TextIO) -> None:
    opening = "[\n"
    for row in table.rows:
        out.write(opening + json.dumps(dict(zip(table.columns, row, strict=True))))
        opening = ",\n"
    out.write("[]\n" if opening == "[\n" else "\n]\n")


def _inert(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text. Doubling one keeps that reversible."""
    return f"'{value}" if type(value) is str and value.startswith(FORMULA_STARTS) else value


def _write_csv(table: Table, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_inert, table.columns))
    writer.writerows(map(_inert, row) for row in table.rows)


def _narrow(table: Table, columns: Sequence[str]) -> Table:
    """Keep the given columns, less those that are empty in every row."""
    records = table.records()
    used = [c for c in columns if any(record[c] not in (None, "") for record in records)]
    return Table.of(used or columns, records)


def _cell(value: Any, *, markdown: bool, rounded: bool) -> str:
    if value is None:
        return ""
    if isinstance(value, float) and rounded:
        return figure(value)
    text = printable(str(value))
    if rounded and (time := _ISO_TIME.fullmatch(text)):
        return f"{time[1]} {time[2]}Z"
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text) if markdown else text


def _tabulate(table: Table, *, markdown: bool, rounded: bool) -> str:
    rows = list(table.rows)
    headers, *cells = (
        [_cell(value, markdown=markdown, rounded=rounded) for value in row]
        for row in (table.columns, *rows)
    )
    alignment = [
        "right" if any(type(value) in (int, float, Decimal) for value in column) else "left"
        for column in zip(*rows, strict=True)
    ]
    style = "pipe" if markdown else "simple"
    return tabulate(cells, headers, style, disable_numparse=True, colalign=alignment) + "\n"
