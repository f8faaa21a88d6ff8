"""`collector report`: the dashboard's views in one file that needs nothing else."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from importlib.metadata import version

from clfleet_collector import client
from clfleet_collector.api import Collector
from clfleet_collector.selecting import as_options
from clfleet_collector.web.rendering import templates
from clfleet_collector.web.views import PAGES, Attention, Views
from clfleet_proto.table import Record, Table, iso_time
from clfleet_proto.v1.admin_pb2 import QueryRequest, Selector
from clfleet_proto.vocabulary import BAD_VERDICTS

_MOST_ROLLOUTS, _MOST_EVIDENCE, _MOST_DEVICES = 10, 20, 8
type Section = tuple[str, tuple[tuple[str, str], ...]]


class _Source:
    """For several threads. Views share many of their questions, and each is asked once."""

    def __init__(self, query: Callable[[QueryRequest], Table], verdicts: QueryRequest) -> None:
        self._query = query
        self._one_at_a_time = threading.Lock()
        self._answers: dict[bytes, list[Record]] = {}
        outliers = QueryRequest(name="outliers", selector=verdicts.selector)
        self.attention = Attention(self.ask(verdicts), self.ask(outliers))

    def ask(self, request: QueryRequest) -> list[Record]:
        with self._one_at_a_time:
            if (key := request.SerializeToString(deterministic=True)) not in self._answers:
                self._answers[key] = self._query(request).records()
            return self._answers[key]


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
    name = "drivers" if new else "regressions"
    verdicts = QueryRequest(name=name, selector=selector, base=base, new=new)
    with closing(client.connect(collector.folder)) as connected:
        return _render(_Source(connected.query, verdicts), selector)


def _render(source: _Source, selector: Selector) -> str:
    devices = source.ask(QueryRequest(name="devices", selector=selector))
    sections = _sections(source.attention, devices)
    anchors = {section: f"{section[0]}-{n}" for n, section in enumerate(sections)}

    @cache
    def link(page: str, **given: str) -> str:
        """Nothing, for what the file does not hold."""
        return f"#{anchor}" if (anchor := anchors.get(_section(page, **given))) else ""

    def body(section: Section) -> str:
        page, given = section
        context = PAGES[page](views, {name: [value] for name, value in given})
        return templates().get_template(f"{page}.html").render(context | about)

    views = Views(source.ask, source.attention, selector)
    about = {"link": link, "live": False, "filters": {}}
    # One draws while the other waits for an answer.
    with ThreadPoolExecutor(2) as threads:
        bodies = dict(zip(anchors.values(), threads.map(body, anchors), strict=True))
    made = {"time": iso_time(time.time_ns() // 10**6), "version": version("clfleet")}
    return (
        templates()
        .get_template("report.html")
        .render(bodies=bodies, selects=as_options(selector), **made, **about)
    )
