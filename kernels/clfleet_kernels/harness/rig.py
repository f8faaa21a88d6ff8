"""One device, as a benchmark sees it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyopencl as cl

from clfleet_kernels.harness.arrays import Array, Output, Readback
from clfleet_kernels.harness.compiler import ANY_STANDARD, Compiler
from clfleet_kernels.harness.memory import Memory
from clfleet_kernels.harness.outcomes import BuildFailed, Unsupported
from clfleet_kernels.harness.timing import SPIN_SOURCE, Timer
from clfleet_kernels.harness.traits import Surroundings, Traits, floor_power_of_two, traits_of
from clfleet_kernels.harness.trial import Trial

type Range = int | tuple[int, ...]

_MAX_EFFORT = 2**24


class Launch:
    """A kernel with its range, group size and arguments.

    An argument is an array, a Python int (passed as `uint`) or float (as `float`), anything that
    pyopencl takes, or a function that gives one of those anew for each run.
    """

    def __init__(self, kernel: cl.Kernel, items: Range, group: Range, *arguments: object) -> None:
        self.kernel = kernel
        self.items = items if isinstance(items, tuple) else (items,)
        self.group = group if isinstance(group, tuple) else (group,)
        self.arguments = arguments


class Rig:
    def __init__(self, device: cl.Device, surroundings: Surroundings) -> None:
        self.device = device
        self._surroundings = surroundings
        self.context = cl.Context([device])
        self.queue = cl.CommandQueue(
            self.context, properties=cl.command_queue_properties.PROFILING_ENABLE
        )
        self._compiler = Compiler(self.context, surroundings.cache_folder)
        self._remembered: dict[Callable[[Rig], Any], Any] = {}

    # These three build kernels, so they wait until a failure has a metric to belong to.

    @cached_property
    def traits(self) -> Traits:
        # Rusticl allows any kernel far smaller groups than its device claims.
        largest_group = self._largest_group(self.kernel(SPIN_SOURCE, "spin"))
        return traits_of(self.device, self._surroundings, largest_group)

    @cached_property
    def memory(self) -> Memory:
        return Memory(self.queue, self._compiler, self.traits)

    @cached_property
    def timer(self) -> Timer:
        return Timer(self.queue, self.kernel(SPIN_SOURCE, "spin"))

    def kernel(self, source: Path, name: str, **defines: object) -> cl.Kernel:
        """A kernel that every driver should build. Keywords become macros."""
        return self._compiler.kernel(source, name, defines)

    def optional_kernel(
        self, source: Path, name: str, feature: str, **defines: object
    ) -> cl.Kernel:
        """A kernel that needs `feature`. It is tried, whatever the driver advertises."""
        try:
            return self._compiler.kernel(source, name, defines, ANY_STANDARD)
        except BuildFailed, cl.LogicError:
            raise Unsupported(f"the driver has no {feature}") from None

    def size(self, *, gpu: int, cpu: int, least: int) -> int:
        """A size for this kind of device, the same in every run. All are powers of two.

        `gpu` suits a GPU of 128 compute units and `cpu` a CPU of two threads; both scale with the
        device. `least` is the smallest that works, and what a simulator gets.
        """
        if self.traits.is_simulator:
            return least
        if self.traits.is_cpu:
            return max(least, cpu * min(floor_power_of_two(self.traits.units), 64) // 2)
        return max(least, gpu * min(floor_power_of_two(self.traits.units), 128) // 128)

    def once[T](self, derive: Callable[[Rig], T]) -> T:
        """What `derive` gives for this device, worked out on the first call only."""
        if derive not in self._remembered:
            self._remembered[derive] = derive(self)
        value: T = self._remembered[derive]
        return value

    def calibrated(self, make: Callable[[int], Trial], most: int = _MAX_EFFORT) -> Trial:
        """The trial whose effort, a power of two up to `most`, gives long enough launches."""
        effort = 1
        while True:
            trial = make(effort)
            if self.traits.is_simulator or effort >= most:
                return trial
            trial.prepare()
            # The first launch may compile, and any one may be disturbed.
            seconds = self.timer.time(trial.run).best_s
            if seconds >= self.timer.launch_s or effort == 1:
                seconds = min(seconds, self.timer.time(trial.run).best_s)
            if seconds >= self.timer.launch_s:
                return trial
            effort = min(
                most, effort * max(2, min(floor_power_of_two(self.timer.launch_s / seconds), 64))
            )

    def trial(
        self, *launches: Launch, work: float, size_bytes: int = 0, first: Sequence[Launch] = ()
    ) -> Trial:
        """Time `launches` in order, and check their outputs. `first` runs untimed, each round."""
        arguments = (argument for launch in (*first, *launches) for argument in launch.arguments)
        arrays = list(dict.fromkeys(a for a in arguments if isinstance(a, Array)))
        zeroed = [
            array for array in arrays if isinstance(array, Output | Readback) and array.zeroed
        ]
        for launch in (*first, *launches):
            self._require_group(launch)

        def prepare() -> None:
            self.memory.stage(arrays)
            for launch in first:
                self._bind(launch)().wait()
            bound[:] = map(self._bind, launches)

        def run() -> list[cl.Event]:
            for array in zeroed:
                self.memory.fill(array, 0)
            return [enqueue() for enqueue in bound]

        def check() -> None:
            for array in arrays:
                self.memory.check(array)

        bound: list[Callable[[], cl.Event]] = []
        return Trial(prepare, run, check, work, size_bytes)

    def _largest_group(self, kernel: cl.Kernel) -> int:
        info = cl.kernel_work_group_info.WORK_GROUP_SIZE
        return cast(int, kernel.get_work_group_info(info, self.device))

    def _require_group(self, launch: Launch) -> None:
        allowed = self._largest_group(launch.kernel)
        if (needed := int(np.prod(launch.group))) > allowed:
            raise Unsupported(f"needs groups of {needed}, and the driver allows it {allowed}")

    def _bind(self, launch: Launch) -> Callable[[], cl.Event]:
        """Set the fixed arguments now, so that a run does little but enqueue."""
        kernel = launch.kernel
        changing = [(i, given) for i, given in enumerate(launch.arguments) if callable(given)]
        for index, given in enumerate(launch.arguments):
            if not callable(given):
                kernel.set_arg(index, self._argument(given))

        def enqueue() -> cl.Event:
            for index, give in changing:
                kernel.set_arg(index, self._argument(give()))
            return cl.enqueue_nd_range_kernel(self.queue, kernel, launch.items, launch.group)

        return enqueue

    def _argument(self, given: object) -> Any:
        if isinstance(given, Array):
            return self.memory.buffer(given)
        if type(given) is int:
            return np.uint32(given)
        return np.float32(given) if type(given) is float else given
