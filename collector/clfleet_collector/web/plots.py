"""Line charts as SVG with no style of its own, so that the page's colours apply."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import pygal
from markupsafe import Markup

from clfleet_proto.console.text import printable, shorten
from clfleet_proto.sizes import size_name
from clfleet_proto.table import iso_time

type Point = tuple[float, float]
type Scale = Literal["time", "bytes", "log", "count", "value"]

# The styles that page.css has for series. Marks take the class after them.
STYLES = 6
_SIZE = {"width": 440, "height": 230}
# An axis of values spans at least this share of them, so that a steady device looks steady.
_LEAST_SPAN = 0.04
_STRETCHES = 150
_MAX_DOTS = 80


def seconds(time: str) -> float:
    return datetime.fromisoformat(time).timestamp()


def _place(value: float, scale: Scale) -> float:
    return math.log2(value) if scale in ("bytes", "log") else value


def _ticks(values: Sequence[float], scale: Scale) -> list[tuple[float, str]]:
    """Their ends are the axis's."""
    low, high = min(values), max(values)
    if scale == "time":
        if low == high:
            moment = iso_time(int(1000 * low))[:16].replace("T", " ")
            return [(low - 1, ""), (low, moment), (low + 1, "")]
        high = max(high, low + 3)
        part = slice(0, 10) if high - low > 4 * 86400 else slice(5, 16)
        part = part if high - low > 3600 else slice(11, 19)
        moments = (low + (high - low) * n / 3 for n in range(4))
        return [(t, iso_time(int(1000 * t))[part].replace("T", " ")) for t in moments]
    if scale in ("bytes", "log"):
        first = math.floor(math.log2(low))
        step = max(1, math.ceil((math.log2(high) - first) / 4))
        powers = range(first, max(math.ceil(math.log2(high)), first + 1) + step, step)
        return [(p, size_name(2**p, " ") if scale == "bytes" else f"{2**p:,g}") for p in powers]
    pad = max(0, _LEAST_SPAN * high - (high - low)) / 2
    low, high = (0, max(high, 1)) if scale == "count" else (low - pad, high + pad)
    unit = 10 ** math.floor(math.log10((high - low) / 4 or 1))
    size = next(unit * n for n in (1, 2, 5, 10) if unit * n * 4 >= high - low)
    size = max(size, 1) if scale == "count" else size
    steps = range(
        math.floor(low / size), max(math.ceil(high / size), math.floor(low / size) + 1) + 1
    )
    return [(n * size, f"{n * size:,.{max(0, -math.floor(math.log10(size)))}f}") for n in steps]


def _thinned(points: Sequence[Point]) -> Sequence[Point]:
    """Of more points than there are pixels, the lowest and highest of each stretch."""
    if (size := len(points) // _STRETCHES) <= 2:
        return points
    stretches = itertools.batched(points, size, strict=False)
    return sorted(
        {
            points[0],
            points[-1],
            *(end(own, key=lambda p: p[1]) for own in stretches for end in (min, max)),
        }
    )


def _bare(root: Any) -> Any:
    for parent in list(root.iter()):
        for node in list(parent):
            if not isinstance(node.tag, str) or node.tag in ("defs", "desc", "script", "style"):
                parent.remove(node)
    return root


@dataclass
class Plot:
    title: str
    x: tuple[str, Scale]
    y: tuple[str, Scale]
    series: Mapping[str, Sequence[Point]]
    # Vertical lines, numbered in the chart and explained below it.
    marks: Sequence[tuple[float, str]] = ()
    lines: bool = True
    remark: str = ""
    # Each series' style, where charts are to agree on them.
    styles: Mapping[str, int] = field(default_factory=dict)

    def legend(self) -> list[tuple[int, str]]:
        return [(self.styles.get(name, n) % STYLES, name) for n, name in enumerate(self.series)]

    def svg(self) -> Markup:
        (x_title, x_scale), (y_title, y_scale) = self.x, self.y
        points = [*own for own in self.series.values()]
        xs, ys = _ticks([x for x, _ in points], x_scale), _ticks([y for _, y in points], y_scale)
        chart = pygal.XY(
            **_SIZE,
            x_title=x_title,
            y_title=shorten(printable(y_title), 30),
            x_labels=[{"value": at, "label": label} for at, label in xs],
            y_labels=[{"value": at, "label": label} for at, label in ys],
            xrange=(xs[0][0], xs[-1][0]),
            range=(ys[0][0], ys[-1][0]),
            style=pygal.style.Style(
                label_font_size=12, major_label_font_size=12, title_font_size=12
            ),
            js=[],
            css=[],
            margin=8,
            margin_top=18,
            margin_right=44,
            show_legend=False,
            print_labels=True,
            truncate_label=-1,
            disable_xml_declaration=True,
        )
        chart.add_xml_filter(_bare)
        by_style: list[list[Any]] = [[] for _ in range(STYLES)]
        for (style, _), own in zip(self.legend(), self.series.values(), strict=True):
            by_style[style] += [
                (_place(x, x_scale), _place(y, y_scale)) for x, y in _thinned(own)
            ] + [(None, None)]
        one_moment = len({x for x, _ in points}) == 1
        dots = one_moment or not self.lines or (y_scale != "count" and len(points) <= _MAX_DOTS)
        for values in by_style:
            chart.add(
                "",
                values[:-1],
                stroke=self.lines,
                show_dots=dots,
                allow_interruptions=True,
                dots_size=4 if one_moment else 2.5,
            )
        # All in one series, since pygal pads each to the length of the longest.
        marks: list[Any] = []
        for number, (at, _) in enumerate(self.marks, 1):
            top = {"value": (_place(at, x_scale), ys[-1][0]), "label": str(number)}
            marks += [(_place(at, x_scale), ys[0][0]), top, (None, None)]
        chart.add("", marks[:-1], dots_size=0.01, allow_interruptions=True)
        return Markup(chart.render())
