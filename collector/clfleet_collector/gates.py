"""What makes `--fail` and `--strict` exit 1."""

from collections import Counter
from collections.abc import Sequence

from clfleet_proto.table import Record


def objection(verdicts: Sequence[Record], *, strict: bool) -> str:
    """Why the gate is shut; empty if it is open. Known findings do not count."""
    if not any(
        row["change_pct"] is not None or row["verdict"] != "inconclusive" for row in verdicts
    ):
        return "no data: no device has runs under both drivers, other than those flagged busy"
    failing = ("regressed", "broken", "with no data", *["inconclusive"] * strict)
    words = Counter(
        "with no data" if r["no_data"] else r["verdict"] for r in verdicts if not r["known"]
    )
    return ", ".join(f"{words[word]:,} {word}" for word in failing if words[word])
