"""Probes of ordinary floating-point code, where compilers' regressions show and peaks' do not."""

from pathlib import Path

import numpy as np
import pyopencl as cl

from clfleet_kernels.benchmark import GB_S, GFLOP_S, About, probe
from clfleet_kernels.harness.arrays import (
    Input,
    Scratch,
    dot_products,
    generator,
    random_floats,
    rounded,
    window,
)
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.traits import floor_power_of_two
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
# How many different rows, signals or bodies there are before they repeat.
FEW, MANY = 61, 1021
LIVE = 96


def _tile(rig: Rig) -> int:
    return floor_power_of_two(rig.traits.group**0.5)


def _kernel(rig: Rig, name: str) -> cl.Kernel:
    return rig.kernel(SOURCE, name, GROUP=rig.traits.group, TILE=_tile(rig), LIVE=LIVE)


def sgemm(rig: Rig) -> Trial:
    n = 32 if rig.traits.is_simulator else 256
    rows, tile = rig.size(gpu=2**16, cpu=128, least=32), _tile(rig)
    a, b = window(random_floats(0), 0, FEW * n).reshape(FEW, n), window(random_floats(1), 0, n * n)
    arrays = Input(a, rows * n), Input(b, n * n), dot_products(a, b.reshape(n, n), rows * n)
    launch = Launch(_kernel(rig, "sgemm"), (n, rows), (tile, tile), *arrays, n)
    return rig.trial(launch, work=2 * rows * n * n, size_bytes=(2 * rows + n) * n * 4)


def stencil(rig: Rig) -> Trial:
    width = 64 if rig.traits.is_simulator else 2048
    rows, table = rig.size(gpu=2**15, cpu=512, least=16), random_floats()
    weights = {0: 0.5, -1: 0.125, 1: 0.125, -width: 0.125, width: 0.125}
    neighbours = np.stack([np.roll(table, -width - offset) for offset in weights], axis=1)
    out = dot_products(neighbours, np.array(list(weights.values())), rows * width)
    across = min(rig.traits.group, 64)
    group = (across, rig.traits.group // across)
    launch = Launch(
        _kernel(rig, "stencil"), (width, rows), group, Input(table, (rows + 2) * width), out
    )
    return rig.trial(launch, work=2 * out.nbytes, size_bytes=2 * out.nbytes)


def fft(rig: Rig) -> Trial:
    group, batch = rig.traits.group, rig.size(gpu=2**16, cpu=128, least=2)
    points = 2 * group
    stages = points.bit_length() - 1
    signals = random_floats()[: FEW * points * 2].reshape(FEW, -1)
    exact = np.fft.fft(signals.view(np.complex64).astype(np.complex128)).view(np.float64)
    magnitude = np.abs(signals).sum(axis=1, keepdims=True)
    spectra = rounded(exact, magnitude, 4 * stages, batch * points * 2)
    twiddles = np.exp(-2j * np.pi * np.arange(group) / points).astype(np.complex64)
    arrays = Input(signals, spectra.count), Input(twiddles, group), spectra
    launch = Launch(_kernel(rig, "fft"), batch * group, group, *arrays)
    return rig.trial(launch, work=batch * 5 * points * stages, size_bytes=2 * spectra.nbytes)


def nbody(rig: Rig) -> Trial:
    group, softening = rig.traits.group, 0.25
    count, items = 256 if rig.traits.is_simulator else 512, rig.size(gpu=2**21, cpu=2048, least=256)
    bodies = random_floats(0)[: FEW * 4].reshape(FEW, 4)
    sources = np.abs(random_floats(1)[: count * 4]).reshape(count, 4)
    apart = (sources.astype(np.float64) - bodies[:, None]) * [1, 1, 1, 0]
    strength = sources[:, 3] * ((apart**2).sum(axis=2) + softening) ** -1.5
    pulls = apart * strength[..., None]
    out = rounded(pulls.sum(axis=1), np.abs(pulls).sum(axis=1), count + 20, items * 4)
    arguments = Input(bodies, items * 4), Input(sources, count * 4), count, softening, out
    launch = Launch(_kernel(rig, "nbody"), items, group, *arguments)
    return rig.trial(launch, work=20 * items * count)


def spmv(rig: Rig) -> Trial:
    rows, group, width = rig.size(gpu=2**21, cpu=2**16, least=256), rig.traits.group, 4093
    lengths = generator().integers(4, 29, MANY)
    block_starts = np.append(0, lengths.cumsum()).astype(np.uint32)
    block_columns = generator(1).integers(0, width, block_starts[-1], np.uint32)
    values, x = random_floats(0)[: block_columns.size], random_floats(1)[:width]
    terms = values.astype(np.float64) * x[block_columns]
    exact, magnitude = (np.add.reduceat(t, block_starts[:-1]) for t in (terms, np.abs(terms)))
    entries = rows // MANY * values.size + int(block_starts[rows % MANY])
    starts, columns = Scratch(4 * (rows + 1)), Scratch(4 * entries)
    block = Input(block_starts, MANY + 1), Input(block_columns, values.size), MANY, width
    build = Launch(_kernel(rig, "repeat_block"), rows, group, *block, starts, columns)
    vectors = Input(x, -(-rows // MANY) * width), rounded(exact, magnitude, 32, rows)
    launch = Launch(
        _kernel(rig, "spmv"), rows, group, starts, columns, Input(values, entries), *vectors
    )
    return rig.trial(launch, work=2 * entries, size_bytes=8 * entries, first=[build])


def registers(rig: Rig) -> Trial:
    items, share = rig.size(gpu=2**21, cpu=4096, least=64), 0.25
    rounds, seeds = 2 if rig.traits.is_simulator else 64, random_floats()[:MANY]
    # The rounds are linear, so they can be applied to the weights of the final sum instead.
    weights = np.arange(1.0, LIVE + 1)
    for _ in range(rounds):
        weights += share * (np.roll(weights, 1) - weights)
    rings = seeds[(np.arange(MANY)[:, None] + np.arange(LIVE)) % MANY]
    out = rounded(rings @ weights, 2 * weights.sum(), 2 * rounds + LIVE, items)
    arguments = Input(seeds, items + LIVE), out, share, rounds
    launch = Launch(_kernel(rig, "registers"), items, min(rig.traits.group, 64), *arguments)
    return rig.trial(launch, work=3 * items * rounds * LIVE)


BOUNDED = "every element against double precision, within the bound of its rounding errors"

BENCHMARKS = [
    probe(
        "code.sgemm",
        GFLOP_S,
        About("Matrix product with 16 x 16 tiles in local memory", "2 per multiply-add", BOUNDED),
        sgemm,
        "quick",
    ),
    probe(
        "code.stencil",
        GB_S,
        About("A five-point 2-D stencil", "8 bytes per cell", BOUNDED),
        stencil,
    ),
    probe(
        "code.fft",
        GFLOP_S,
        About("Batched 512-point radix-2 FFT in local memory", "5 N log2 N per signal", BOUNDED),
        fft,
    ),
    probe(
        "code.nbody",
        GFLOP_S,
        About("Gravity from 512 bodies, tiled in local memory", "20 per interaction", BOUNDED),
        nbody,
    ),
    probe(
        "code.spmv",
        GFLOP_S,
        About("Sparse matrix times vector, CSR, 4 to 28 entries a row", "2 per entry", BOUNDED),
        spmv,
    ),
    probe(
        "code.registers",
        GFLOP_S,
        About("A loop that keeps 96 floats live per work-item", "3 per value and round", BOUNDED),
        registers,
    ),
]
