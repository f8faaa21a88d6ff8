"""Rows of plain values, and the columns of the results table."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

# Values are None, bool, int, float or str: what JSON can carry. Times are ISO 8601 text.
type Row = Sequence[Any]
type Record = dict[str, Any]

_EPOCH = datetime.fromtimestamp(0, UTC).replace(tzinfo=None)


class Table(NamedTuple):
    """`rows` may be a stream that can be read only once."""

    columns: Sequence[str]
    rows: Iterable[Row]

    @classmethod
    def of(cls, columns: Sequence[str], records: Iterable[Record]) -> Table:
        return cls(columns, ([record.get(name) for name in columns] for record in records))

    def records(self) -> list[Record]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def chained(parts: Iterator[Table]) -> Table:
    """One or more tables with the same columns, as one. Each is asked for when its turn comes."""
    first = next(parts)
    later = (*part.rows for part in parts)
    return Table(first.columns, itertools.chain(first.rows, later))


RESULT_COLUMNS = (
    *("time", "host", "device", "model", "platform", "driver"),
    *("metric", "value", "unit", "version", "better", "status", "reason", "flags"),
    *("variant", "size_bytes", "ci_low", "ci_high"),
    *("run_id", "job_id", "host_id", "device_id", "driver_id", "suite"),
)
# With these two, as JSON text, a file holds all that an agent would have sent. `run` is filled in
# on a run's first row alone.
FILE_COLUMNS = (*RESULT_COLUMNS, "samples", "run")


def utc_moment(unix_ms: int) -> datetime:
    """Without a time zone, as the store holds it."""
    return _EPOCH + timedelta(milliseconds=unix_ms)


def iso_moment(moment: datetime) -> str:
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat(timespec="milliseconds") + "Z"


def iso_time(unix_ms: int) -> str:
    return iso_moment(utc_moment(unix_ms))


def grouped(rows: Iterable[Record], *columns: str) -> list[list[Record]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[column] for column in columns)].append(row)
    return list(groups.values())
