"""The loops, and keeping each alive through a failure of the store."""

import asyncio
import logging
import sqlite3
from collections.abc import Awaitable, Callable

import duckdb

from clfleet_collector.autopilot import timetable
from clfleet_collector.autopilot.archivist import Archivist
from clfleet_collector.autopilot.postman import Postman
from clfleet_collector.autopilot.review import Review
from clfleet_collector.autopilot.watchman import Watchman
from clfleet_collector.service.hub import Hub

log = logging.getLogger(__name__)

_TICK_S = 1.0
_AFTER_FAILURE_S = 10


async def fly(hub: Hub, silent_after_s: float, gather_s: float) -> None:
    async with asyncio.TaskGroup() as group:
        for step in (
            lambda: timetable.tick(hub),
            Review(hub).tick,
            Archivist(hub).tick,
            Watchman(hub, silent_after_s).tick,
            Postman(hub, gather_s).tick,
        ):
            group.create_task(_repeat(step))


async def _repeat(step: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await step()
            await asyncio.sleep(_TICK_S)
        except (duckdb.Error, sqlite3.Error, OSError) as error:
            log.error("the store failed: %s", error)
            await asyncio.sleep(_AFTER_FAILURE_S)
        except Exception:
            # Results must go on arriving, whatever one of them does to an analysis.
            log.exception("a background check failed; please report this")
            await asyncio.sleep(60 * _AFTER_FAILURE_S)
