"""What the driver's runtime costs."""

import secrets
from pathlib import Path

import numpy as np
import pyopencl as cl

from clfleet_kernels.benchmark import MS, US, About, probe
from clfleet_kernels.harness.outcomes import Wrong
from clfleet_kernels.harness.rig import Rig
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")


class Counter:
    """A word on the device that kernels add to, and what it should have come to."""

    def __init__(self, context: cl.Context) -> None:
        # Profiling slows launches down, and programs seldom ask for it.
        self.queue = cl.CommandQueue(context)
        self._buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
        self._expected = 0

    def reset(self, value: int = 0) -> None:
        cl.enqueue_copy(self.queue, self._buffer, np.full(1, value, np.uint32))
        self._expected = value

    def bind(self, kernel: cl.Kernel) -> cl.Kernel:
        kernel.set_arg(0, self._buffer)
        return kernel

    def launch(self, kernel: cl.Kernel, times: int = 1, step: int = 1) -> tuple[()]:
        """Launch, and wait for the end. No events are returned: the host's clock is the measure."""
        for _ in range(times):
            cl.enqueue_nd_range_kernel(self.queue, kernel, (1,), (1,))
        self.queue.finish()
        self._expected += times * step
        return ()

    def check(self) -> None:
        found = np.empty(1, np.uint32)
        cl.enqueue_copy(self.queue, found, self._buffer)
        if found[0] != self._expected % 2**32:
            raise Wrong(f"the kernels counted to {found[0]}, not {self._expected % 2**32}")


def launches(rig: Rig, times: int) -> Trial:
    counter = Counter(rig.context)
    kernel = counter.bind(rig.kernel(SOURCE, "count", STEP=1))
    return Trial(counter.reset, lambda: counter.launch(kernel, times), counter.check, work=times)


def compiling(rig: Rig, *, cold: bool) -> Trial:
    """To the end of the first launch, since PoCL does half of its compiling there."""
    counter, source = Counter(rig.context), SOURCE.read_text()

    def run() -> tuple[()]:
        # A constant that no cache has seen, in the code itself. pyopencl's own cache is left out.
        step = secrets.randbits(31) if cold else 1
        program = cl.Program(rig.context, source.replace("STEP", f"{step}u"))
        program.build(cache_dir=False)  # type: ignore[arg-type]
        return counter.launch(counter.bind(cl.Kernel(program, "count")), step=step)

    return Trial(counter.reset, run, counter.check, work=1)


def contexts(rig: Rig) -> Trial:
    made: list[Counter] = []

    def run() -> tuple[()]:
        made.append(Counter(cl.Context([rig.device])))
        # Some drivers put the work off until the context is first used.
        made[-1].reset(secrets.randbits(31))
        del made[:-1]
        return ()

    return Trial(made.clear, run, lambda: made.pop().check(), work=1)


COUNTED_BY_KERNEL = "a counter that each launch raises"

BENCHMARKS = [
    probe(
        "launch.roundtrip",
        US,
        About("Launching one work-item and waiting for it", "per launch", COUNTED_BY_KERNEL),
        lambda rig: launches(rig, 1),
        "quick",
    ),
    probe(
        "launch.queued",
        US,
        About("Launch throughput: 100 launches, then one wait", "per launch", COUNTED_BY_KERNEL),
        lambda rig: launches(rig, 100),
    ),
    probe(
        "context.create",
        MS,
        About(
            "Making a context and a queue, writing a first buffer, and releasing them",
            "per context",
            "the buffer's content",
        ),
        contexts,
    ),
    probe(
        "compile.cold",
        MS,
        About(
            "Building and first running a tiny kernel that no cache has seen",
            "per build",
            COUNTED_BY_KERNEL,
        ),
        lambda rig: compiling(rig, cold=True),
    ),
    probe(
        "compile.warm",
        MS,
        About(
            "The same for a kernel that the driver has built before", "per build", COUNTED_BY_KERNEL
        ),
        lambda rig: compiling(rig, cold=False),
    ),
]
