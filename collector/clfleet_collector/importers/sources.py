"""Telling what kind of file it is, and loading its cells as text into the table `raw`."""

import csv
import json
import re
import shutil
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import duckdb

from clfleet_collector.importers import clpeak
from clfleet_collector.importers.columns import canonical, is_header
from clfleet_collector.store.results import Connection
from clfleet_proto.errors import BadInput
from clfleet_proto.files import chunks_of

_HEAD_CHARS = 2**16
_MAX_CLPEAK_BYTES = 64 * 2**20
_DELIMITERS = ",;\t|"
# Cells past the header's last must be empty. This many are looked at; more are an error anyway.
_SPARE_COLUMNS = 4


class Source(NamedTuple):
    # The header of each column of `raw`, which are named c0, c1 and so on.
    headers: Sequence[str]
    # Where the row with this rowid stands in the file.
    locate: Callable[[int], str]
    # Of a spreadsheet's file; empty for any other.
    delimiter: str = ""
    # The places of columns that hold lists of numbers, which are dear to turn into text and back.
    lists: Collection[int] = ()


def load(connection: Connection, file: Path, scratch: Path, encoding: str) -> Source:
    with file.open("rb") as stream:
        magic = stream.read(4)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise BadInput("it is a workbook or an archive; save the table as CSV")
    if magic.startswith(b"\x1f\x8b"):
        raise BadInput("it is compressed; unpack it first")
    try:
        if magic == b"PAR1":
            return _parquet(connection, file)
        text = _as_utf8(file, scratch / "text", encoding or json.detect_encoding(magic))
        with text.open(encoding="utf-8") as lines:
            head = lines.read(_HEAD_CHARS).lstrip()
        if not head:
            raise BadInput("it is empty")
        if read := clpeak.reader_for(head):
            if text.stat().st_size > _MAX_CLPEAK_BYTES:
                raise BadInput(f"clpeak's files may have {_MAX_CLPEAK_BYTES >> 20} MiB")
            return _clpeak(connection, clpeak.rows(read(text.read_text(encoding="utf-8"))))
        if re.match(r'\[\s*[{\]]|\{\s*"', head):
            return _json(connection, text)
        return _delimited(connection, text, head)
    except (duckdb.InvalidInputException, duckdb.IOException, duckdb.DataError, csv.Error) as error:
        cause = re.sub(r"""( in file)? ["']/[^"']*["']""", "", str(error).partition("\n\n")[0])
        raise BadInput(f"it cannot be read: {' '.join(cause.split())[:300]}") from None


def _as_utf8(file: Path, copy: Path, encoding: str) -> Path:
    try:
        with file.open(encoding=encoding) as text, copy.open("w", encoding="utf-8") as out:
            shutil.copyfileobj(text, out)
    except LookupError:
        raise BadInput(f"there is no encoding {encoding!r}; try utf-8 or cp1252") from None
    except UnicodeError:
        lines = file.read_bytes().decode(encoding, "replace").splitlines()
        line = next((n for n, content in enumerate(lines, 1) if "\ufffd" in content), 1)
        raise BadInput(
            f"line {line} is not {encoding} text; save it as UTF-8, or try --encoding cp1252"
        ) from None
    return copy


def _require_text(header: str, kind: str | None) -> None:
    if canonical(header) == "driver" and kind in ("DOUBLE", "FLOAT"):
        raise BadInput(f"{header} holds numbers, where 550.10 is 550.1; write it as text")


def _parquet(connection: Connection, file: Path) -> Source:
    connection.execute("SET TimeZone = 'UTC'")
    described = connection.execute("DESCRIBE FROM read_parquet(?)", [str(file)]).fetchall()
    for header, kind, *_ in described:
        _require_text(header, kind)
    lists = [
        place
        for place, (header, kind, *_) in enumerate(described)
        if canonical(header) == "samples" and kind == "FLOAT[]"
    ]
    cells = ", ".join(
        f"#{n + 1}{'::VARCHAR' * (n not in lists)} AS c{n}" for n in range(len(described))
    )
    connection.execute(f"CREATE TABLE raw AS SELECT {cells} FROM read_parquet(?)", [str(file)])
    return Source([row[0] for row in described], lambda row: f"row {row + 1}", lists=lists)


def _json(connection: Connection, text: Path) -> Source:
    objects = "read_json_objects($file, format = 'auto')"
    shapes = connection.execute(
        f"SELECT DISTINCT json_keys(json), json_type(json, 'driver') FROM {objects}",
        {"file": str(text)},
    ).fetchall()
    headers = sorted({key for keys, _ in shapes for key in keys or () if canonical(key)})
    if not headers:
        raise BadInput("it holds no results; JSON must be flat objects, in an array or one a line")
    for _, kind in shapes:
        _require_text("driver", kind)
    pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in headers]
    cells = ", ".join(f"cells[{n + 1}] AS c{n}" for n in range(len(headers)))
    connection.execute(
        f"CREATE TABLE raw AS SELECT {cells}"
        f" FROM (SELECT json_extract_string(json, $pointers) AS cells FROM {objects})",
        {"file": str(text), "pointers": pointers},
    )
    return Source(headers, lambda row: f"object {row + 1}")


def _clpeak(connection: Connection, rows: Sequence[dict[str, str]]) -> Source:
    headers = list(rows[0])
    cells = ", ".join(f"c{n} VARCHAR" for n in range(len(headers)))
    connection.execute(f"CREATE TABLE raw ({cells})")
    with connection.appender("raw") as appender:
        appender.append_rows(list(row.values()) for row in rows)
    return Source(headers, lambda row: rows[row]["metric"])


def _find_header(head: str) -> tuple[str, str, list[str]]:
    """The line, its delimiter and its cells. Titles and blank lines may come first."""
    for line in head.split("\n"):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if is_header(cells):
                return line, delimiter, cells
    raise BadInput("it has no header that names metric, value and unit, and is not clpeak's")


def _delimited(connection: Connection, text: Path, head: str) -> Source:
    line, delimiter, cells = _find_header(head)
    body = text.with_name("body")
    with text.open(encoding="utf-8") as lines, body.open("w", encoding="utf-8") as out:
        header_line = next(n for n, found in enumerate(lines, 1) if line.strip() in found)
        shutil.copyfileobj(lines, out)
    headers = [*cells, *[""] * _SPARE_COLUMNS]

    def first_lines() -> list[int]:
        """Of each row. DuckDB does not tell them, so this reads the file again, for an error."""
        found, last = [], header_line
        with body.open(encoding="utf-8") as lines:
            reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
            try:
                for row in reader:
                    if len(row) > len(headers):
                        raise BadInput(f"line {last + 1}: it has more cells than the header")
                    found += [last + 1] * bool(row)
                    last = header_line + reader.line_num
            except csv.Error as error:
                raise BadInput(f"line {last + 1}: {error}; check its quotes") from None
        return found

    # DuckDB silently drops all that follows a quote which is never closed.
    if sum(chunk.count(b'"') for chunk in chunks_of(body)) % 2:
        first_lines()
    try:
        connection.execute(
            "CREATE TABLE raw AS FROM read_csv($file, columns = $columns, delim = $delimiter,"
            " header = false, auto_detect = false, quote = '\"', escape = '\"',"
            " null_padding = true, parallel = false)",
            {
                "file": str(body),
                "columns": {f"c{n}": "VARCHAR" for n in range(len(headers))},
                "delimiter": delimiter,
            },
        )
    except duckdb.InvalidInputException:
        first_lines()
        raise
    return Source(headers, lambda row: f"line {first_lines()[row]}", delimiter)
