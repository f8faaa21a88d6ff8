"""Reading a brief answer on drivers, in which a row with no metric stands for several."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from clfleet_proto.table import Record, Table


def tally(rows: Iterable[Record]) -> Counter[str]:
    """How many metrics have each verdict."""
    counts = Counter[str]()
    for row in rows:
        counts[row["verdict"]] += row.get("count", 1)
    return counts


def listed(columns: Sequence[str], rows: Iterable[Record], verdicts: Collection[str]) -> Table:
    """Those with these verdicts, as users see them."""
    columns = [name for name in columns if name != "count"]
    return Table.of(columns, (row for row in rows if row["verdict"] in verdicts))
