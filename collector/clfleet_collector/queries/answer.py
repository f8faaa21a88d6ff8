"""Answering a query by its name."""

import pkgutil
from collections.abc import Mapping

from clfleet_collector.folder import DataFolder
from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.jobs import require_job
from clfleet_collector.store.results import Connection
from clfleet_proto.errors import BadInput
from clfleet_proto.table import Table
from clfleet_proto.v1.admin_pb2 import QueryRequest
from clfleet_proto.v1.fleet_pb2 import Progress

# By name, so that a command loads numpy and scipy only for the queries that need them.
_QUERIES = {
    "acks": "known:acks",
    "agents": "roster:agents",
    "compare": "measurements:compare",
    "devices": "fleet:devices",
    "drivers": "fleet:drivers",
    "evidence": "details:evidence",
    "findings": "findings:table",
    "fingerprints": "details:fingerprints",
    "history": "measurements:history",
    "jobs": "jobs:table",
    "month_digests": "digests:of_months",
    "outliers": "outliers:table",
    "regressions": "regressions:table",
    "results": "measurements:results",
    "rollout": "fleet:rollout",
    "run_digests": "digests:of_runs",
    "runs": "details:runs",
    "schedules": "roster:schedules",
    "webhooks": "roster:webhooks",
}


def answer(
    request: QueryRequest,
    connection: Connection,
    folder: DataFolder,
    online: Mapping[str, Progress],
) -> Table:
    """Any query but users' SQL. The rows may stream from the connection."""
    judges = request.name == "drivers" and (request.base or request.new)
    if not (place := _QUERIES.get("regressions" if judges else request.name)):
        raise BadInput(f"this collector has no query {request.name!r}; upgrade it")
    inquiry = Inquiry(request, connection, folder, online)
    require_job(inquiry)
    table: Table = pkgutil.resolve_name(f"{__package__}.{place}")(inquiry)
    return table
