"""Benchmarks that misbehave on cue. With this folder on PYTHONPATH, an agent finds them."""

import ctypes
import itertools
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyopencl as cl

from clfleet_kernels.benchmark import US, About, probe
from clfleet_kernels.families.runtime import Counter, launches


def in_round(number, fault):
    def setup(rig):
        trial, rounds = launches(rig, 1), itertools.count(1)

        def prepare():
            trial.prepare()
            if next(rounds) == number:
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


def wrong_later(rig):
    """Right in its first round, and one launch short from then on."""
    counter, rounds = Counter(rig.context), itertools.count()
    kernel = counter.bind(
        rig.kernel(Path(launches.__code__.co_filename).with_suffix(".cl"), "count", STEP=1)
    )

    def prepare():
        counter.reset()
        counter.launch(kernel, step=2 if next(rounds) else 1)

    return replace(
        launches(rig, 1), prepare=prepare, run=lambda: counter.launch(kernel), check=counter.check
    )


def benchmark(name, setup):
    return probe(f"faulty.{name}", US, About("", "", ""), setup, "full")


BENCHMARKS = [
    benchmark("fine", lambda rig: launches(rig, 1)),
    benchmark("crash", in_round(2, lambda _: ctypes.string_at(0))),
    benchmark("exit", in_round(1, lambda _: os._exit(0))),
    benchmark("hang", in_round(1, hang)),
    benchmark("wrong", wrong_later),
    benchmark("error", in_round(1, lambda rig: cl.Buffer(rig.context, cl.mem_flags.READ_ONLY, 0))),
    benchmark("bug", in_round(1, lambda _: 1 / 0)),
    benchmark("gate", in_round(1, gate)),
    benchmark("last", lambda rig: launches(rig, 1)),
]
