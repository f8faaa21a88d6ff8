"""Findings' ids, and whether an admin already knows of them."""

import hashlib
import json

from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.statements import fetch
from clfleet_collector.store.results import Connection
from clfleet_proto.table import Record, Table

_NO_VALUE_PCT = -100.0
# A finding is worse once it has grown by this many points, and by this share of itself.
_WORSE_PCT, _WORSE_SHARE = 2.0, 0.25


class Known:
    def __init__(self, connection: Connection) -> None:
        rows = connection.execute("SELECT finding, severity_pct FROM store.acks").fetchall()
        self._severities: dict[str, float] = dict(rows)

    def columns(self, subject: str, identity: object, record: Record, *, valued: bool) -> Record:
        """What a finding adds to its row. `identity` tells it from others of the same metric."""
        key = hashlib.sha256(json.dumps([identity, record["metric"]]).encode()).hexdigest()[:8]
        severity = (record["change_pct"] or 0.0) if valued else _NO_VALUE_PCT
        was = self._severities.get(key)
        # The whole interval must lie below what was acknowledged, where there is one.
        high = record.get("ci_high_pct") if valued else None
        known = was is not None and not (
            severity < was - max(_WORSE_PCT, _WORSE_SHARE * abs(was))
            and (high is None or high < was)
        )
        return {"finding": key, "known": known, "subject": subject, "severity_pct": severity}


def acks(inquiry: Inquiry) -> Table:
    return fetch(inquiry.connection, "FROM store.acks ORDER BY time, subject, metric")
