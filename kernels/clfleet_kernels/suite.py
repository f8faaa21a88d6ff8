"""All benchmarks: those of families/, and those that other packages add by entry point."""

import importlib
import pkgutil
from functools import cache
from importlib.metadata import entry_points
from types import ModuleType

from clfleet_kernels import families
from clfleet_kernels.benchmark import Benchmark
from clfleet_proto.v1.results_pb2 import Catalog, MetricInfo
from clfleet_proto.vocabulary import metric_order
lazy from clfleet_proto import models

# Names the metric versions in suite.lock.
VERSION = "1"
ENTRY_POINT_GROUP = "clfleet.benchmarks"


def built_in_families() -> list[ModuleType]:
    names = (found.name for found in pkgutil.iter_modules(families.__path__))
    modules = (importlib.import_module(f"{families.__name__}.{name}") for name in names)
    return [module for module in modules if hasattr(module, "BENCHMARKS")]


def built_in() -> dict[str, Benchmark]:
    found = (benchmark for module in built_in_families() for benchmark in module.BENCHMARKS)
    return {b.name: b for b in sorted(found, key=lambda b: metric_order(b.name))}


@cache
def load() -> tuple[dict[str, Benchmark], dict[str, str]]:
    """Return the benchmarks by name, and the cause for each added package that is left out."""
    benchmarks, broken = built_in(), {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            added = {benchmark.name: benchmark for benchmark in entry.load().BENCHMARKS}
            _check_added(added, benchmarks)
        except Exception as error:
            broken[entry.value] = f"{type(error).__name__}: {error}"
        else:
            benchmarks |= added
    return benchmarks, broken


def _check_added(added: dict[str, Benchmark], present: dict[str, Benchmark]) -> None:
    """One bad name would make the collector refuse every run, the built-in metrics with it."""
    for name, benchmark in added.items():
        if name in present:
            raise ValueError(f"the name {name} is taken")
        models.MetricInfo.check(_describe(benchmark))


def _describe(benchmark: Benchmark) -> MetricInfo:
    return MetricInfo(
        name=benchmark.name,
        version=benchmark.version,
        unit=benchmark.unit.symbol,
        better=benchmark.unit.better,
        profile=benchmark.profile,
        kind=benchmark.kind,
        measures=benchmark.about.measures,
        counted=benchmark.about.counted,
        checked=benchmark.about.checked,
    )


def catalog() -> Catalog:
    return Catalog(suite=VERSION, metrics=map(_describe, load()[0].values()))
