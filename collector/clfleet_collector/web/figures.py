"""From rows to what the charts draw."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from clfleet_collector.briefs import tally
from clfleet_collector.web.plots import Plot, Point, seconds
from clfleet_proto import curves
from clfleet_proto.sizes import size_name
from clfleet_proto.table import Record, grouped

_LATEST_MARKS = 9


def forest(rows: list[Record]) -> dict[str, Any]:
    """Its axis is logarithmic, so that half and twice lie equally far from no change."""
    changes = [
        abs(math.log1p(max(row["change_pct"], -99) / 100)) for row in rows if row["change_pct"]
    ]
    reach = max(1.25 * max(changes, default=0), 0.02)

    def place(change_pct: float) -> float:
        return round(50 + 50 * max(-1, min(math.log1p(max(change_pct, -99.9) / 100) / reach, 1)), 2)

    return {
        **rows[0],
        "rows": rows,
        "tally": tally(rows),
        "hosts": max(row["hosts"] for row in rows),
        "controls": max(row["controls"] for row in rows),
        "place": place,
        "ends": [100 * math.expm1(side * reach) for side in (-1, 1)],
    }


def over_time(rows: Iterable[Record]) -> list[Point]:
    return [(seconds(row["time"]), row["value"]) for row in rows if row["value"] is not None]


def time_plot(
    title: str, rows: Sequence[Record], series: Mapping[str, list[Point]], **more: Any
) -> Plot | None:
    if not (series := {name: points for name, points in series.items() if points}):
        return None
    remark = f"{rows[-1]['better']} is better"
    return Plot(
        title, ("time, UTC", "time"), (rows[-1]["unit"], "value"), series, remark=remark, **more
    )


def history_plot(rows: Sequence[Record], styles: Mapping[str, int]) -> Plot | None:
    def track(row: Record) -> str:
        return (
            "{platform} {driver}".format_map(row) if row["side_by_side"] else str(row["platform"])
        )

    tracks = itertools.groupby(sorted(rows, key=track), track)
    marks = [
        (seconds(r["time"]), f"{r['time'][:10]}, {r['driver']}: {r['event']}")
        for r in rows
        if r["event"]
    ]
    series = {name: over_time(own) for name, own in tracks}
    return time_plot(rows[0]["metric"], rows, series, marks=marks[-_LATEST_MARKS:], styles=styles)


def rollout_plot(rows: Sequence[Record], styles: Mapping[str, int]) -> Plot:
    series = {}
    for own in grouped(rows, "driver"):
        points = [(seconds(row["time"]), row["hosts"]) for row in own]
        steps = (
            [(time, before), (time, after)]
            for (_, before), (time, after) in itertools.pairwise(points)
        )
        series[own[0]["driver"]] = [points[0], *itertools.chain.from_iterable(steps)]
    return Plot(
        "{model}, {platform}".format_map(rows[0]).strip(", "),
        ("time, UTC", "time"),
        ("hosts", "count"),
        series,
        styles=styles,
    )


def curve_plots(
    drivers: Mapping[str, Mapping[str, float]], styles: Mapping[str, int]
) -> Iterable[Plot]:
    latencies = (
        curves.levels(curves.curve(values, "memory.latency")) for values in drivers.values()
    )
    caches = max(latencies, key=len, default=[])[:-1]
    marks = [
        (cache.size_bytes, f"L{number} cache, to {size_name(cache.size_bytes, ' ')}")
        for number, cache in enumerate(caches, 1)
    ]
    for sweep, unit in (("bandwidth", "GB/s"), ("latency", "ns")):
        found = {name: curves.curve(values, f"memory.{sweep}") for name, values in drivers.items()}
        if series := {name: [(float(x), y) for x, y in own] for name, own in found.items() if own}:
            first = min(own[0][0] for own in series.values())
            shown = [mark for mark in marks if mark[0] >= first]
            yield Plot(
                f"Memory {sweep}",
                ("working set", "bytes"),
                (unit, "log"),
                series,
                shown,
                styles=styles,
            )
    roofs = {
        name: sorted(
            (float(m.partition("/")[2]), v)
            for m, v in values.items()
            if m.startswith("compute.roofline/") and m.partition("/")[2].isdecimal()
        )
        for name, values in drivers.items()
    }
    if roofs := {name: own for name, own in roofs.items() if own}:
        yield Plot(
            "Roofline", ("operations per byte", "log"), ("GFLOP/s", "log"), roofs, styles=styles
        )
