"""Reading the results off the event loop, for as long as somebody waits."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import duckdb

from clfleet_collector.store.results import Connection

_AGAIN_S = 0.02


async def interruptibly[T](cursor: Connection, work: Callable[[], T]) -> T:
    """Do work on the cursor in a thread. Cancelled, it ends in one of its next statements."""
    doing = asyncio.get_running_loop().run_in_executor(None, work)
    # Nobody may be left to hear of its error.
    doing.add_done_callback(asyncio.Future.exception)
    try:
        await asyncio.wait([doing])
        return doing.result()
    finally:
        # An interrupt that comes between two statements is forgotten.
        while not doing.done():
            with suppress(duckdb.ConnectionException):
                cursor.interrupt()
            await asyncio.wait([doing], timeout=_AGAIN_S)
