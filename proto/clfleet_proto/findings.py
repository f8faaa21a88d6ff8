"""Plain statements about a device, derived from its results. docs/findings.md explains each.

A rule that lacks a metric says nothing.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping

from clfleet_proto.console.text import some_of
from clfleet_proto.curves import curve, levels
from clfleet_proto.sizes import size_name
from clfleet_proto.table import Record

type Values = Mapping[str, float]

# A smaller ratio is no reason to write code differently.
_NOTABLE = 1.15
# Data that reads this much faster than main memory comes from a cache.
_CACHED, _SURELY_CACHED = 1.3, 2
# A copy takes at least as long as the kernel that reads the same bytes.
_ZERO_COPY_SHARE = 0.75
_WAYS = {"copied": "copying", "host_pointer": "USE_HOST_PTR", "mapped": "mapping", "svm": "SVM"}
_LAYOUTS = {
    "layout.planes_x1": "planes, one spectrum per work-item",
    "layout.planes_x16": "planes, 16 spectra per work-item",
    "layout.spectra": "spectrum by spectrum",
}
_METRICS_NAMED = 8


def _rough(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"


def _against(speed: float, other: float) -> str:
    if max(speed / other, other / speed) < _NOTABLE:
        return "as fast as"
    if speed > other:
        return f"{_rough(speed / other)} times as fast as"
    return f"{_rough(other / speed)} times slower than"


def _size(nbytes: int) -> str:
    return size_name(nbytes, " ")


def _memory_speed(values: Values) -> float:
    """On a shared machine memory's speed moves within a run, and the sweep's end is the fairer."""
    points, read = curve(values, "memory.bandwidth"), values.get("memory.read", 0)
    end = points[-1][1] if points else 0
    return max(read, end) if end <= _SURELY_CACHED * read else read


def _caches(values: Values) -> str | None:
    found = levels(curve(values, "memory.latency"))
    if len(found) < 2:
        return None
    *caches, last = found
    parts = [
        f"L{n} to {_size(c.size_bytes)}, {_rough(c.latency_ns)} ns" for n, c in enumerate(caches, 1)
    ]
    bandwidth = dict(curve(values, "memory.bandwidth")).get(last.size_bytes)
    is_memory = bandwidth and bandwidth <= _CACHED * _memory_speed(values)
    parts.append(f"{'main memory' if is_memory else 'beyond'}, {_rough(last.latency_ns)} ns.")
    return "; ".join(parts)


def _sizes(values: Values) -> str | None:
    launch_ns, memory = 1000 * values["launch.roundtrip"], _memory_speed(values)
    if not memory:
        return None
    points = curve(values, "memory.bandwidth")
    launch_to = max((size for size, speed in points if size / speed < launch_ns), default=0)
    # No cache holds an array that is larger than one which it failed to hold.
    cached = itertools.takewhile(lambda p: p[0] <= launch_to or p[1] > _CACHED * memory, points)
    cache_to = max((size for size, _ in cached), default=0)
    parts = [f"by the launch up to {_size(launch_to)}"] if launch_to else []
    parts += [f"by a cache up to {_size(cache_to)}"] * (cache_to > launch_to)
    if points and points[-1][0] > max(launch_to, cache_to):
        parts.append("by main memory" + " beyond" * bool(parts))
    return f"One pass over an array is bound {', '.join(parts)}." if parts else None


def _local(values: Values) -> str:
    local, l1, memory = (values[name] for name in ("local.linear/4", "l1.linear/4", "memory.read"))
    return (
        f"Local memory is {_against(local, l1)} the L1 cache, "
        f"and {_against(local, memory)} main memory."
    )


def _reductions(values: Values) -> str | None:
    parts = [
        f"{way}_reduce_add is {_against(values[f'reduce.{way}'], values['reduce.local_tree'])} "
        "the hand-written tree."
        for way in ("work_group", "sub_group")
        if f"reduce.{way}" in values
    ]
    return " ".join(parts) or None


def _layout(values: Values) -> str:
    worst, _, best = sorted(_LAYOUTS, key=values.__getitem__)
    if values[best] < _NOTABLE * values[worst]:
        return "The layout of a cube makes no difference."
    ratio = _against(values[best], values[worst])
    return f"It likes {_LAYOUTS[best]}: {ratio} {_LAYOUTS[worst]}."


def _handover(values: Values) -> str | None:
    kernel = values["handover.resident"]
    costs = {
        words: (values[f"handover.{way}"] - kernel) / kernel
        for way, words in _WAYS.items()
        if f"handover.{way}" in values
    }
    free = [
        words for words, cost in costs.items() if cost < _ZERO_COPY_SHARE and words != "copying"
    ]
    paid = [f"{words} {_rough(max(cost, 0))}" for words, cost in costs.items() if words not in free]
    sentences = [
        f"Handing over a buffer costs this many times the kernel that reads it: {', '.join(paid)}."
    ] * bool(paid)
    sentences += [f"Zero-copy: {', '.join(free)}."] * bool(free)
    return " ".join(sentences) or None


def _offload(values: Values) -> str:
    kernel, transfer, host = (
        1 / values[f"structs.{part}"] for part in ("kernel", "transfer", "host")
    )
    whole = 1 / (1 / kernel + 1 / transfer)
    return (
        f"Copying structs, the kernel alone is {_against(kernel, host)} the host's threads; "
        f"with its transfers it is {_against(whole, host)} them."
    )


def _throttling(values: Values) -> str:
    loss = 100 - values["sustained.retained"]
    return (
        f"It loses {_rough(loss)}% in 30 s of load."
        if loss >= 1
        else "It keeps its speed through 30 s of load."
    )


_RULES: dict[str, Callable[[Values], str | None]] = {
    "caches": _caches,
    "sizes": _sizes,
    "local memory": _local,
    "reductions": _reductions,
    "layout": _layout,
    "hand-over": _handover,
    "offload": _offload,
    "throttling": _throttling,
}
_FAULTS = {
    "wrong": "It computes wrongly in",
    "crashed": "The driver crashes in",
    "timeout": "It hangs in",
    "failed": "The driver fails in",
}


def findings(results: Iterable[Record]) -> Iterator[tuple[str, str]]:
    """Topics and statements, from one row per metric of one device under one driver."""
    rows = list(results)
    for status, opening in _FAULTS.items():
        if names := [row["metric"] for row in rows if row["status"] == status]:
            yield status, f"{opening} {some_of(names, _METRICS_NAMED)}."
    values = {row["metric"]: row["value"] for row in rows if row["status"] == "ok" and row["value"]}
    for topic, rule in _RULES.items():
        with contextlib.suppress(KeyError):
            if statement := rule(values):
                yield topic, statement
