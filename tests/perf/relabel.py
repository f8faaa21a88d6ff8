"""Real runs of one driver, the later ones relabelled: python -m tests.perf.relabel EXPORT.csv

Each stretch of the device's runs is split in half and judged. No verdict should be a regression.
"""

import csv
import io
import sys
from collections import Counter
from pathlib import Path

from tests.support.stores import temporary_store

COLUMNS = (
    "time",
    "host",
    "model",
    "driver",
    "metric",
    "value",
    "unit",
    "better",
    "status",
    "flags",
)


def verdicts(rows, earlier, later):
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, extrasaction="ignore")
    writer.writeheader()
    for driver, times in (("a", earlier), ("b", later)):
        writer.writerows(row | {"driver": driver} for row in rows if row["time"] in times)
    with temporary_store() as store:
        store.import_text(text.getvalue())
        return Counter(verdict for (verdict,) in store.ask("regressions", "verdict"))


def main(file):
    rows = list(csv.DictReader(io.StringIO(Path(file).read_text())))
    times = sorted({row["time"] for row in rows})
    for half in (3, 5, 8):
        splits = range(half, len(times) - half + 1)
        found = [verdicts(rows, times[n - half : n], times[n : n + half]) for n in splits]
        alarms = sum(bool(tally["regressed"] + tally["broken"]) for tally in found)
        print(
            f"{half} runs a side: {alarms} alarms in {len(found)} splits;",
            dict(sum(found, Counter())),
        )


if __name__ == "__main__":
    main(sys.argv[1])
