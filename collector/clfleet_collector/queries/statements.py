"""Running a query's SQL, and handing its rows on as plain values."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from clfleet_collector.store.results import Connection
from clfleet_proto.table import Row, Table, iso_moment

_BATCH_ROWS = 2048


def statement(name: str, **clauses: str) -> str:
    """`clauses` are SQL of the product's own making. Users' text goes in parameters only."""
    return Path(__file__).with_name(f"{name}.sql").read_text().format(**clauses)


def fetch(
    connection: Connection, sql: str, parameters: Mapping[str, object] | None = None
) -> Table:
    """The rows stream from the connection, which can do nothing else until they are read."""
    described = connection.execute(sql, parameters).description
    times = [index for index, column in enumerate(described) if str(column[1]) == "TIMESTAMP"]

    def rows() -> Iterator[Row]:
        while batch := connection.fetchmany(_BATCH_ROWS):
            # A run's results share its time.
            as_text = cache(iso_moment)
            for row in map(list, batch):
                for index in times:
                    row[index] = row[index] and as_text(row[index])
                yield row

    return Table([column[0] for column in described], rows())
