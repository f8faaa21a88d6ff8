"""What makes `--fail` and `--strict` exit 1."""

from collections.abc import Sequence

from clfleet_collector.briefs import tally
from clfleet_proto.table import Record
from clfleet_proto.vocabulary import BAD_VERDICTS


def objection(verdicts: Sequence[Record], *, strict: bool) -> str:
    """Why the gate is shut; empty if it is open. Known findings do not count."""
    if not any(
        row["change_pct"] is not None or row["verdict"] != "inconclusive" for row in verdicts
    ):
        return "no data: no device has runs under both drivers, other than those flagged busy"
    failing = (*reversed(BAD_VERDICTS), "with no data", *["inconclusive"] * strict)
    unknown = (row for row in verdicts if not row["known"])
    words = tally({"verdict": "with no data"} if row["no_data"] else row for row in unknown)
    return ", ".join(f"{words[word]:,} {word}" for word in failing if words[word])
