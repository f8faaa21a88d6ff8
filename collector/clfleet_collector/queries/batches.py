"""Cutting a selection into parts, so that a long answer starts at once and needs little memory."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from clfleet_collector.queries.selection import Selection
from clfleet_collector.store.results import Connection

# In rows. Each part is a few times the last, since many readers stop early.
_FIRST, _GROWTH, _MOST = 10_000, 4, 250_000


def cut[K](sizes: Iterable[tuple[K, float]]) -> Iterator[set[K]]:
    """Keys in the order given, each with its number of rows. There is at least one part."""
    part, held, room = set[K](), 0.0, _FIRST
    for key, size in sizes:
        if part and held + size > room:
            yield part
            part, held, room = set(), 0, min(_GROWTH * room, _MOST)
        part.add(key)
        held += size
    yield part


def sized_runs(selection: Selection, columns: str, rest: str) -> str:
    """SQL with each run's `size`: as many selected results as the first with its set of metrics."""
    return f"""
        WITH chosen AS MATERIALIZED (
            SELECT run_key, device_key, time, metric_set FROM store.runs WHERE {selection.runs()}
        ), sizes AS (
            SELECT metric_set, count(*) AS size
            FROM (SELECT metric_set, min(run_key) AS run_key FROM chosen GROUP BY ALL)
            JOIN store.readings USING (run_key) WHERE {selection.metrics()} GROUP BY ALL
        )
        SELECT {columns} FROM chosen JOIN sizes USING (metric_set) {rest}
    """


def run_batches(connection: Connection, selection: Selection) -> Iterator[Selection]:
    """In time order."""
    query = sized_runs(selection, "run_key, size", "ORDER BY time, run_key")
    sizes: list[tuple[int, float]] = connection.execute(query, selection.parameters).fetchall()
    return (Selection(metric_keys=selection.metric_keys, run_keys=keys) for keys in cut(sizes))


def device_batches(connection: Connection, selection: Selection) -> Iterator[Selection]:
    """In the order of the hosts' and devices' names."""
    query = (
        "SELECT device_key, size FROM"
        f" ({sized_runs(selection, 'device_key, sum(size) AS size', 'GROUP BY ALL')})"
        " JOIN store.devices d USING (device_key) JOIN store.hosts h USING (host_id)"
        " ORDER BY h.name, d.name"
    )
    sizes: list[tuple[int, float]] = connection.execute(query, selection.parameters).fetchall()
    return (replace(selection, device_keys=keys) for keys in cut(sizes))
