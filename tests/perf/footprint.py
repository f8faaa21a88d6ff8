"""An idle agent's cost, and commands from start to exit: python -m tests.perf.footprint"""

import time
from pathlib import Path

import psutil
from tabulate import tabulate

from tests.perf.timing import typical
from tests.support.processes import command, temporary_lab

IDLE_S = 60
QUERIES = [
    *((name,) for name in ("compare", "devices", "results", "history", "findings", "jobs")),
    ("sql", "SELECT count(*) FROM results"),
]


def query_times(lab):
    return [typical(lab.collector, "query", *words) for words in QUERIES]


def main(lab):
    lab.serve().join("ada")
    agent = psutil.Process(lab.agent("ada").pid)
    lab.await_online("ada")
    lab.run("--profile", "standard")

    def cpu_ns():
        files = Path(f"/proc/{agent.pid}/task").glob("*/schedstat")
        return sum(int(file.read_text().split()[0]) for file in files)

    time.sleep(5)
    before = cpu_ns()
    time.sleep(IDLE_S)
    share = (cpu_ns() - before) / 1e9 / IDLE_S
    print(f"idle agent, after a job: {agent.memory_info().rss / 1e6:.1f} MB, {share:.3%} of a core")
    served = query_times(lab)
    lab.stop()
    rows = zip((words[0] for words in QUERIES), served, query_times(lab), strict=True)
    print(tabulate(rows, ("seconds", "through the daemon", "without it"), disable_numparse=True))
    for name in ("collector", "agent"):
        print(f"{name} --help: {typical(command, name, '--help')} s")


if __name__ == "__main__":
    with temporary_lab() as made:
        main(made)
