"""`collector export`."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

from clfleet_collector.queries.batches import run_batches
from clfleet_collector.queries.selection import Selection, resolve
from clfleet_collector.queries.statements import statement
from clfleet_collector.store.results import Connection
from clfleet_collector.store.tables import metric_rows
from clfleet_proto.console.output import FORMULA_STARTS
from clfleet_proto.errors import BadInput
from clfleet_proto.files import chunks_of
from clfleet_proto.table import FILE_COLUMNS
from clfleet_proto.v1.admin_pb2 import ExportRequest

_OPTIONS = {
    "csv": "FORMAT csv",
    "json": "FORMAT json",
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
    """The file's content, made a batch at a time. Closes the connection."""
    with connection, tempfile.TemporaryDirectory(dir=scratch) as folder:
        if (form := request.format) not in _OPTIONS:
            raise BadInput(f"this collector cannot write {form!r}; upgrade it")
        selection = resolve(connection, request.selector)
        if request.run_ids:
            selection.run_conditions.append("run_id IN (SELECT unnest($run_ids))")
            selection.parameters["run_ids"] = list(request.run_ids)
        if unwanted := set(request.without_metrics):
            selection.metric_keys = {
                key
                for key, metric in metric_rows(connection).items()
                if selection.has_metric(key) and metric.name not in unwanted
            }

        def write(number: int, batch: Selection) -> Path:
            sql = statement(
                "export",
                runs=batch.runs(),
                metrics=batch.metrics(),
                with_samples=str(not request.without_samples),
                columns=", ".join(f"{_cell(c, form)} AS {c}" for c in FILE_COLUMNS),
            )
            options = _OPTIONS[form] + ", HEADER false" * (form == "csv" and number > 0)
            file = Path(folder, str(number))
            connection.execute(f"COPY ({sql}) TO $file ({options})", {"file": str(file)}).fetchall()
            return file

        parts = itertools.starmap(write, enumerate(run_batches(connection, selection)))
        if form == "parquet":
            yield from _as_one_parquet(connection, parts)
        else:
            yield from _as_array(_drained(parts)) if form == "json" else _drained(parts)


def _drained(parts: Iterator[Path]) -> Iterator[bytes]:
    for part in parts:
        yield from chunks_of(part)
        part.unlink()


def _as_array(lines: Iterator[bytes]) -> Iterator[bytes]:
    """JSON has no raw line break within a value, so each one ends an object."""
    held = b"[\n"
    for chunk in lines:
        yield held
        held = chunk.replace(b"\n", b",\n")
    yield held.removesuffix(b",\n") + b"\n]\n"


def _as_one_parquet(connection: Connection, parts: Iterator[Path]) -> Iterator[bytes]:
    files = []
    for part in parts:
        files.append(part)
        # So that the work ends here if the reader has gone, and not minutes later.
        yield b""
    whole = files[0]
    if len(files) > 1:
        whole = whole.with_name("whole")
        connection.execute(
            "COPY (FROM read_parquet($parts, hive_partitioning = false)) TO $file"
            f" ({_OPTIONS['parquet']})",
            {"parts": list(map(str, files)), "file": str(whole)},
        ).fetchall()
        for part in files:
            part.unlink()
    yield from chunks_of(whole)
