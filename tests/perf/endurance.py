"""A real agent's memory and open files over many jobs: python -m tests.perf.endurance [JOBS]"""

import sys

import psutil

from clfleet_collector import api
from tests.support.processes import temporary_lab


def main(lab, jobs=1000):
    lab.serve().join("ada")
    agent, collector = psutil.Process(lab.agent("ada").pid), api.connect(lab.data)
    lab.await_online("ada")
    for number in range(1, int(jobs) + 1):
        (result,) = collector.run(metric="launch.roundtrip", force=True)
        assert result["status"] == "ok"
        if number == 10 or number % 100 == 0:
            # What it shares with other processes comes and goes at the kernel's whim.
            memory = agent.memory_info()
            print(
                f"after {number:,} jobs: {(memory.rss - memory.shared) / 1e6:.1f} MB of its own,"
                f" {agent.num_fds()} open files, {agent.num_threads()} threads,"
                f" {len(list(lab.folder.glob('ada/cache/**/*')))} files in its cache",
                flush=True,
            )


if __name__ == "__main__":
    with temporary_lab() as made:
        main(made, *sys.argv[1:])
