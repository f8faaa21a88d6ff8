"""The speed of the maths built-ins, held to the error bounds of the OpenCL C specification."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clfleet_kernels.benchmark import GOP_S, About, probe
from clfleet_kernels.harness.arrays import Input, Output, Values, generator
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
PERIOD = 16381
# With one call per work-item, a GPU would be measuring its memory.
GPU_COUNT = 16


class Function(NamedTuple):
    exact: Callable[[Values, Values], Values]
    # Turns numbers spread evenly over -1 to 1 into first arguments.
    domain: Callable[[Values], Values]
    ulps: float
    embedded_ulps: float


FUNCTIONS = {
    "sin": Function(lambda x, _: np.sin(x), lambda u: 100 * u, 4, 4),
    "exp": Function(lambda x, _: np.exp(x), lambda u: 10 * u, 3, 4),
    "log": Function(lambda x, _: np.log(x), lambda u: 1e10**u, 3, 4),
    "pow": Function(np.power, lambda u: 4.0**u, 16, 16),
    "sqrt": Function(lambda x, _: np.sqrt(x), lambda u: 1e6**u, 3, 4),
    "divide": Function(np.divide, lambda u: 1e3**u, 2.5, 3),
}


def evaluate(name: str, rig: Rig) -> Trial:
    function = FUNCTIONS[name]
    x = function.domain(generator(0).uniform(-1, 1, PERIOD)).astype(np.float32)
    y = generator(1).uniform(-8, 8, PERIOD).astype(np.float32)
    exact = function.exact(x.astype(np.float64), y.astype(np.float64))
    ulps = function.ulps if rig.device.profile == "FULL_PROFILE" else function.embedded_ulps
    # Half an ulp more, since the reference is itself rounded to a float.
    allowed = (ulps + 0.5) * np.spacing(np.abs(exact).astype(np.float32))

    def launch(count: int, items: int) -> Launch:
        def summed(values: Values) -> Values:
            return np.convolve(np.resize(values, PERIOD + count - 1), np.ones(count), "valid")

        tolerance = summed(allowed) + (count - 1) * 2.0**-23 * summed(np.abs(exact))
        sums = Output(summed(exact).astype(np.float32), items, tolerance)
        kernel = rig.kernel(SOURCE, f"of_{name}", COUNT=count)
        return Launch(
            kernel, items, rig.traits.group, Input(x, items + count), Input(y, items + count), sums
        )

    items = rig.size(gpu=2**24, cpu=2**17, least=256)
    if rig.traits.is_cpu:
        return rig.trial(launch(1, items), work=items)
    # Sums could hide one bad result, so each argument is also checked alone.
    alone = launch(1, min(items, PERIOD + 3))
    return rig.trial(launch(GPU_COUNT, items), work=items * GPU_COUNT, first=[alone])


BENCHMARKS = [
    probe(
        f"math.{name}",
        GOP_S,
        About(
            "Single-precision division" if name == "divide" else f"Single-precision `{name}`",
            "calls",
            f"16,381 arguments against double precision, within {function.ulps:g} ulp",
        ),
        partial(evaluate, name),
        "quick" if name == "sin" else "standard",
    )
    for name, function in FUNCTIONS.items()
]
