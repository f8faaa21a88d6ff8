"""What each page shows: it asks its questions, and arranges the answers."""

import itertools
import math
import shlex
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from clfleet_collector.selecting import selector_of
from clfleet_collector.web import figures
from clfleet_proto.errors import BadInput
from clfleet_proto.table import Record, grouped
from clfleet_proto.v1.admin_pb2 import QueryRequest, Selector
from clfleet_proto.vocabulary import (
    BAD_VERDICTS,
    EVIDENCE_DEVICES,
    HEADLINE_METRICS,
    OPEN_TASK_STATES,
    metric_order,
)

type Context = dict[str, Any]
# A page's own parameters, from its URL.
type Given = Mapping[str, Sequence[str]]

_HEAT_ROWS, _FEWEST_HEAT_ROWS = 60, 5
_COMPARED = 8
_ROLLOUT_PLOTS = 8
_FORESTS = 12
_JOBS = 30
# Whatever went wrong comes before these.
_TASK_ORDER = {"running": 1, "waiting": 2, "done": 3}


class Attention(NamedTuple):
    """Of the whole fleet: verdicts on the drivers that are in use, and outliers."""

    verdicts: list[Record]
    outliers: list[Record]


def _one(given: Given, name: str) -> str:
    return "".join(given.get(name, ())[:1])


class Views:
    def __init__(
        self, ask: Callable[[QueryRequest], list[Record]], attention: Attention, selector: Selector
    ) -> None:
        self._answer = ask
        self._attention = attention
        self._selector = selector

    def fleet(self, given: Given) -> Context:
        devices, attention = self._ask("devices"), self._attention
        ids, models = ({row[column] for row in devices} for column in ("device_id", "model"))
        bad = (v for v in attention.verdicts if v["verdict"] in BAD_VERDICTS and not v["known"])
        outlying = (o for o in attention.outliers if o["device_id"] in ids and not o["known"])
        values = self._ask("compare")
        metrics = list(dict.fromkeys(row["metric"] for row in values))
        metrics = [m for m in HEADLINE_METRICS if m in metrics] or metrics[: len(HEADLINE_METRICS)]
        kinds = []
        for rows in grouped(
            (row for row in values if row["metric"] in metrics), "model", "platform"
        ):
            members = [
                {
                    **own[0],
                    "cells": {row["metric"]: row for row in own},
                    "worst": min(_standing(row) for row in own),
                }
                for own in grouped(rows, "device_id", "driver_id")
            ]
            kinds.append(
                {"members": members, "units": {row["metric"]: row["unit"] for row in rows}}
            )
        return {
            "hosts": len({row["host"] for row in devices}),
            "devices": len(ids - {None}),
            "regressions": grouped(
                (v for v in bad if v["model"] in models), "model", "from_driver", "to_driver"
            ),
            "outliers": grouped(outlying, "device_id"),
            "silent": list(
                dict.fromkeys(row["host"] for row in devices if row["agent"] == "offline")
            ),
            "problems": grouped((row for row in devices if row["problem"]), "problem"),
            "kinds": sorted(kinds, key=lambda kind: -len(kind["members"])),
            "metrics": metrics,
            "rows_each": None
            if given.get("all")
            else max(_HEAT_ROWS // max(len(kinds), 1), _FEWEST_HEAT_ROWS),
        }

    def drivers(self, given: Given) -> Context:
        places, base, new = self._ask("drivers"), _one(given, "base"), _one(given, "new")
        models = {row["model"] for row in places}
        current = [row for row in self._attention.verdicts if row["model"] in models]
        context: Context = {
            "base": base,
            "new": new,
            "names": sorted({row["driver"] for row in places}),
        }
        if base and new:
            # The daemon has judged a rollout that is under way already, over all of its hosts.
            narrowed = {field.name for field, _ in self._selector.ListFields()} - {"models"}
            rows = [
                r
                for r in current
                if (r["from_driver"], r["to_driver"]) == (base, new) and not narrowed
            ]
            rows = rows or self._ask("drivers", base=base, new=new)
            rollouts = grouped(rows, "model", "from_driver", "to_driver")
            return context | {
                "forests": [figures.forest(own) for own in rollouts[:_FORESTS]],
                "more_forests": len(rollouts) - _FORESTS,
            }
        steps = self._ask("rollout")
        styles = {own[0]["driver"]: n for n, own in enumerate(grouped(steps, "driver"))}
        plots = [figures.rollout_plot(rows, styles) for rows in grouped(steps, "model", "platform")]
        return context | {
            "places": places,
            "rollouts": [
                figures.forest(own) for own in grouped(current, "model", "from_driver", "to_driver")
            ],
            "plots": sorted(plots, key=lambda plot: -len(plot.series))[:_ROLLOUT_PLOTS],
            "more_plots": len(plots) - _ROLLOUT_PLOTS,
        }

    def evidence(self, given: Given) -> Context:
        base, new, metric = (_one(given, name) for name in ("base", "new", "metric"))
        only = {"metric": metric, "model": _one(given, "of")}
        rows = self._ask("evidence", only, base=base, new=new)
        series = {own[0]["driver"]: figures.over_time(own) for own in grouped(rows, "driver")}
        builds = (
            self._ask(
                "fingerprints",
                {"model": only["model"], "driver": sorted({r["driver_id"] for r in rows})},
            )
            if rows
            else []
        )
        words = (
            "--icd",
            "OLD.icd",
            "--driver-label",
            base,
            "--icd",
            "NEW.icd",
            "--driver-label",
            new,
        )
        return {
            **only,
            "base": base,
            "new": new,
            "runs": rows,
            "builds": builds,
            "most_devices": EVIDENCE_DEVICES,
            "plot": figures.time_plot(metric, rows, series, lines=False),
            "commands": [
                shlex.join(
                    ["collector", "run", "--local", *words, "--metric", metric, "--repeat", "8"]
                ),
                shlex.join(["collector", "query", "drivers", "--base", base, "--new", new]),
            ],
        }

    def device(self, given: Given) -> Context:
        only = {"device": _one(given, "id")}
        listed, latest = self._ask("devices", only), self._ask("compare", only, all_metrics=True)
        if not (listed := listed or latest):
            raise BadInput("the filters leave nothing of this device")
        chosen = _one(given, "metric")
        attention, device = self._attention, listed[0]
        outliers = [o for o in attention.outliers if o["device_id"] == device["device_id"]]
        installed = {(row["model"], row["driver_id"]) for row in latest}
        regressions = [
            v
            for v in attention.verdicts
            if v["verdict"] in BAD_VERDICTS and (v["model"], v["to_driver_id"]) in installed
        ]
        troubled = [rows[0]["metric"] for rows in (regressions, outliers) if rows]
        measured = dict.fromkeys(row["metric"] for row in latest)
        metrics = [m for m in dict.fromkeys([*troubled, *HEADLINE_METRICS]) if m in measured] or [
            *measured
        ]
        metrics = [chosen] if chosen else metrics[: len(HEADLINE_METRICS)]
        history = grouped(self._ask("history", only | {"metric": metrics}), "metric")
        place = {metric: number for number, metric in enumerate(metrics)}
        history.sort(key=lambda rows: place.get(rows[0]["metric"], 0))
        drivers = {
            "{platform} {driver}".format_map(own[0]): {
                r["metric"]: r["value"] for r in own if r["value"]
            }
            for own in grouped(latest, "driver_id")
        }
        styles = {name: n for n, name in enumerate(drivers)}
        runs = self._ask("runs", only)
        return {
            "device": device,
            "listed": listed,
            "chosen": chosen,
            "latest": sorted(latest, key=lambda row: metric_order(row["metric"])),
            "outliers": outliers,
            "regressions": regressions,
            "findings": grouped(self._ask("findings", only), "driver_id"),
            "histories": [
                figures.history_plot(rows, styles) for rows in history[: len(HEADLINE_METRICS)]
            ],
            "curves": list(figures.curve_plots(drivers, styles)),
            "runs": runs,
            "builds": self._ask("fingerprints", only),
        }

    def compare(self, given: Given) -> Context:
        heads = self._ask("compare")
        wanted = list(given.get("id", ()))
        # With none chosen: one of each model, and then others.
        by_model = [
            [own[0]["device_id"] for own in grouped(rows, "device_id")]
            for rows in grouped(heads, "model")
        ]
        ids = (wanted or [key for turn in itertools.zip_longest(*by_model) for key in turn if key])[
            :_COMPARED
        ]
        rows = self._ask("compare", {"device": ids}, all_metrics=True) if ids else []
        return {
            "columns": [own[0] for own in grouped(rows, "device_id", "driver_id")],
            "metrics": sorted(
                (
                    {(r["device_id"], r["driver_id"]): r for r in own}
                    for own in grouped(rows, "metric")
                ),
                key=lambda cells: _headlines_first(next(iter(cells.values()))["metric"]),
            ),
            "left_out": len(wanted or {row["device_id"] for row in heads}) - len(ids),
        }

    def jobs(self, _: Given) -> Context:
        jobs = [
            {
                **tasks[0],
                "tasks": sorted(tasks, key=lambda task: _TASK_ORDER.get(task["state"], 0)),
                "states": Counter(task["state"] for task in tasks),
                "open": any(task["state"] in OPEN_TASK_STATES for task in tasks),
                "progress": sum(task["progress"] for task in tasks) / len(tasks),
            }
            for tasks in grouped(reversed(self._ask("jobs", {"since": "30d"})), "job_id")
        ]
        return {
            "jobs": sorted(jobs, key=lambda job: not job["open"])[:_JOBS],
            "more": len(jobs) - _JOBS,
        }

    def _ask(self, name: str, only: Mapping[str, Any] | None = None, **fields: Any) -> list[Record]:
        """`only` replaces those of the page's filters that it names."""
        selector, narrower = Selector(), selector_of(only or {})
        selector.CopyFrom(self._selector)
        for field, _ in narrower.ListFields():
            selector.ClearField(field.name)  # type: ignore[arg-type]
        selector.MergeFrom(narrower)
        return self._answer(QueryRequest(name=name, selector=selector, **fields))


PAGES: dict[str, Callable[[Views, Given], Context]] = {
    view.__name__: view
    for view in (
        Views.fleet,
        Views.drivers,
        Views.evidence,
        Views.device,
        Views.compare,
        Views.jobs,
    )
}


def _standing(row: Record) -> float:
    return -100 if row["status"] not in ("ok", "unsupported") else row["vs_median_pct"] or 0


def _headlines_first(metric: str) -> tuple[object, ...]:
    return (
        HEADLINE_METRICS.index(metric) if metric in HEADLINE_METRICS else math.inf,
        *metric_order(metric),
    )
