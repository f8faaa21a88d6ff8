"""Importing 350,000 rows of three shapes, and judging them: python -m tests.perf.imports"""

import tempfile
from pathlib import Path

import numpy as np
from tabulate import tabulate

from clfleet_proto.table import iso_time
from tests.perf.timing import timed
from tests.support.processes import command
from tests.support.rollouts import START_MS, Scenario
from tests.support.stores import DAY_MS

SHAPES = {
    "100 hosts, 100 metrics, 35 runs": Scenario(50, 50, metrics=100, before=15, after=20, waves=5),
    "1,000 hosts, 10 metrics, 35 runs": Scenario(
        700, 300, metrics=10, before=15, after=20, waves=5
    ),
    "5 hosts, 100 metrics, 700 runs": Scenario(3, 2, metrics=100, before=300, after=400),
}


def write_table(scenario, file):
    scores, upgrade = scenario.simulate(np.random.default_rng(0))
    with file.open("w") as out:
        out.write("time,host,model,driver,metric,value,unit\n")
        for host, _, night in np.ndindex(*scores.shape[:2], scores.shape[3]):
            when = iso_time(START_MS + night * DAY_MS + host * 1000)
            start = f"{when},n{host},X,{550 + (night >= upgrade[host])}.10"
            values = 100 * np.exp(scores[host, 0, :, night])
            out.writelines(f"{start},m.{m},{v:.6g},GB/s\n" for m, v in enumerate(values))


def main(folder):
    def seconds(store, *words):
        return timed(command, "collector", *words, "--data", folder / store)[1]

    rows = []
    for number, (name, scenario) in enumerate(SHAPES.items()):
        write_table(scenario, table := folder / "table.csv")
        row = {"seconds": name} | {
            w: seconds(str(number), "import", table) for w in ("import", "again")
        }
        row |= {
            query: seconds(str(number), "query", query) for query in ("regressions", "outliers")
        }
        row["export"] = seconds(str(number), "export", folder / "all.csv")
        rows.append(row | {"import of that": seconds(f"{number}b", "import", folder / "all.csv")})
    print(tabulate(rows, "keys", "github", floatfmt=".1f"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
