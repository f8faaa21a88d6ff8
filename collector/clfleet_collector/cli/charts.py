"""Drawing `query history` in a terminal."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

lazy import plotext

from clfleet_proto.console.text import figure, printable
from clfleet_proto.table import Record, iso_time

MAX_CHARTS = 6
_FEWEST_POINTS = 2
_HEIGHT = 12
_MARKERS = "•ox+"
_MAX_EVENTS = 9
# The axis spans at least this share of the value, so that a steady device looks steady.
_LEAST_SPAN = 0.02


def _seconds(record: Record) -> float:
    return datetime.fromisoformat(record["time"]).timestamp()


def render(series: Sequence[Sequence[Record]], width: int) -> Iterator[str]:
    """A chart per device and metric, with each event as a numbered line."""
    heading = "{host} {device}, {metric}".format_map
    series = [
        rows for rows in series if sum(r["value"] is not None for r in rows) >= _FEWEST_POINTS
    ]
    for rows in series[:MAX_CHARTS]:
        yield ""
        yield printable(f"{heading(rows[0])} in {rows[-1]['unit']}, {rows[-1]['better']} is better")
        yield from _chart(rows, width)
    if len(series) > MAX_CHARTS:
        yield (
            f"\n{len(series) - MAX_CHARTS:,} more charts; choose by --host, --device and --metric."
        )


def _chart(rows: Sequence[Record], width: int) -> Iterator[str]:
    tracks = defaultdict(list)
    for row in (row for row in rows if row["value"] is not None):
        tracks[row["driver"] if row["side_by_side"] else ""].append((_seconds(row), row["value"]))
    values = [value for points in tracks.values() for _, value in points]
    pad = max(0, _LEAST_SPAN * max(values) - (max(values) - min(values))) / 2 or 0.0
    levels = [
        min(values) - pad + step / 4 * (max(values) - min(values) + 2 * pad) for step in range(5)
    ]
    start, end = _seconds(rows[0]), max(_seconds(rows[-1]), _seconds(rows[0]) + 1)
    moments = [start + step / 3 * (end - start) for step in range(4)]
    column_s, half_row = (end - start) / width, (levels[-1] - levels[0]) / (2 * _HEIGHT) or 1
    shown_chars = 10 if end - start > 4 * 86400 else 16
    events = [row for row in rows if row["event"]][-_MAX_EVENTS:]

    chart = plotext.figure
    chart.clear()
    plotext.terminal.limit(False, False)
    chart.plot_size(width, _HEIGHT)
    for row in events:
        chart.line(_seconds(row), "vertical")
    for marker, points in zip(itertools.cycle(_MARKERS), tracks.values()):
        # plotext is slow for each point, and years of them fall on a few hundred characters.
        apart = {(x // column_s, y // half_row): (x, y) for x, y in points}.values()
        chart.draw(chart.signal(*map(list, zip(*apart, strict=True)), marker=marker))
    chart.ruler("y").lim(levels[0], levels[-1]).ticks(levels, [figure(level) for level in levels])
    labels = [iso_time(int(1000 * moment))[:shown_chars].replace("T", " ") for moment in moments]
    chart.ruler("x").lim(start, end).ticks(moments, labels)
    if events:
        numbers = [str(number) for number in range(1, len(events) + 1)]
        chart.ruler("x", "upper").lim(start, end).ticks(list(map(_seconds, events)), numbers)
    yield from (line.rstrip() for line in chart.build().string(colorless=True).splitlines())
    for marker, driver in zip(itertools.cycle(_MARKERS), tracks):
        yield from [printable(f"  {marker} {driver}")] * bool(driver)
    for number, row in enumerate(events, 1):
        yield printable(f"  {number}  {row['time'][:10]}, under {row['driver']}: {row['event']}")
