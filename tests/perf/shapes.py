"""Made-up fleets of several shapes, and running a benchmark on each."""

from pathlib import Path

import click
from tabulate import tabulate

from tests.support import histories
from tests.support.processes import temporary_lab

SHAPES = {
    "1k": {"devices": 4, "weeks": 6, "models": 1, "drivers": 2, "metrics": 42},
    "1M": {"devices": 120, "weeks": 52},
    "100M": {"devices": 2000, "weeks": 314, "drivers": 12},
    "1-model": {"devices": 2000, "weeks": 314, "drivers": 12, "models": 1},
    "200-models": {"devices": 2000, "weeks": 314, "drivers": 12, "models": 200},
    "50-drivers": {"devices": 2000, "weeks": 314, "drivers": 50},
    "10-years": {"devices": 1, "weeks": 520, "per_week": 7, "models": 1, "drivers": 20},
}


def benchmark(measure, words):
    """A command that prints a table, with a column of what `measure` finds for each shape."""

    @click.command(help=words)
    @click.argument("shapes", nargs=-1, type=click.Choice(SHAPES))
    @click.option("--keep", type=Path, help="Keep the stores here, and use those that are there.")
    def main(shapes, keep):
        columns = {}
        for shape in shapes or SHAPES:
            with temporary_lab() as lab:
                (home := Path(keep or lab.folder, shape)).mkdir(exist_ok=True)
                lab.data = home / "data"
                if not lab.data.exists():
                    histories.make(lab.data, **SHAPES[shape])
                    histories.add_agents(lab.data)
                for memos in lab.data.glob("memos*"):
                    memos.unlink()
                columns[shape] = measure(lab)
        names = next(iter(columns.values()))
        rows = [[name, *(column[name] for column in columns.values())] for name in names]
        print(tabulate(rows, ["", *columns], "github", disable_numparse=True))

    return main
