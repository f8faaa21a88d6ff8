"""How much of the CPU others are using."""

import contextlib
import os
import time
from collections.abc import Collection
from pathlib import Path

from clfleet_agent.linux.hardware import read

# Of the cores that the agent may use. A GPU's run needs little of the CPU, and a CPU's all of it.
_TOLERATED_SHARE = {"cpu": 0.1}
_OTHERWISE_TOLERATED_SHARE = 0.5
# Less than this is a machine's housekeeping.
_TOLERATED_CORES = 0.5
# The kernel counts in hundredths of a second, so a shorter time tells nothing.
_LEAST_SPAN_S = 0.25


def busy_ticks(stat: str, cpus: Collection[int]) -> int:
    """From the text of /proc/stat. Waiting for a disk is not use, and a hypervisor no neighbour."""
    rows = (line.split() for line in stat.splitlines() if line[:3] == "cpu" and line[3].isdigit())
    return sum(sum(map(int, (*row[1:4], *row[6:8]))) for row in rows if int(row[0][3:]) in cpus)


def _others_s() -> float:
    ticks = busy_ticks(read(Path("/proc/stat")), os.sched_getaffinity(0))
    return ticks / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


class Meter:
    """From when it is made. The agent's own workers are left out once they have ended."""

    def __init__(self) -> None:
        self._began, self._used_s = time.monotonic(), _others_s()

    def others_cores(self) -> float:
        return max(0, _others_s() - self._used_s) / max(
            time.monotonic() - self._began, _LEAST_SPAN_S
        )


def is_in_the_way(others_cores: float, device_type: str) -> bool:
    with contextlib.suppress(KeyError, ValueError):
        return others_cores > float(os.environ["CLFLEET_TOLERATED_CORES"])
    share = _TOLERATED_SHARE.get(device_type, _OTHERWISE_TOLERATED_SHARE)
    return others_cores > max(share * len(os.sched_getaffinity(0)), _TOLERATED_CORES)
