"""Every query, page and API call on a large history: python -m tests.perf.scale [SHAPE...]"""

import shlex
from urllib.parse import urlencode

from clfleet_collector import api
from tests.perf.shapes import benchmark
from tests.perf.sizes import disk, peak_gb
from tests.perf.timing import typical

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


def pages(collector):
    pair = {"base": "550.10", "new": "555.10"}
    return {
        "fleet": {},
        "drivers": {},
        "drivers of a pair": pair,
        "evidence": pair | {"metric": "compute.fp32", "of": "Model 0"},
        "device": {"id": collector.devices(host="node0")[0]["device_id"]},
        "compare": {},
        "jobs": {},
    }


def measure(lab):
    found, collector = {}, api.connect(lab.data)
    lab.serve()
    for command in COMMANDS:
        words = shlex.split(command.format(scratch=lab.folder))
        found[command.replace("{scratch}/", "")] = typical(lab.collector, *words)
    for name, select in CALLS.items():
        found[f"API {name}"] = typical(getattr(collector, name), **select)
    fetch = lab.dashboard()
    for name, given in pages(collector).items():
        found[f"page {name}"] = typical(fetch, f"/{name.split()[0]}?{urlencode(given)}")
    found["the daemon's peak memory, GB"] = f"{peak_gb(lab.daemon.pid):.2f}"
    lab.stop()
    found["bytes a result; a sample"] = disk(lab.data)
    return found


if __name__ == "__main__":
    benchmark(measure, __doc__)()
