"""`collector report`: the dashboard's views in one file that needs nothing else."""

import time
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version

from clfleet_collector.api import Collector
from clfleet_collector.selecting import as_options
from clfleet_collector.web.rendering import templates
from clfleet_collector.web.views import PAGES, Attention, Views
from clfleet_proto.table import Record, iso_time
from clfleet_proto.v1.admin_pb2 import QueryRequest, Selector
from clfleet_proto.vocabulary import BAD_VERDICTS

_MOST_ROLLOUTS, _MOST_EVIDENCE, _MOST_DEVICES = 10, 20, 8
Section = tuple[str, tuple[tuple[str, str], ...]]


class _Source:
    def __init__(self, collector: Collector, selector: Selector, base: str, new: str) -> None:
        self.ask = collector.ask
        verdicts = QueryRequest(
            name="drivers" if new else "regressions", selector=selector, base=base, new=new
        )
        self._attention = Attention(
            self.ask(verdicts), self.ask(QueryRequest(name="outliers", selector=selector))
        )

    def attention(self) -> Attention:
        return self._attention


def _section(page: str, **given: str) -> Section:
    return page, tuple(sorted(given.items()))


def _sections(attention: Attention, devices: Sequence[Record]) -> list[Section]:
    pairs = [v for v in attention.verdicts if v["to_driver_id"]]
    rollouts = dict.fromkeys(
        _section("drivers", base=v["from_driver"], new=v["to_driver"]) for v in pairs
    )
    evidence = [
        _section(
            "evidence", base=v["from_driver"], new=v["to_driver"], metric=v["metric"], of=v["model"]
        )
        for v in pairs
        if v["verdict"] in BAD_VERDICTS
    ]
    ids = dict.fromkeys(
        row["device_id"] for row in (*attention.outliers, *devices) if row["device_id"]
    )
    return [
        *map(_section, ("fleet", "drivers")),
        *list(rollouts)[:_MOST_ROLLOUTS],
        *evidence[:_MOST_EVIDENCE],
        _section("compare"),
        *(_section("device", id=key) for key in list(ids)[:_MOST_DEVICES]),
    ]


def render(collector: Collector, selector: Selector, base: str = "", new: str = "") -> str:
    source = _Source(collector, selector, base, new)
    sections = _sections(
        source.attention(), source.ask(QueryRequest(name="devices", selector=selector))
    )
    anchors = {section: f"{section[0]}-{n}" for n, section in enumerate(sections)}

    @cache
    def link(page: str, **given: str) -> str:
        """Nothing, for what the file does not hold."""
        return f"#{anchor}" if (anchor := anchors.get(_section(page, **given))) else ""

    views, about = Views(source, selector), {"link": link, "live": False, "filters": {}}
    bodies = {
        anchor: templates()
        .get_template(f"{page}.html")
        .render(PAGES[page](views, {name: [value] for name, value in given}) | about)
        for (page, given), anchor in anchors.items()
    }
    made = {"time": iso_time(time.time_ns() // 10**6), "version": version("clfleet")}
    return (
        templates()
        .get_template("report.html")
        .render(bodies=bodies, selects=as_options(selector), **made, **about)
    )
