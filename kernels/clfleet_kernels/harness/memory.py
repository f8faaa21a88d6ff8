"""Putting a trial's arrays on the device, and checking what its kernels left in them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike

from clfleet_kernels.harness.arrays import (
    POISON,
    Array,
    Input,
    Output,
    Readback,
    Values,
    compare,
    random_floats,
)
from clfleet_kernels.harness.compiler import Compiler
from clfleet_kernels.harness.outcomes import Wrong
from clfleet_kernels.harness.pool import Pool, Slot
from clfleet_kernels.harness.traits import KIB, Traits

_SOURCE = Path(__file__).with_suffix(".cl")
_ITEM_WORDS = 16
_NONE_BAD = 0xFFFFFFFF
# The host checks all of an output up to this size, and three spots of a larger one.
_HOST_CHECK_BYTES = 256 * KIB
_SPOT_ELEMENTS = 1024


class Memory:
    def __init__(self, queue: cl.CommandQueue, compiler: Compiler, traits: Traits) -> None:
        self._queue = queue
        self._group = min(traits.group, 64)
        self._kernels = {
            name: compiler.kernel(_SOURCE, name, {})
            for name in ("fill", "tile", "compare_exactly", "compare_within")
        }
        self._pool = Pool(queue.context, traits)
        self._slots: dict[Array, Slot] = {}
        self._prove_the_checker()

    def stage(self, arrays: Sequence[Array]) -> None:
        """Fill the inputs and poison the outputs. Arrays staged earlier lose their buffers."""
        self._queue.finish()
        self._slots = self._pool.lend(arrays)
        for array, slot in self._slots.items():
            if isinstance(array, Input) and not slot.holds(array):
                self._each("tile", array, *self._upload(array.table))
                slot.content = array
            elif isinstance(array, Output | Readback):
                self.fill(array, POISON)

    def buffer(self, array: Array) -> cl.Buffer:
        return self._slots[array].buffer

    def fill(self, array: Array, word: int) -> None:
        self._each("fill", array, np.uint32(word))

    def forget(self) -> None:
        """Trust no buffer's content any more, as after a kernel that went astray."""
        self._queue.finish()
        self._slots = {}
        self._pool.clear()

    def check(self, array: Array) -> None:
        if isinstance(array, Readback):
            array.check(self._read(array, np.uint32, 0, array.count))
        elif isinstance(array, Output):
            if array.nbytes <= _HOST_CHECK_BYTES:
                self._check_on_host(array, 0, array.count)
                return
            for start in (0, array.count // 8 * 4, array.count - _SPOT_ELEMENTS):
                self._check_on_host(array, start, _SPOT_ELEMENTS)
            if (bad := self._first_bad_byte(array)) is not None:
                size = array.table.itemsize
                self._check_on_host(array, bad // size, _ITEM_WORDS * 4 // size)
                raise Wrong(f"the device and the host disagree about the output at byte {bad:,}")

    def _check_on_host(self, output: Output, start: int, count: int) -> None:
        compare(self._read(output, output.table.dtype, start, count), output, start)

    def _read(self, array: Array, dtype: DTypeLike, start: int, count: int) -> Values:
        found = np.empty(count, dtype)
        cl.enqueue_copy(self._queue, found, self.buffer(array), src_offset=start * found.itemsize)
        return found

    def _first_bad_byte(self, output: Output) -> int | None:
        first_bad = np.array([_NONE_BAD], np.uint32)
        verdict = self._copy_of(first_bad)
        arguments: list[object] = [*self._upload(output.table), verdict]
        if output.tolerance is not None:
            allowed = np.broadcast_to(output.tolerance, output.table.shape).astype(np.float32)
            arguments.append(self._upload(allowed)[0])
        name = "compare_exactly" if output.tolerance is None else "compare_within"
        self._each(name, output, *arguments, multiple=_ITEM_WORDS)
        cl.enqueue_copy(self._queue, first_bad, verdict)
        return None if first_bad[0] == _NONE_BAD else int(first_bad[0]) * _ITEM_WORDS * 4

    def _copy_of(self, values: Values) -> cl.Buffer:
        return cl.Buffer(self._queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)

    def _upload(self, table: Values) -> tuple[cl.Buffer, np.uint32]:
        words = table.ravel().view(np.uint32)
        padded = np.concatenate([words, np.resize(words[:_ITEM_WORDS], _ITEM_WORDS)])
        return self._copy_of(padded), np.uint32(words.size)

    def _each(self, name: str, array: Array, *arguments: object, multiple: int = 1) -> None:
        words = array.nbytes // 4 // multiple * multiple
        groups = -(-words // (_ITEM_WORDS * self._group))
        self._kernels[name](
            self._queue,
            (groups * self._group,),
            (self._group,),
            self.buffer(array),
            np.uint64(words),
            *arguments,  # type: ignore[arg-type]
        ).wait()

    def _prove_the_checker(self) -> None:
        """The comparison runs on the driver under test, so it must first find a planted fault."""
        table, count, fault = random_floats()[:509], 2048, 1024
        for tolerance in (None, 0.01):
            output = Output(table, count, tolerance)
            self.stage([output])
            self._each("tile", output, *self._upload(table))
            self._check_on_host(output, 0, count)
            clean = self._first_bad_byte(output)
            cl.enqueue_copy(
                self._queue,
                self.buffer(output),
                np.full(1, 9, np.float32),
                dst_offset=(fault + 5) * 4,
            )
            if clean is not None or self._first_bad_byte(output) != fault * 4:
                raise Wrong("the driver gets a plain comparison of two arrays wrong")
