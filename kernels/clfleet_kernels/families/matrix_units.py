"""NVIDIA's matrix units, through `mma.sync`. Its OpenCL compiler does not take `wgmma`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from clfleet_kernels.benchmark import GFLOP_S, GOP_S, About, Benchmark, Setup, peak
from clfleet_kernels.harness.arrays import Input, Output, Values, generator
from clfleet_kernels.harness.outcomes import Unsupported
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
ROWS, COLUMNS, DEPTH = 16, 8, 4
LARGEST_OPERAND = 3
ELEMENT_BYTES = {"fp16": 2, "bf16": 2, "tf32": 4, "int8": 1}


def registers(kind: str, matrix: Values) -> Values:
    """Rows of a matrix as 32-bit registers, eight to a row."""
    if kind == "bf16":
        packed = (matrix.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    else:
        packed = matrix.astype({"fp16": "f2", "tf32": "f4", "int8": "i1"}[kind])
    return packed.view(np.uint32)


def multiply(kind: str, tiles: int, rig: Rig) -> Trial:
    feature = f"{kind} matrix instruction"
    if not rig.traits.takes_ptx:
        raise Unsupported(f"the driver has no {feature}")
    defines = {kind.upper(): 1, "TILES": tiles, "DEPTH": DEPTH}
    kernel = rig.optional_kernel(SOURCE, "multiply", feature, **defines)
    inner = 32 // ELEMENT_BYTES[kind]
    a = generator(0).integers(-LARGEST_OPERAND, LARGEST_OPERAND + 1, (ROWS, inner))
    b = generator(1).integers(-LARGEST_OPERAND, LARGEST_OPERAND + 1, (tiles, COLUMNS, inner))
    product = a @ b.sum(axis=0).T
    # Four lanes share a row. A lane holds rows r and r + 8, and registers c and c + 4 of each.
    a_lanes = registers(kind, a).reshape(2, 8, 2, 4).transpose(1, 3, 2, 0).ravel()
    b_lanes = registers(kind, b).reshape(tiles, 8, 2, 4).transpose(0, 1, 3, 2).ravel()
    d_lanes = product.reshape(2, 8, 4, 2).transpose(1, 2, 0, 3).ravel()
    operands = Input(a_lanes, a_lanes.size), Input(b_lanes, b_lanes.size)
    # Sums of whole numbers are exact in single precision up to here.
    most_rounds = 2**24 // (DEPTH * tiles * inner * LARGEST_OPERAND**2)

    def at(effort: int) -> Trial:
        rounds = min(effort, most_rounds)
        items = rig.traits.units * 32 * rig.traits.group * (effort // rounds)
        sums = Output(
            (d_lanes * rounds * DEPTH).astype("i4" if kind == "int8" else "f4"), items * 4
        )
        launch = Launch(kernel, items, rig.traits.group, *operands, sums, rounds)
        products = items // 32 * rounds * DEPTH * tiles
        return rig.trial(launch, work=products * 2 * ROWS * COLUMNS * inner)

    return rig.calibrated(at)


def matrix(kind: str) -> Benchmark:
    def shapes(_: Rig) -> dict[str, Setup]:
        return {f"mma.sync, {tiles} tiles": partial(multiply, kind, tiles) for tiles in (4, 8)}

    about = About(
        f"NVIDIA's matrix units on random {kind} operands, with 32-bit sums",
        "2 operations per multiply-add",
        "every element of the sum, exactly",
    )
    unit = GOP_S if kind == "int8" else GFLOP_S
    # After this load an H100's clock overshoots by up to 7%, for tenths of a second.
    return replace(peak(f"compute.matrix_{kind}", unit, about, shapes), hot=True)


BENCHMARKS = [matrix(kind) for kind in ELEMENT_BYTES]
