"""What the store holds, in few enough words that `publish` can compare it with its files."""

from clfleet_collector.queries.batches import sized_runs
from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.selection import Selection
from clfleet_collector.queries.statements import fetch
from clfleet_collector.sites import DIGEST_MODULUS
from clfleet_proto.table import Table

# Of each of a run's results. That of many results is the sum of theirs.
_DIGEST = "md5_number_lower(run_id)"
_WITH_IDS = "JOIN (SELECT run_key, run_id FROM store.runs) USING (run_key)"
_MONTH = "strftime(date_trunc('month', time), '%Y-%m')"


def of_months(inquiry: Inquiry) -> Table:
    columns = f"{_MONTH} AS month, sum({_DIGEST}::HUGEINT * size) % {DIGEST_MODULUS} AS digest"
    return fetch(inquiry.connection, sized_runs(Selection(), columns, f"{_WITH_IDS} GROUP BY ALL"))


def of_runs(inquiry: Inquiry) -> Table:
    sql = sized_runs(
        Selection(run_conditions=[f"{_MONTH} = $month"]),
        f"run_id, size, {_DIGEST} AS digest",
        f"{_WITH_IDS} ORDER BY time, run_key",
    )
    return fetch(inquiry.connection, sql, {"month": inquiry.request.month})
