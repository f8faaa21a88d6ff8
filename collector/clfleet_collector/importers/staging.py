"""Checking every row of a file, and leaving the rows in Parquet for the store to take."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from clfleet_collector.importers import columns, meanings, sources, times
from clfleet_collector.store.imports import Staged
from clfleet_collector.store.results import Connection, open_scratch
from clfleet_proto.console.output import FORMULA_STARTS
from clfleet_proto.errors import BadInput
from clfleet_proto.v1.admin_pb2 import ImportOptions
from clfleet_proto.vocabulary import MAX_NAME_CHARS, MAX_TEXT_CHARS, STATUS_WORDS

_ROWS, _NUMBERS = (
    Path(__file__).with_name(f"{n}.sql").read_text("utf-8") for n in ("rows", "numbers")
)
# Cells that repeat from row to row are read in Python, once for each combination.
_GROUPS = {
    "target": (
        *("host", "device", "model", "platform", "driver", "type"),
        *("host_id", "device_id", "driver_id"),
    ),
    "metric": ("metric", "version", "unit", "better"),
    "time": ("date", "time"),
}
_SPACES = " \t\n\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\ufeff"
# Numbers whose decimal sign can only be {0}, as they would be no number with {1} for it.
_PROOF = r"^(.*[{0}](\d{{1,2}}|\d{{4,}}|\d+[eE].*)|(0|.*\d{{4}}|.*[^\d{0}]\d{{3}})?[{0}]\d+)$"


def stage(file: Path, name: str, options: ImportOptions, scratch: Path) -> Staged:
    """`name` is what the user calls the file. Raises BadInput at the first thing wrong with it."""
    scratch.mkdir()
    try:
        with open_scratch(scratch) as connection:
            source = sources.load(connection, file, scratch, options.encoding)
            return _Staging(connection, source, options).finish(name, scratch / "rows.parquet")
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None


class _Staging:
    def __init__(
        self, connection: Connection, source: sources.Source, options: ImportOptions
    ) -> None:
        self._connection = connection
        self._source = source
        self._options = options

    def finish(self, name: str, rows_file: Path) -> Staged:
        connection = self._connection
        self._make_cells()
        self._refuse_stray_cells()
        self._define_numbers()
        about = "arg_min(run, line)", "list(DISTINCT try(run->>'notes')) FILTER (run NOT NULL)"
        if not (targets := self._read_group("target", meanings.target, *about)):
            raise BadInput("it has no rows")
        metrics = self._read_group("metric", meanings.metric)
        self._read_times()
        limits = {"text_chars": MAX_TEXT_CHARS, "name_chars": MAX_NAME_CHARS}
        parameters = {"file": str(rows_file), "statuses": list(STATUS_WORDS.values()), **limits}
        connection.execute(f"COPY ({_ROWS}) TO $file", parameters).fetchall()
        query = (
            "SELECT line, problem FROM read_parquet(?) WHERE problem NOT NULL ORDER BY 1 LIMIT 1"
        )
        for line, problem in connection.execute(query, [str(rows_file)]).fetchall():
            raise self._fault(line, problem)
        return Staged(
            rows_file, targets, metrics, lambda row: f"{name}: {self._source.locate(row)}"
        )

    def _fault(self, row: int, cause: object) -> BadInput:
        return BadInput(f"{self._source.locate(row)}: {cause}")

    def _make_cells(self) -> None:
        """The table `cells`, with every known column."""
        connection = self._connection
        supplied = {
            name: text for name in ("host", "time") if (text := getattr(self._options, name))
        }
        places = columns.places(self._source.headers, list(supplied))
        # Undo what keeps a spreadsheet from running a text, or from reading it as a number.
        guarded = ", ".join(f"chr({ord(character)})" for character in FORMULA_STARTS)
        unguarded = (
            f"CASE WHEN starts_with(x, chr(39)) AND x[2] IN ({guarded}) THEN x[2:]"
            " WHEN starts_with(x, '=\"') AND ends_with(x, '\"') THEN x[3:-2] ELSE x END"
        )
        connection.execute(
            f"CREATE MACRO bare(x) AS nullif(trim(x, '{_SPACES}'), '');"
            f"CREATE MACRO plain(x) AS {unguarded if self._source.delimiter else 'x'};"
            # Trimming is slow, and seldom needed.
            "CREATE MACRO clean(x) AS if(ascii(x) BETWEEN 48 AND 122 AND ascii(x) <> 61"
            " AND ascii(x[-1]) BETWEEN 33 AND 126, x, bare(plain(x)))"
        )
        # The cells of a group are cleaned later, once for each combination.
        grouped = {*names for names in _GROUPS.values()} - set(supplied)
        texts = {name: at for name, at in places.items() if at not in self._source.lists}
        cells = dict.fromkeys(columns.KNOWN, "NULL::VARCHAR")
        cells |= {name: f"c{at}" for name, at in places.items()}
        cells |= {name: f"clean(c{at})" for name, at in texts.items() if name not in grouped}
        cells |= {name: f"coalesce({cells[name]}, ${name})" for name in supplied}
        named = ", ".join(f"{sql} AS {name}" for name, sql in cells.items())
        hashes = [f"hash({', '.join(names)}) AS {group}_hash" for group, names in _GROUPS.items()]
        own = ", ".join(f"c{place}" for place in texts.values())
        connection.execute(
            f"CREATE TABLE cells AS SELECT *, {', '.join(hashes)} FROM (SELECT rowid AS line,"
            f" {named} FROM raw WHERE ascii(c{places['metric']}) BETWEEN 48 AND 122"
            f" OR bare(concat({own})) NOT NULL)"
            # Files that were joined end to end repeat their header.
            " WHERE if(lower(value) = 'value', lower(clean(metric)) <> 'metric', true)",
            supplied,
        )

    def _refuse_stray_cells(self) -> None:
        headers = self._source.headers
        last = max(place for place, header in enumerate(headers) if header.strip())
        if spare := ", ".join(f"c{place}" for place in range(last + 1, len(headers))):
            query = f"SELECT min(rowid) FROM raw WHERE coalesce({spare}) NOT NULL"
            query += f" AND bare(concat({spare})) NOT NULL"
            if (row := self._connection.execute(query).fetchall()[0][0]) is not None:
                raise self._fault(row, "it has more cells than the header; check its quotes")

    def _define_numbers(self) -> None:
        """With the decimal sign that the file shows."""
        commas, points, any_comma = self._connection.execute(
            "SELECT count_if(contains(v, ',') AND regexp_matches(v, ?)),"
            " count_if(regexp_matches(v, ?)), count_if(contains(v, ','))"
            " FROM (SELECT unnest([value, ci_low]) AS v FROM cells)",
            [_PROOF.format(",", "."), _PROOF.format(".", ",")],
        ).fetchall()[0]
        decimal = self._options.decimal
        if not decimal and (commas or points):
            decimal = "," if commas > points else "."
        if not (decimal or any_comma or self._source.delimiter == ";"):
            decimal = "."
        thousands = "." if decimal == "," else ","
        self._connection.execute(
            _NUMBERS.format(decimal=decimal, thousands=thousands, unsure=not decimal)
        )

    def _distinct(self, group: str, *extras: str) -> list[tuple[Any, ...]]:
        """Each combination's hash, first row, cells and extras, in the order of the file."""
        cells = (f"coalesce(clean(any_value({name})), '')" for name in _GROUPS[group])
        query = f"SELECT {group}_hash, min(line), {', '.join((*cells, *extras))} FROM cells"
        return self._connection.execute(f"{query} GROUP BY 1 ORDER BY 2").fetchall()

    def _each[T](self, rows: Sequence[tuple[Any, ...]], read: Callable[..., T]) -> list[T]:
        found = []
        for _, line, *cells in rows:
            try:
                found.append(read(*cells))
            except BadInput as error:
                raise self._fault(line, error) from None
        return found

    def _number(self, group: str, rows: Sequence[tuple[Any, ...]], numbers: Sequence[int]) -> None:
        hashes = np.array([row[0] for row in rows], np.uint64)
        self._connection.register(f"{group}_numbers", {"hash": hashes, "number": np.array(numbers)})

    def _read_group[T](self, group: str, read: Callable[..., T], *extras: str) -> list[T]:
        names, rows = _GROUPS[group], self._distinct(group, *extras)
        self._number(group, rows, range(len(rows)))
        return self._each(
            rows, lambda *cells: read(dict(zip(names, cells, strict=False)), *cells[len(names) :])
        )

    def _read_times(self) -> None:
        rows = self._distinct("time")
        order = self._options.dates or times.order_shown(f"{row[2]} {row[3]}" for row in rows)

        def read(date: str, time: str) -> int:
            is_whole = time and ":" not in time[:3]
            return times.unix_ms(time if is_whole else f"{date} {time}".strip(), order)

        self._number("time", rows, self._each(rows, read))
