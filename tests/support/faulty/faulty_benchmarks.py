"""Benchmarks that misbehave on cue. With this folder on PYTHONPATH, an agent finds them."""

import contextlib
import ctypes
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyopencl as cl

from clfleet_kernels.benchmark import US, About, probe
from clfleet_kernels.families.runtime import Counter, launches


def is_first_round(name):
    """Over all workers, since another benchmark's fault may bring a fresh one."""
    mark = Path(os.environ["FAULTY_FOLDER"], f"began-{name}")
    first = not mark.exists()
    mark.touch()
    return first


def crash_later(_):
    if not is_first_round("crash"):
        ctypes.string_at(0)


def each_round(fault):
    def setup(rig):
        trial = launches(rig, 1)

        def prepare():
            trial.prepare()
            fault(rig)

        return replace(trial, prepare=prepare)

    return setup


def hang(rig):
    """A real kernel that never ends."""
    source = "kernel void forever(volatile global uint *stop) { while (!*stop); }"
    stop = cl.Buffer(rig.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(1, np.uint32))
    Path(os.environ["FAULTY_FOLDER"], f"hung-{os.getpid()}").touch()
    cl.Program(rig.context, source).build().forever(rig.queue, (1,), (1,), stop).wait()


def gate(_):
    """Says that it has arrived, and waits until the test lets it through."""
    folder = Path(os.environ["FAULTY_FOLDER"])
    (folder / f"arrived-{os.getpid()}").touch()
    while not (folder / "open").exists():
        time.sleep(0.02)


def moody(rig):
    """Takes a while, and crashes or hangs once for each time that it is told to."""
    time.sleep(0.03)
    for word, fault in (("crash", lambda _: ctypes.string_at(0)), ("hang", hang)):
        with contextlib.suppress(FileNotFoundError):
            Path(os.environ["FAULTY_FOLDER"], word).unlink()
            fault(rig)


def wrong_later(rig):
    """Right in its first round, and one launch short from then on."""
    counter = Counter(rig.context)
    kernel = counter.bind(
        rig.kernel(Path(launches.__code__.co_filename).with_suffix(".cl"), "count", STEP=1)
    )

    def prepare():
        counter.reset()
        counter.launch(kernel, step=1 if is_first_round("wrong") else 2)

    return replace(
        launches(rig, 1), prepare=prepare, run=lambda: counter.launch(kernel), check=counter.check
    )


def benchmark(name, setup):
    return probe(f"faulty.{name}", US, About("", "", ""), setup, "full")


BENCHMARKS = [
    benchmark("fine", lambda rig: launches(rig, 1)),
    benchmark("crash", each_round(crash_later)),
    benchmark("exit", each_round(lambda _: os._exit(0))),
    benchmark("hang", each_round(hang)),
    benchmark("wrong", wrong_later),
    benchmark("error", each_round(lambda rig: cl.Buffer(rig.context, cl.mem_flags.READ_ONLY, 0))),
    benchmark("bug", each_round(lambda _: 1 / 0)),
    benchmark("gate", each_round(gate)),
    benchmark("moody", each_round(moody)),
    benchmark("last", lambda rig: launches(rig, 1)),
]
