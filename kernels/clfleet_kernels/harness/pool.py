"""Device buffers, shared by all trials of a run and kept within the memory budget."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clfleet_kernels.harness.arrays import Array, Input
from clfleet_kernels.harness.outcomes import Unsupported
from clfleet_kernels.harness.traits import MIB, Traits

_HUGE_PAGE_BYTES = 2 * MIB


def host_memory(nbytes: int) -> NDArray[np.uint8]:
    """Page-aligned memory. numpy asks for huge pages, so it is quick to touch and to walk."""
    alignment = _HUGE_PAGE_BYTES if nbytes >= _HUGE_PAGE_BYTES else 4096
    block = np.empty(nbytes + alignment, np.uint8)
    start = -block.ctypes.data % alignment
    return block[start : start + nbytes]


@dataclass(eq=False)
class Slot:
    buffer: cl.Buffer
    nbytes: int
    # The input that it is known to hold, which later trials then need not write again.
    content: Input | None = None

    def holds(self, array: Array) -> bool:
        return (
            isinstance(array, Input)
            and self.content is not None
            and self.content.nbytes >= array.nbytes
            and self.content.table.nbytes == array.table.nbytes
            and self.content.table.ctypes.data == array.table.ctypes.data
        )


class Pool:
    def __init__(self, context: cl.Context, traits: Traits) -> None:
        self._context = context
        self._traits = traits
        self._slots: list[Slot] = []

    def lend(self, arrays: Sequence[Array]) -> dict[Array, Slot]:
        """Give each array a slot of its own, until the next call."""
        needed = sum(array.nbytes for array in arrays)
        largest = max((array.nbytes for array in arrays), default=0)
        self._require_room(needed, largest)
        if self._traits.is_simulator:
            # Buffers of the exact size let it see every access out of bounds.
            self.clear()
        lent = self._reuse(arrays)
        missing = sum(array.nbytes for array in arrays if array not in lent)
        if sum(slot.nbytes for slot in self._slots) + missing > self._traits.budget_bytes:
            self.clear()
            lent = {}
        return {array: lent.get(array) or self._allocate(array.nbytes) for array in arrays}

    def clear(self) -> None:
        for slot in self._slots:
            slot.buffer.release()
        self._slots.clear()

    def _require_room(self, needed: int, largest: int) -> None:
        if needed > self._traits.budget_bytes or largest > self._traits.max_buffer_bytes:
            raise Unsupported(
                f"needs {needed // MIB:,} MiB, in buffers of up to {largest // MIB:,}; the device "
                f"can spare {self._traits.budget_bytes // MIB:,} MiB, in buffers of up to "
                f"{self._traits.max_buffer_bytes // MIB:,}"
            )

    def _reuse(self, arrays: Sequence[Array]) -> dict[Array, Slot]:
        lent: dict[Array, Slot] = {}
        for array in sorted(arrays, key=lambda array: -array.nbytes):
            free = [slot for slot in self._slots if slot not in lent.values()]
            # An input keeps its slot for the run, so it never takes one that outputs pass around.
            fitting = [
                slot
                for slot in free
                if slot.holds(array)
                or (
                    not isinstance(array, Input)
                    and not slot.content
                    and slot.nbytes >= array.nbytes
                )
            ]
            if fitting:
                lent[array] = min(fitting, key=lambda slot: slot.nbytes)
        return lent

    def _allocate(self, nbytes: int) -> Slot:
        flags = cl.mem_flags.READ_WRITE
        if self._traits.is_cpu:
            memory = host_memory(nbytes)
            buffer = cl.Buffer(self._context, flags | cl.mem_flags.USE_HOST_PTR, hostbuf=memory)
        else:
            buffer = cl.Buffer(self._context, flags, nbytes)
        self._slots.append(Slot(buffer, nbytes))
        return self._slots[-1]
