"""What a benchmark declares. It never times itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from clfleet_kernels.harness.rig import Rig
from clfleet_kernels.harness.trial import Trial
from clfleet_proto.v1.results_pb2 import BETTER_HIGHER, BETTER_LOWER, Better

type Profile = Literal["quick", "standard", "full"]
type Setup = Callable[[Rig], Trial]
type Shapes = Callable[[Rig], Mapping[str, Setup]]


@dataclass(frozen=True)
class Unit:
    symbol: str
    better: Better.ValueType
    # From one run's work and its seconds.
    convert: Callable[[float, float], float]


def _rate(symbol: str, scale: float) -> Unit:
    return Unit(symbol, BETTER_HIGHER, lambda work, seconds: work / seconds / scale)


def _time(symbol: str, scale: float) -> Unit:
    return Unit(symbol, BETTER_LOWER, lambda work, seconds: seconds / work / scale)


GB_S, GFLOP_S, GOP_S = _rate("GB/s", 1e9), _rate("GFLOP/s", 1e9), _rate("GOP/s", 1e9)
MHZ = _rate("MHz", 1e6)
NS, US, MS = _time("ns", 1e-9), _time("us", 1e-6), _time("ms", 1e-3)


@dataclass(frozen=True)
class About:
    """The words of `agent bench --list` and docs/metrics.md."""

    measures: str
    counted: str
    checked: str


@dataclass(frozen=True)
class Benchmark:
    name: str
    unit: Unit
    about: About
    kind: Literal["peak", "probe", "endurance"]
    shapes: Shapes
    profile: Profile
    version: int
    # Its load disturbs the device's clock or heat for a while, so it waits until others are done.
    hot: bool = False


def peak(
    name: str,
    unit: Unit,
    about: About,
    shapes: Shapes,
    profile: Profile = "standard",
    version: int = 1,
) -> Benchmark:
    """What the hardware can do: the harness tries each named shape and measures the fastest."""
    return Benchmark(name, unit, about, "peak", shapes, profile, version)


def probe(
    name: str,
    unit: Unit,
    about: About,
    setup: Setup,
    profile: Profile = "standard",
    version: int = 1,
) -> Benchmark:
    """What the driver makes of one fixed piece of ordinary code."""
    return Benchmark(name, unit, about, "probe", lambda _: {"": setup}, profile, version)


def endurance(name: str, about: About, setup: Setup, version: int = 1) -> Benchmark:
    """The share of its first speed that the device keeps under a long, unbroken load."""
    percent = Unit("%", BETTER_HIGHER, lambda first_s, late_s: 100 * first_s / late_s)
    return Benchmark(
        name, percent, about, "endurance", lambda _: {"": setup}, "full", version, hot=True
    )
