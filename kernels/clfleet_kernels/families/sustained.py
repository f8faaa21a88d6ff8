"""Sustained load."""

from clfleet_kernels.benchmark import About, endurance
from clfleet_kernels.families.compute import FLOAT, candidates, chains
from clfleet_kernels.harness.rig import Rig
from clfleet_kernels.harness.trial import Trial


def arithmetic(rig: Rig) -> Trial:
    return chains(FLOAT, candidates(FLOAT, rig)[0], rig)


BENCHMARKS = [
    endurance(
        "sustained.retained",
        About(
            "What throttling leaves of single-precision speed after 30 s of load",
            "the rate in each of the last ten seconds over that in the first",
            "as compute.fp32, once a second",
        ),
        arithmetic,
    )
]
