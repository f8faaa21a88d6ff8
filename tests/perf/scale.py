"""Every query, page and API call on a large history: python -m tests.perf.scale [SHAPE...]"""

import contextlib
import shlex
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from urllib.parse import urlencode

import click
from tabulate import tabulate

from clfleet_collector import api
from clfleet_collector.store import results
from tests.support import histories
from tests.support.processes import Lab

SHAPES = {
    "1k": {"devices": 4, "weeks": 6, "models": 1, "drivers": 2, "metrics": 42},
    "1M": {"devices": 120, "weeks": 52},
    "100M": {"devices": 2000, "weeks": 314, "drivers": 12},
    "1-model": {"devices": 2000, "weeks": 314, "drivers": 12, "models": 1},
    "200-models": {"devices": 2000, "weeks": 314, "drivers": 12, "models": 200},
    "50-drivers": {"devices": 2000, "weeks": 314, "drivers": 50},
    "10-years": {"devices": 1, "weeks": 520, "per_week": 7, "models": 1, "drivers": 20},
}
COMMANDS = (
    "query regressions",
    "query outliers",
    "query outliers --threshold 4",
    "query compare",
    "query devices",
    "query history --host node0",
    "query history",
    "query drivers",
    "query drivers --base 550.10 --new 555.10",
    "query findings --host node0",
    "query results --host node0 --since 30d",
    "query jobs --since 7d",
    "query jobs",
    "query sql 'SELECT driver, count(*) FROM runs GROUP BY ALL'",
    "agents list",
    "export {scratch}/a.parquet --host node0",
    "report {scratch}/a.html --host node0",
    "report {scratch}/a.html",
)
CALLS = {
    "compare": {},
    "devices": {},
    "history": {"host": "node0"},
    "outliers": {},
    "regressions": {},
    "drivers": {"base": "550.10", "new": "555.10"},
    "results": {"host": "node0", "since": "30d"},
    "findings": {"host": "node0"},
    "jobs": {"since": "7d"},
    "sql": {"statement": "SELECT driver, count(*) FROM runs GROUP BY ALL"},
}
_PATIENCE_S = 900
_DISK = """
SELECT (SELECT count(DISTINCT block) FROM (
           SELECT unnest(list_append(additional_block_ids, block_id)) AS block
           FROM pragma_storage_info('store.samples')
       )), total_blocks, block_size, (SELECT count(*) FROM store.readings),
       (SELECT sum(len(samples)) FROM store.samples)
FROM pragma_database_size()
"""


def timed(work, repeats=3):
    """The first time, and the median of the later ones."""
    times = []
    while len(times) <= repeats and sum(times[1:]) < 10:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    later = sorted(times[1:])
    return f"{later[len(later) // 2]:.2f}" + f" ({times[0]:.1f})" * (times[0] > 2 * later[-1])


def peak_gb(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def disk(data):
    """Bytes a result, with its share of the runs' table and index; and bytes a raw sample."""
    with results.open_for_reading(data / "results.duckdb") as store:
        sample_blocks, blocks, block_bytes, count, samples = store.execute(_DISK).fetchall()[0]
    return (
        f"{(blocks - sample_blocks) * block_bytes / count:.1f};"
        f" {sample_blocks * block_bytes / samples:.1f}"
    )


def pages(collector):
    pair = {"base": "550.10", "new": "555.10"}
    return {
        "fleet": {},
        "drivers": {},
        "drivers ": pair,
        "evidence": pair | {"metric": "compute.fp32", "of": "Model 0"},
        "device": {"id": collector.devices(host="node0")[0]["device_id"]},
        "compare": {},
        "jobs": {},
    }


def measure(lab, scratch):
    found, collector = {}, api.connect(lab.data)
    lab.serve()
    for command in COMMANDS:
        words = ["collector", *shlex.split(command.format(scratch=scratch)), f"--data={lab.data}"]
        found[command.replace("{scratch}/", "")] = timed(
            lambda words=words: subprocess.run(
                words, capture_output=True, check=True, timeout=_PATIENCE_S
            )
        )
    for name, select in CALLS.items():
        found[f"API {name}"] = timed(lambda n=name, s=select: getattr(collector, n)(**s))
    site, _, token = lab.collector("dashboard").stdout.strip().partition("/?token=")
    for name, given in pages(collector).items():
        url = f"{site}/{name.strip()}?{urlencode(given)}"
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"})
        found[f"page {name}{'of a pair' * name.endswith(' ')}"] = timed(
            lambda request=request: urllib.request.urlopen(request, timeout=_PATIENCE_S).read()
        )
    found["the daemon's peak memory, GB"] = f"{peak_gb(lab.daemon.pid):.2f}"
    lab.stop()
    found["bytes a result; a sample"] = disk(lab.data)
    return found


def benchmark(measure, words):
    """A command that prints a table, with a column of what `measure` finds for each shape."""

    @click.command(help=words)
    @click.argument("shapes", nargs=-1, type=click.Choice(SHAPES))
    @click.option("--keep", type=Path, help="Keep the stores here, and use those that are there.")
    def main(shapes, keep):
        columns = {}
        for shape in shapes or SHAPES:
            with tempfile.TemporaryDirectory() as scratch:
                (home := Path(keep or scratch, shape)).mkdir(exist_ok=True)
                with contextlib.closing(Lab(Path(scratch))) as lab:
                    lab.data = home / "data"
                    if not lab.data.exists():
                        histories.make(lab.data, **SHAPES[shape])
                        histories.add_agents(lab.data)
                    for memos in lab.data.glob("memos*"):
                        memos.unlink()
                    columns[shape] = measure(lab, scratch)
        names = next(iter(columns.values()))
        rows = [[name, *(column[name] for column in columns.values())] for name in names]
        print(tabulate(rows, ["", *columns], "github", disable_numparse=True))

    return main


if __name__ == "__main__":
    benchmark(measure, __doc__)()
