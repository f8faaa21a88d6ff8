"""The process that runs users' SQL. It writes JSON lines: the columns, the rows, and any error."""

import json
import math
import resource
import signal
import sys
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import duckdb

from clfleet_collector.queries import user_sql
from clfleet_collector.store.results import open_for_reading
from clfleet_proto.errors import BadInput
from clfleet_proto.table import iso_moment

_SETTINGS = {"enable_external_access": "false", "temp_directory": "", "threads": "2"}


def _plain(value: object) -> object:
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else str(value)
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, datetime):
        return iso_moment(value)
    if isinstance(value, dict):
        return json.dumps({str(key): item for key, item in value.items()}, default=_plain)
    return json.dumps(value, default=_plain) if isinstance(value, list | tuple) else str(value)


def _lines(sql: str, file: Path) -> Iterator[object]:
    connection = open_for_reading(file, **_SETTINGS)
    connection.execute("SET TimeZone = 'UTC'; SET lock_configuration = true")
    if not connection.extract_statements(sql):
        raise BadInput('there is no SQL to run; try "SELECT * FROM results LIMIT 5"')
    columns: list[str] = []
    for name, *_ in connection.execute(sql).description or ():
        columns.append(f"{name}_{len(columns) + 1}" if name in columns else name)
    yield columns
    while batch := connection.fetchmany(2048):
        yield from ([_plain(value) for value in row] for row in batch)


def main() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (user_sql.MEMORY_LIMIT_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # In case its parent dies first.
    signal.alarm(user_sql.TIME_LIMIT_S + 5)
    room = user_sql.ANSWER_LIMIT_BYTES
    try:
        for line in map(json.dumps, _lines(sys.stdin.buffer.read().decode(), Path(sys.argv[1]))):
            if (room := room - len(line)) < 0:
                limit_mib = user_sql.ANSWER_LIMIT_BYTES >> 20
                raise BadInput(f"the answer is larger than {limit_mib} MiB; add a LIMIT")
            print(line)
    except duckdb.OutOfMemoryException, MemoryError:
        print(json.dumps(user_sql.OVER_MEMORY))
    except (duckdb.Error, BadInput) as error:
        print(json.dumps(" ".join(str(error).partition("\n\nLINE")[0].split())))


if __name__ == "__main__":
    main()
