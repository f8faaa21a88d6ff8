"""Clocks, locks and the lifetimes of processes."""

import asyncio
import contextlib
import ctypes
import errno
import os
import resource
import signal
import socket
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from clfleet_agent.linux.hardware import read
from clfleet_proto.v1.results_pb2 import Clock

_PR_SET_PDEATHSIG = 1
# A name in the abstract socket namespace: shared by all users, and freed when its holder dies.
# Nothing listens on it.
_MACHINE_LOCK = "\0clfleet-measurement"
_LOCK_POLL_S = 0.1


def clock() -> Clock:
    return Clock(
        unix_ms=time.time_ns() // 10**6,
        boot_id=read(Path("/proc/sys/kernel/random/boot_id")),
        uptime_ms=time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 10**6,
    )


def die_with_parent(how: signal.Signals) -> None:
    parent = os.getppid()
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(how))
    if os.getppid() != parent:
        signal.raise_signal(how)


def forgo_core_dumps() -> None:
    """A crashing driver is a result here, and its dump could be gigabytes."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def keep_to(cpus: set[int]) -> None:
    if allowed := cpus & os.sched_getaffinity(0):
        os.sched_setaffinity(0, allowed)


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


@contextlib.asynccontextmanager
async def machine_lock(on_wait: Callable[[], None]) -> AsyncIterator[None]:
    """One measurement at a time on this machine, whichever process or user makes it."""
    with socket.socket(socket.AF_UNIX) as lock:
        while True:
            try:
                lock.bind(_MACHINE_LOCK)
                break
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
            on_wait()
            await asyncio.sleep(_LOCK_POLL_S)
        yield
