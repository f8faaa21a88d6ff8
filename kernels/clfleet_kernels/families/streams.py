"""Main-memory peaks: read, write, and the STREAM kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from clfleet_kernels.benchmark import GB_S, About, Benchmark, Profile, Setup, peak
from clfleet_kernels.families.main_memory import main_memory_bytes
from clfleet_kernels.harness.arrays import (
    Input,
    Output,
    generator,
    partial_sums,
    random_floats,
    random_words,
    word_sum,
)
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
WRITE_PERIOD = 8191
SUMS = 4096
# A power of two, so that the product is exact and a fused multiply-add rounds like a plain one.
FACTOR = 0.5


@dataclass(frozen=True)
class Shape:
    width: int
    group: int
    count: int
    streams: int = 1
    bypass: bool = False

    def __str__(self) -> str:
        extras = f", {self.streams} streams" * (self.streams > 1) + ", non-temporal" * self.bypass
        return f"{self.count} x {self.width * 4} B, group {self.group}{extras}"

    def items(self, words: int) -> int:
        return words // (self.width * self.count)


# A kernel's arguments, for a shape and a number of words per array.
type Arguments = Callable[[Shape, int], tuple[object, ...]]


def read(_: Shape, words: int) -> tuple[object, ...]:
    a = random_words()
    return Input(a, words), partial_sums(SUMS, word_sum(a, words), zeroed=True)


def write(shape: Shape, words: int) -> tuple[object, ...]:
    lanes = generator().integers(0, 2**32, shape.width, np.uint32) | 1
    phase = np.arange(1, WRITE_PERIOD + 1, dtype=np.uint32)[:, None]
    noise = lanes * (phase * phase * np.uint32(2654435761) >> 7 | 1)
    return Input(lanes, lanes.size), Output(noise, words)


def copy(_: Shape, words: int) -> tuple[object, ...]:
    return Input(random_floats(), words), Output(random_floats(), words)


def scale(_: Shape, words: int) -> tuple[object, ...]:
    return Input(random_floats(), words), Output(FACTOR * random_floats(), words), FACTOR


def add(_: Shape, words: int) -> tuple[object, ...]:
    a, b = random_floats(0), random_floats(1)
    return Input(a, words), Input(b, words), Output(a + b, words)


def triad(_: Shape, words: int) -> tuple[object, ...]:
    a, b = random_floats(0), random_floats(1)
    return Input(a, words), Input(b, words), Output(a + FACTOR * b, words), FACTOR


def inner_product(_: Shape, words: int) -> tuple[object, ...]:
    a, b = random_words(0), random_words(1)
    sums = partial_sums(SUMS, word_sum(a * b, words), zeroed=True)
    return Input(a, words), Input(b, words), sums


def candidates(rig: Rig, *, stores: bool) -> list[Shape]:
    group = rig.traits.group
    if rig.traits.is_simulator:
        return [Shape(4, 16, 4), Shape(16, 1, 32, 4)]
    if rig.traits.is_cpu and stores:
        return [Shape(16, 1, 4096, 1, True), Shape(16, 1, 4096, 4, True), Shape(16, 1, 4096, 4)]
    if rig.traits.is_cpu:
        return [Shape(16, 1, 4096, streams) for streams in (1, 4, 8)]
    half = max(1, group // 2)
    if stores:
        return [Shape(4, group, 1), Shape(2, group, 1), Shape(2, group, 2, 2)]
    # Brief groups end together; long ones suit GPUs whose atomics are slow.
    return [Shape(4, half, 8, 8), Shape(4, group, 16, 16), Shape(4, group, 256)]


def streaming(arguments: Arguments, arrays: int, shape: Shape, rig: Rig) -> Trial:
    size_bytes = main_memory_bytes(rig)
    defines = {"WIDTH": shape.width, "GROUP": shape.group, "COUNT": shape.count, "SUMS": SUMS}
    defines |= {"STREAMS": shape.streams, "BYPASS": int(shape.bypass), "PERIOD": WRITE_PERIOD}
    # A compiler with no non-temporal store fails this shape's build, and the others go on.
    kernel = rig.kernel(SOURCE, arguments.__name__, **defines)
    words = size_bytes // 4
    launch = Launch(kernel, shape.items(words), shape.group, *arguments(shape, words))
    return rig.trial(launch, work=arrays * size_bytes, size_bytes=arrays * size_bytes)


def stream(
    name: str, arguments: Arguments, arrays: int, what: str, profile: Profile = "standard"
) -> Benchmark:
    stores = arguments not in (read, inner_product)

    def shapes(rig: Rig) -> dict[str, Setup]:
        found = candidates(rig, stores=stores)
        return {str(shape): partial(streaming, arguments, arrays, shape) for shape in found}

    about = About(
        f"{what}, past the last cache",
        f"{arrays * 4} bytes per element",
        "every element, exactly" if stores else "the sum over all elements, exactly",
    )
    return peak(f"memory.{name}", GB_S, about, shapes, profile)


BENCHMARKS = [
    stream("read", read, 1, "Reading an array", "quick"),
    stream("write", write, 1, "Writing incompressible data", "quick"),
    stream("copy", copy, 2, "c = a", "quick"),
    stream("scale", scale, 2, "c = s * a"),
    stream("add", add, 3, "c = a + b"),
    stream("triad", triad, 3, "c = a + s * b", "quick"),
    stream("dot", inner_product, 2, "The integer dot product of two arrays"),
]
