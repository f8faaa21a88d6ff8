"""`collector export`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from clfleet_collector.queries.selection import resolve
from clfleet_collector.queries.statements import statement
from clfleet_collector.store.results import Connection
from clfleet_proto.console.output import FORMULA_STARTS
from clfleet_proto.errors import BadInput
from clfleet_proto.files import chunks_of
from clfleet_proto.table import FILE_COLUMNS
from clfleet_proto.v1.admin_pb2 import ExportRequest

_OPTIONS = {
    "csv": "FORMAT csv",
    "json": "FORMAT json, ARRAY true",
    "jsonl": "FORMAT json",
    "parquet": "FORMAT parquet, COMPRESSION zstd",
}
_NUMBERS = ("value", "version", "size_bytes", "ci_low", "ci_high")


def _cell(column: str, form: str) -> str:
    if column == "time":
        return (
            "time AT TIME ZONE 'UTC'"
            if form == "parquet"
            else "strftime(time, '%Y-%m-%dT%H:%M:%S.%gZ')"
        )
    if column == "samples":
        return column if form == "parquet" else "samples::VARCHAR"
    if form != "csv" or column in _NUMBERS:
        return column
    starts = ", ".join(str(ord(character)) for character in FORMULA_STARTS)
    return f"if(unicode({column}) IN ({starts}), chr(39) || {column}, {column})"


def export(connection: Connection, request: ExportRequest, scratch: Path) -> Iterator[bytes]:
    """The file's content. The connection is closed once that has been written."""
    if request.format not in _OPTIONS:
        raise BadInput(f"this collector cannot write {request.format!r}; upgrade it")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        file = Path(folder, "export")
        with connection:
            selection = resolve(connection, request.selector)
            if request.run_ids:
                selection.run_conditions.append("run_id IN (SELECT unnest($run_ids))")
                selection.parameters["run_ids"] = list(request.run_ids)
            sql = statement(
                "export",
                where=selection.results(),
                with_samples=str(not request.without_samples),
                columns=", ".join(f"{_cell(c, request.format)} AS {c}" for c in FILE_COLUMNS),
            )
            parameters = selection.parameters | {"file": str(file)}
            connection.execute(
                f"COPY ({sql}) TO $file ({_OPTIONS[request.format]})", parameters
            ).fetchall()
        yield from chunks_of(file)
