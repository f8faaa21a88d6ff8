"""An idle agent's cost, and commands from start to exit: python -m tests.perf.footprint"""

import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import psutil
from tabulate import tabulate

from tests.support.processes import Lab, command

IDLE_S = 60
QUERIES = [
    *((name,) for name in ("compare", "devices", "results", "history", "findings", "jobs")),
    ("sql", "SELECT count(*) FROM results"),
]


def median_s(*words):
    taken = []
    for _ in range(7):
        began = time.perf_counter()
        command(*words)
        taken.append(time.perf_counter() - began)
    return median(taken)


def query_times(lab):
    return [median_s("collector", "query", *words, "--data", lab.data) for words in QUERIES]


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
    print(tabulate(rows, ("seconds", "through the daemon", "without it"), floatfmt=".2f"))
    print(f"--help: {median_s('collector', '--help'):.2f} s, {median_s('agent', '--help'):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, closing(Lab(Path(folder))) as made:
        main(made)
