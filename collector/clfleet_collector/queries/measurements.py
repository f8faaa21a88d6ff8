"""`query results`, `compare` and `history`."""

import time
from dataclasses import replace

from clfleet_collector.queries.batches import device_batches, run_batches
from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.selection import Selection
from clfleet_collector.queries.statements import fetch, statement
from clfleet_proto.table import RESULT_COLUMNS, Table, chained, utc_moment
from clfleet_proto.vocabulary import HEADLINE_METRICS, OLD_AFTER_DAYS


def results(inquiry: Inquiry) -> Table:
    def part(batch: Selection) -> Table:
        sql = (
            f"SELECT {', '.join(RESULT_COLUMNS)} FROM store.named_results"
            f" WHERE {batch.results()} ORDER BY time, run_key, metric_key"
        )
        return fetch(inquiry.connection, sql, batch.parameters)

    return chained(map(part, run_batches(inquiry.connection, inquiry.selection)))


def _headlines(inquiry: Inquiry) -> Selection:
    """The headline metrics, if the store has any and the request asks for no others."""
    if inquiry.request.selector.metrics or inquiry.request.all_metrics:
        return inquiry.selection
    rows = inquiry.metrics.values()
    keys = {row.key for row in rows if row.name in HEADLINE_METRICS}
    return replace(inquiry.selection, metric_keys=keys or None)


def compare(inquiry: Inquiry, selection: Selection | None = None) -> Table:
    selector, selection = inquiry.request.selector, selection or _headlines(inquiry)
    dated, of_some_runs = selector.HasField("until_unix_ms"), selector.tags or selector.job_id
    now_ms = selector.until_unix_ms if dated else time.time_ns() // 10**6
    parameters = {
        "replaced_too": bool(selector.drivers or of_some_runs),
        "retired_too": bool(selector.hosts or dated or of_some_runs),
        "old_before": utc_moment(now_ms - OLD_AFTER_DAYS * 86_400_000),
    }
    sql = statement("compare", runs=selection.runs(), metrics=selection.metrics())
    return fetch(inquiry.connection, sql, selection.parameters | parameters)


def history(inquiry: Inquiry) -> Table:
    def part(batch: Selection) -> Table:
        sql = statement("history", where=batch.results(), runs=batch.runs())
        return fetch(inquiry.connection, sql, batch.parameters)

    return chained(map(part, device_batches(inquiry.connection, _headlines(inquiry))))
