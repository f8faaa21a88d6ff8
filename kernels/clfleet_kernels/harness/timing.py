"""Timing work by both clocks, and deciding whether the device's can be believed."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyopencl as cl

SPIN_SOURCE = Path(__file__).with_suffix(".cl")
# The two clocks tick apart a little, and the device's may be coarse.
_CLOCK_SKEW, _CLOCK_GRAIN_S = 1.02, 20e-6
# A true device clock sees nearly all of a long launch; the faulty ones known see 3% or less.
_LEAST_SHARE = 0.8
_SPIN_FIRST_S, _SPIN_LAST_S = 0.003, 0.06


class Timing(NamedTuple):
    """Seconds per run."""

    host_s: float
    # None where the work has no events, or their timestamps are not to be believed.
    device_s: float | None
    has_events: bool

    @property
    def best_s(self) -> float:
        return self.device_s or self.host_s


class Timer:
    def __init__(self, queue: cl.CommandQueue, spin: cl.Kernel) -> None:
        self._queue = queue
        self._trusted = True
        self._trusted = self._device_clock_is_true(spin)

    @property
    def launch_s(self) -> float:
        """A launch this long drowns its fixed cost, and is far below any desktop's watchdog."""
        return 0.002 if self._trusted else 0.01

    def time(self, run: Callable[[], Sequence[cl.Event]], batch: int = 1) -> Timing:
        self._queue.finish()
        events: list[cl.Event] = []
        began = time.perf_counter()
        for _ in range(batch):
            events += run()
        self._queue.finish()
        host_s = time.perf_counter() - began
        if events:
            # Raises if a command failed, which finish() does not tell.
            cl.wait_for_events(events)
        device_s = self._device_seconds(events, host_s)
        return Timing(host_s / batch, device_s and device_s / batch, bool(events))

    def _device_seconds(self, events: Sequence[cl.Event], host_s: float) -> float | None:
        if not (events and self._trusted):
            return None
        try:
            spans_ns = [event.profile.end - event.profile.start for event in events]
        except cl.Error:
            return None
        total_s = sum(spans_ns) / 1e9
        possible = min(spans_ns) > 0 and total_s <= host_s * _CLOCK_SKEW + _CLOCK_GRAIN_S
        return total_s if possible else None

    def _device_clock_is_true(self, spin: cl.Kernel) -> bool:
        """Lengthen a launch until the clocks agree on it, or clearly never will."""
        sink = cl.Buffer(self._queue.context, cl.mem_flags.WRITE_ONLY, 4)

        def spinning(rounds: int) -> Timing:
            return self.time(lambda: [spin(self._queue, (1,), (1,), sink, np.uint32(rounds))])

        spinning(1)
        for rounds in (2**power for power in range(16)):
            timing = spinning(rounds)
            agreed = (timing.device_s or 0) >= _LEAST_SHARE * timing.host_s
            if agreed and timing.host_s >= _SPIN_FIRST_S:
                return True
            # Timed again, since one slow launch may be the scheduler's doing.
            if not agreed and timing.host_s >= _SPIN_LAST_S <= spinning(rounds).host_s:
                return False
        return agreed
