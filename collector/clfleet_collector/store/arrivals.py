"""Appending agents' runs to the tables, a column at a time."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import nanoarrow as na
import numpy as np

from clfleet_collector.store.columns import Columns
from clfleet_collector.store.registry import Registry, as_map
from clfleet_collector.store.results import Connection, registered
from clfleet_proto.table import utc_moment
from clfleet_proto.v1.results_pb2 import Run

_INSERT_READINGS = """
INSERT INTO store.readings
WITH fresh AS (
    SELECT * REPLACE (
        enum_range(NULL::store.status)[status] AS status, nullif(size_bytes, 0) AS size_bytes,
        nullif(value, 'nan') AS value, nullif(ci_low, 'nan') AS ci_low,
        nullif(ci_high, 'nan') AS ci_high,
        nullif(flags, '') AS flags, nullif(variant, '') AS variant, nullif(reason, '') AS reason
    ) FROM arrived
)
FROM store.packed('fresh')
"""
_INSERT_SAMPLES = (
    "INSERT INTO store.samples SELECT run_key, metric_key, samples FROM arrived WHERE"
    " len(samples) > 0"
)
_METRIC_SETS = "SELECT run_key, store.metric_set(metric_key, flags) FROM arrived GROUP BY run_key"


class Arrival(NamedTuple):
    """A valid run, with what the collector knows of it."""

    run: Run
    results: Columns
    host_id: str
    spool_id: str
    unix_ms: int
    received_unix_ms: int


def append(
    connection: Connection, registry: Registry, arrivals: Sequence[Arrival], first_key: int
) -> None:
    """Within a transaction. The runs get keys from `first_key` on."""
    with registered(connection, "arrived", _results(registry, arrivals, first_key)):
        for statement in (_INSERT_READINGS, _INSERT_SAMPLES):
            connection.execute(statement).fetchall()
        metric_sets = dict(connection.execute(_METRIC_SETS).fetchall())
    with connection.appender("store.runs") as appender:
        appender.append_rows(
            (key, *_run_row(registry, arrival), metric_sets[key])
            for key, arrival in enumerate(arrivals, first_key)
        )


def _results(registry: Registry, arrivals: Sequence[Arrival], first_key: int) -> object:
    """As an Arrow table, the one form in which DuckDB takes lists with no object for each."""
    kinds = [*arrival.results.kinds for arrival in arrivals]
    distinct = {kind: number for number, kind in enumerate(dict.fromkeys(kinds))}
    places = np.fromiter(map(distinct.get, kinds), np.int64)

    def spread(cells: Iterable[object], of: type) -> Any:
        """From the distinct kinds to all results."""
        return np.fromiter(cells, of)[places]

    def text(cells: Iterable[str]) -> Any:
        return na.c_array(spread(cells, object).tolist(), na.string())

    def numbers(name: str) -> Any:
        return np.concatenate([getattr(arrival.results, name) for arrival in arrivals])

    sizes = [len(arrival.results.kinds) for arrival in arrivals]
    keys = (registry.metric_key(k.metric, k.version, k.unit, k.better) for k in distinct)
    offsets = np.append(0, np.cumsum(numbers("sample_counts"))).astype(np.int32)
    floats = numbers("samples")
    samples = na.c_array_from_buffers(na.float32(), len(floats), [None, floats])
    columns = {
        "run_key": na.c_array(np.repeat(np.arange(len(sizes)) + first_key, sizes)),
        "metric_key": na.c_array(spread(keys, np.int32)),
        "status": na.c_array(spread((kind.status for kind in distinct), int)),
        "size_bytes": na.c_array(spread((kind.size_bytes for kind in distinct), int)),
        "flags": text(",".join(kind.flags) for kind in distinct),
        "variant": text(kind.variant for kind in distinct),
        "reason": text(kind.reason for kind in distinct),
        **{name: na.c_array(numbers(name)) for name in ("value", "ci_low", "ci_high")},
        "samples": na.c_array_from_buffers(
            na.list_(na.float32()), len(kinds), [None, offsets], children=[samples]
        ),
    }
    schema = na.struct({name: values.schema for name, values in columns.items()})
    return na.Array(na.c_array_from_buffers(schema, len(kinds), [None], children=columns.values()))


def _run_row(registry: Registry, arrival: Arrival) -> tuple[object, ...]:
    run = arrival.run
    return (
        run.id,
        utc_moment(arrival.unix_ms),
        registry.device_key(arrival.host_id, run.target.device),
        registry.driver_key(run.target.driver),
        run.sibling_driver_ids[:],
        run.job_id or None,
        run.repeat,
        run.suite,
        run.profile,
        run.duration_ms,
        as_map(run.tags),
        as_map(run.context),
        utc_moment(arrival.received_unix_ms),
        utc_moment(run.started.unix_ms),
        run.started.boot_id,
        arrival.spool_id,
        run.sequence,
    )
