"""The templates, which escape everything that they are given."""

import bisect
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from clfleet_proto.console.text import counted, figure, some_of

# Percent from the model's median at which a cell's colour deepens.
_SHADES = (2, 5, 15)


def _shade(change_pct: float | None) -> str:
    depth = bisect.bisect(_SHADES, abs(change_pct or 0))
    return f"{'low' if (change_pct or 0) < 0 else 'high'}{depth}" if depth else "even"


def _pct(change_pct: float | None) -> str:
    if change_pct is None:
        return ""
    if abs(change_pct) < 0.05:
        return "0.0%"
    return f"{change_pct:+,.{1 if abs(change_pct) < 100 else 0}f}%".replace("-", "\N{MINUS SIGN}")


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("clfleet_collector.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: "" if value is None else value,
    )
    environment.filters |= {
        "figure": lambda value: "" if value is None else figure(value),
        "when": lambda time: time and time[:16].replace("T", " "),
        "pct": _pct,
        "shade": _shade,
        "counted": counted,
        "some_of": lambda names, limit=6: some_of(list(dict.fromkeys(names)), limit),
    }
    return environment
