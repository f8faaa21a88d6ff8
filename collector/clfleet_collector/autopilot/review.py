"""Judging new runs: confirming what looks like a regression, and noting outliers and wrong sums."""

import itertools
import json
import logging
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from clfleet_collector.autopilot import prompts
from clfleet_collector.folder import DataFolder
from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.statements import fetch, statement
from clfleet_collector.service import dispatch
from clfleet_collector.service.hub import Hub
from clfleet_collector.store.jobs import TaskRow
from clfleet_collector.store.results import Connection
from clfleet_proto.table import Record
from clfleet_proto.v1.admin_pb2 import QueryRequest
from clfleet_proto.vocabulary import BAD_VERDICTS, DRIVER_THRESHOLD_PCT
lazy from clfleet_collector.queries import outliers, regressions

log = logging.getLogger(__name__)

# Older changes, as an import brings them, are history and no news.
_RECENT_S = 60 * 86400
# With the first runs, these fill the window, so that the verdict on those hosts is final.
_CONFIRMING_RUNS, _CONFIRMING_HOSTS = 5, 8
# An alert waits this long for runs that a busy or absent machine owes.
_PATIENCE_S = 3600
# It takes at most this share of the time, and looks now and then even if nothing has arrived.
_DUTY, _LEAST_PAUSE_S, _MOST_PAUSE_S = 0.05, 2, 900
# Alerts are stored under it, so it has no names of drivers, which can change.
_EVENT = ("model", "from_driver_id", "to_driver_id")
_TOLD = (
    "metric",
    "verdict",
    "change_pct",
    "ci_low_pct",
    "ci_high_pct",
    "hosts",
    "controls",
    "note",
    "finding",
)


class _Findings(NamedTuple):
    verdicts: list[Record]
    outliers: list[Record]
    wrong: list[Record]


def _look(folder: DataFolder, connection: Connection) -> _Findings:
    if not connection.execute("FROM store.runs LIMIT 1").fetchall():
        return _Findings([], [], [])
    inquiry = Inquiry(QueryRequest(in_use=True), connection, folder)
    with inquiry.snapshot():
        return _Findings(
            regressions.records(inquiry, inquiry.selected_models()),
            outliers.records(inquiry),
            fetch(connection, statement("wrong")).records(),
        )


def _is_bad(row: Record) -> bool:
    return row["verdict"] in BAD_VERDICTS and not row["known"]


def _is_suspect(row: Record) -> bool:
    if row["verdict"] != "inconclusive" or row["known"] or not row["open"]:
        return _is_bad(row)
    if row["change_pct"] is None:
        return bool(row["no_data"])
    return bool(row["change_pct"] <= -DRIVER_THRESHOLD_PCT and (row["ci_high_pct"] or -1) < 0)


class Review:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._not_before = self._at_latest = 0.0

    async def tick(self) -> None:
        hub, began = self._hub, time.monotonic()
        if began < self._not_before or not (hub.has_news or began > self._at_latest):
            return
        hub.has_news = False
        # Before the results are read, so that a task which has ended has all of its runs in them.
        owed = [
            task
            for task in hub.jobs.open_tasks()
            if task.origin in (prompts.DRIVER_CHANGE, prompts.CONFIRMATION, "control")
            and task.created > time.time() - _PATIENCE_S
        ]
        try:
            found = await hub.read(partial(_look, hub.folder))
            hub.verdicts, hub.outliers = found.verdicts, found.outliers
            hub.reviews += 1
        finally:
            hub.reviewed.set()
        # Devices that are gone are the watchman's.
        verdicts = [
            row
            for row in found.verdicts
            if row.get("last_changed_ms", 0) > 1000 * (time.time() - _RECENT_S)
        ]
        rollouts = {}
        for event, rows in itertools.groupby(verdicts, lambda row: [row[name] for name in _EVENT]):
            if item := await self._settle(json.dumps(event), list(rows), owed):
                rollouts[json.dumps(event)] = item
        hub.observe("regression", rollouts, remembered_s=2 * _RECENT_S)
        self._note_devices(
            found,
            {(r["model"], r["to_driver_id"], r["metric"]) for r in verdicts if r.get("finding")},
        )
        now = time.monotonic()
        self._not_before = now + max((now - began) / _DUTY * (now - began > 1), _LEAST_PAUSE_S)
        self._at_latest = now + _MOST_PAUSE_S

    async def _settle(
        self, key: str, rows: Sequence[Record], owed: Sequence[TaskRow]
    ) -> Record | None:
        """What to tell of a rollout, once fresh runs have had their say."""
        hub, first, bad = self._hub, rows[0], [row for row in rows if _is_bad(row)]
        about = {
            name: first[name]
            for name in ("model", "platform", "from_driver", "to_driver", "caveat")
        }
        item = (
            about | {"verdicts": [{name: row[name] for name in _TOLD} for row in bad]}
            if bad
            else None
        )
        if key in hub.alerts.keys("regression") or not any(map(_is_suspect, rows)):
            return item
        hosts = {host_id for host_id, _, _ in first["devices"]}
        as_control = f"{first['model']} {first['from_driver_id']} "
        if any(task.host_id in hosts or task.subject.startswith(as_control) for task in owed):
            return None
        asked = {task.host_id for task in hub.jobs.tasks_about(key)}
        if bad and asked:
            return item
        wanting = [(host, locator) for host, locator, wants_runs in first["devices"] if wants_runs]
        room = _CONFIRMING_HOSTS - len(asked)
        if tasks := prompts.online_tasks(hub, wanting, first["to_driver_id"], room, but=asked):
            log.info("%(model)s may be worse under %(to_driver)s; measuring again", about)
            dispatch.launch(hub, prompts.terms(_CONFIRMING_RUNS, prompts.CONFIRMATION, key), tasks)
            await prompts.run_controls(
                hub, first["model"], first["from_driver_id"], _CONFIRMING_RUNS, hosts
            )
            return None
        return item

    def _note_devices(self, found: _Findings, by_rollouts: set[tuple[str, ...]]) -> None:
        """Less what a rollout's alert tells of already."""
        known = {(row["device_id"], row["metric"]) for row in found.outliers if row["known"]}

        def troubles(rows: Sequence[Record], *columns: str) -> dict[str, Record]:
            return {
                "{device_id} {driver_id} {metric}".format_map(row): {
                    name: row[name]
                    for name in ("host", "device", "model", "driver", "metric", *columns)
                }
                for row in rows
                if (row["model"], row["driver_id"], row["metric"]) not in by_rollouts
                and (row["device_id"], row["metric"]) not in known
            }

        self._hub.observe("wrong", troubles(found.wrong, "reason"))
        joined = {agent.host_id for agent in self._hub.members.fleet()}
        others = [
            row
            for row in found.outliers
            if row["kind"] not in ("wrong", "gone") and row["host_id"] in joined
        ]
        self._hub.observe(
            "outlier", troubles(others, "kind", "change_pct", "since", "differs", "finding")
        )
