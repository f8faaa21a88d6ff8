"""Metrics that differ only in the size of their working set."""

from collections.abc import Callable
from functools import partial

from clfleet_kernels.benchmark import About, Benchmark, Unit, probe
from clfleet_kernels.harness.rig import Rig
from clfleet_kernels.harness.traits import (
    KIB,
    MIB,
)
from clfleet_kernels.harness.trial import Trial
from clfleet_proto.sizes import size_name

type SizedSetup = Callable[[Rig, int], Trial]
SIMULATED_BYTES = 64 * KIB


def sweep(
    name: str, unit: Unit, about: About, setup: SizedSetup, sizes: list[int]
) -> list[Benchmark]:
    """One metric per size. `standard` has the powers of two up to 256 MiB."""

    def at(size_bytes: int, rig: Rig) -> Trial:
        return setup(
            rig, min(size_bytes, SIMULATED_BYTES) if rig.traits.is_simulator else size_bytes
        )

    return [
        probe(
            f"{name}/{size_name(size)}",
            unit,
            about,
            partial(at, size),
            "standard" if size.bit_count() == 1 and size <= 256 * MIB else "full",
        )
        for size in sizes
    ]
