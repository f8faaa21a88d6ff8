"""Arithmetic peaks, for each type."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clfleet_kernels.benchmark import GFLOP_S, GOP_S, About, Benchmark, Profile, Setup, peak
from clfleet_kernels.harness.arrays import Input, Output, Values, generator
from clfleet_kernels.harness.outcomes import Unsupported
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.traits import MAX_LOOP_ROUNDS
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
SEED_ROWS = 251
UNSIGNED = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}


class Recurrence(NamedTuple):
    """Coefficients for x = x * a + b; x = x * a + c, and where they take the seeds."""

    coefficients: Values
    seeds: Callable[[tuple[int, ...]], Values]
    after: Callable[[Values, int], Values]
    max_pairs: int = 2**40
    operations_per_step: int = 2


def floating(dtype: str) -> Recurrence:
    """Each pair of steps adds one. Whole numbers are exact for as long as the mantissa lasts."""
    exact = min(2 ** (np.finfo(dtype).nmant + 1), 2**40)
    return Recurrence(
        np.array([-1, 5, 6], dtype),
        lambda shape: generator().integers(8 - exact, 8 - exact * 3 // 4, shape).astype(dtype),
        lambda seeds, pairs: (seeds.astype(np.float64) + pairs).astype(dtype),
        max_pairs=exact * 3 // 2,
    )


def integer(dtype: str) -> Recurrence:
    """A linear congruential generator of full period, which the host jumps ahead in."""
    modulus = np.iinfo(dtype).max + 1
    a, b, c = (n % modulus for n in (0x5851F42D4C957F2D, 0x14057B7EF767814F, 0x9E3779B97F4A7C16))

    def after(seeds: Values, pairs: int) -> Values:
        factor = pow(a * a, pairs, modulus * (a * a - 1))
        offset = (factor - 1) // (a * a - 1) * (b * a + c)
        jump = np.array([factor % modulus, offset % modulus], dtype)
        ends: Values = seeds * jump[0] + jump[1]
        return ends

    return Recurrence(
        np.array([a, b, c], dtype),
        lambda shape: generator().integers(0, modulus, shape, np.dtype(dtype)),
        after,
    )


def byte_dot() -> Recurrence:
    """x = dot(bytes of x, ones) + b. A number and the sum of its bytes are equal modulo 255."""
    b, c = 0x3C6EF372, 0x5BE0CD19
    return Recurrence(
        np.array([0x01010101, b, c], np.uint32),
        lambda shape: generator().integers(0, 2**32, shape, np.uint32),
        lambda seeds, pairs: (seeds % 255 + pairs * (b + c) % 255) % 255,
        operations_per_step=8,
    )


@dataclass(frozen=True)
class Number:
    lane: str
    recurrence: Recurrence
    # What a driver may lack, and the macro that asks for it.
    feature: str = ""
    macro: str = "PLAIN"

    @property
    def lane_bytes(self) -> int:
        return self.recurrence.coefficients.itemsize


@dataclass(frozen=True)
class Shape:
    width: int
    chains: int
    step: str
    group: int
    pairs: int

    def name(self, number: Number) -> str:
        return f"{self.chains} x {vector(number.lane, self.width)} {self.step}, group {self.group}"


def vector(lane: str, width: int) -> str:
    return lane if width == 1 else f"{lane}{width}"


def chains(number: Number, shape: Shape, rig: Rig) -> Trial:
    recurrence, lane_bits = number.recurrence, UNSIGNED[number.lane_bytes]
    types = {"LANE": number.lane, "LANE_BITS": lane_bits}
    types |= {"VECTOR": vector(number.lane, shape.width), "BITS": vector(lane_bits, shape.width)}
    bits = np.dtype(f"u{number.lane_bytes}")
    coefficients = recurrence.coefficients.view(bits)
    if shape.step == "ptx_half2":
        # PTX keeps two halves in a 32-bit register.
        types, bits = dict.fromkeys(types, "uint"), np.dtype("u4")
        coefficients = coefficients.repeat(2).view(bits)
    defines = {"CHAINS": shape.chains, "PAIRS": shape.pairs, "SEED_ROWS": SEED_ROWS, **types}
    defines[f"STEP_{shape.step.upper()}"] = 1
    if not shape.step.startswith("ptx"):
        defines[number.macro] = 1
    if number.feature:
        kernel = rig.optional_kernel(SOURCE, "chains", number.feature, **defines)
    else:
        kernel = rig.kernel(SOURCE, "chains", **defines)

    seeds = recurrence.seeds((shape.chains, SEED_ROWS * shape.width))
    source = Input(seeds, seeds.size)
    # A GPU's units get several waves of groups; a CPU's threads get enough groups to end together.
    groups = 1 if rig.traits.is_simulator else rig.traits.units * 32
    most_rounds = min(MAX_LOOP_ROUNDS, recurrence.max_pairs // shape.pairs * 2 // 3)

    def at(effort: int) -> Trial:
        # An odd count, so that half of the rounds never ends where all do in a short cycle.
        rounds = min(effort, most_rounds) + 2 | 1
        items = groups * shape.group * max(1, effort // most_rounds)
        folded = np.zeros(seeds[0].nbytes // bits.itemsize, bits)
        for end in recurrence.after(seeds, rounds * shape.pairs):
            folded = folded * bits.type(3) + end.view(bits)
        ends = Output(folded, items * folded.size // SEED_ROWS)
        steps = items * shape.chains * shape.width * rounds * shape.pairs * 2
        launch = Launch(
            kernel, items, shape.group, source, ends, *coefficients.astype(np.uint64), rounds
        )
        return rig.trial(launch, work=steps * recurrence.operations_per_step)

    return rig.calibrated(at)


def candidates(number: Number, rig: Rig) -> list[Shape]:
    traits, is_float = rig.traits, number.recurrence.coefficients.dtype.kind == "f"
    # The narrowest vector that fills a 32-bit register.
    packed = max(1, 4 // number.lane_bytes)
    on_gpu = Shape(packed, 8, "fma" if is_float else "operators", traits.group, 32)
    if traits.is_simulator and number.macro in ("NEEDS_FP16", "DOT"):
        raise Unsupported(f"the simulator builds {number.feature}, and cannot run it")
    if number.macro == "DOT":
        if traits.is_cpu:
            return [Shape(1, 8, "dot", 64, 2)]
        return [replace(on_gpu, step="ptx_dot" if traits.takes_ptx else "dot")]
    if traits.is_simulator:
        return [replace(on_gpu, group=4, pairs=2), Shape(16, 2, "operators", 1, 2)]
    if traits.is_cpu:
        # One work-item fills the registers of AVX-512, AVX2 or NEON; or the driver vectorises.
        return [
            Shape(min(16, 64 // number.lane_bytes), 12, "operators", 1, 2),
            Shape(min(16, 32 // number.lane_bytes), 12, "operators", 1, 2),
            Shape(packed, 12, "operators", 64, 2),
        ]
    if traits.takes_ptx and number.lane == "half":
        on_gpu = replace(on_gpu, step="ptx_half2")
        return [on_gpu, replace(on_gpu, chains=16, pairs=16)]
    # fma() is emulated on some GPUs, and mad() is two instructions on others.
    wide = replace(on_gpu, width=4, chains=4, pairs=16, step="mad" if is_float else "operators")
    return [on_gpu, replace(on_gpu, chains=4, pairs=64), wide]


def compute(name: str, number: Number, measures: str, profile: Profile = "standard") -> Benchmark:
    def shapes(rig: Rig) -> dict[str, Setup]:
        return {s.name(number): partial(chains, number, s) for s in candidates(number, rig)}

    about = About(
        measures,
        f"{number.recurrence.operations_per_step} operations per step and lane",
        "every chain's end, exactly, against a closed form that depends on the number of steps",
    )
    unit = GFLOP_S if number.recurrence.coefficients.dtype.kind == "f" else GOP_S
    return peak(f"compute.{name}", unit, about, shapes, profile)


HALF = Number("half", floating("f2"), "half precision", "NEEDS_FP16")
FLOAT = Number("float", floating("f4"))
DOUBLE = Number("double", floating("f8"), "double precision", "NEEDS_FP64")
DOT = Number("uint", byte_dot(), "integer dot product", "DOT")

BENCHMARKS = [
    compute("fp32", FLOAT, "Single-precision multiply-add in registers", "quick"),
    compute("fp64", DOUBLE, "Double-precision multiply-add in registers", "quick"),
    compute("fp16", HALF, "Half-precision multiply-add in registers; inline PTX on NVIDIA"),
    compute("int8", Number("uchar", integer("u1")), "8-bit integer multiply-add in registers"),
    compute("int16", Number("ushort", integer("u2")), "16-bit integer multiply-add in registers"),
    compute("int32", Number("uint", integer("u4")), "32-bit integer multiply-add in registers"),
    compute("int64", Number("ulong", integer("u8")), "64-bit integer multiply-add in registers"),
    compute("int8_dot", DOT, "Dot product of four bytes, accumulated; inline PTX on NVIDIA"),
]
