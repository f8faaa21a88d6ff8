"""`query results`, `compare` and `history`."""

import time
from dataclasses import replace

from clfleet_collector.queries.selection import Selection, metric_keys
from clfleet_collector.queries.statements import fetch, statement
from clfleet_collector.store.results import Connection
from clfleet_proto.table import RESULT_COLUMNS, Table, utc_moment
from clfleet_proto.v1.admin_pb2 import Selector
from clfleet_proto.vocabulary import HEADLINE_METRICS, OLD_AFTER_DAYS


def results(connection: Connection, selection: Selection) -> Table:
    sql = (
        f"SELECT {', '.join(RESULT_COLUMNS)} FROM store.named_results"
        f" WHERE {selection.results()} ORDER BY time, run_key, metric_key"
    )
    return fetch(connection, sql, selection.parameters)


def headlines(connection: Connection, selection: Selection) -> Selection:
    """Narrow it to the headline metrics, if the store has any."""
    return replace(selection, metric_keys=metric_keys(connection, HEADLINE_METRICS) or None)


def compare(connection: Connection, selector: Selector, selection: Selection) -> Table:
    # The summary knows only the newest result, which is enough unless that one is ruled out.
    dated = selector.HasField("until_unix_ms")
    from_history = dated or selector.tags or selector.job_id
    sql = statement(
        "compare",
        source="store.history" if from_history else "store.latest",
        where=selection.results(),
        where_any_metric=replace(selection, metric_keys=None).results(),
    )
    now_ms = selector.until_unix_ms if dated else time.time_ns() // 10**6
    parameters = {
        "replaced_too": bool(selector.drivers or selector.tags or selector.job_id),
        "retired_too": bool(selector.hosts or from_history),
        "old_before": utc_moment(now_ms - OLD_AFTER_DAYS * 86_400_000),
    }
    return fetch(connection, sql, selection.parameters | parameters)


def history(connection: Connection, selection: Selection) -> Table:
    return fetch(connection, statement("history", where=selection.results()), selection.parameters)
