"""The one thread that writes results. Runs that arrive during a commit share the next one."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import duckdb

from clfleet_collector.store.arrivals import Arrival
from clfleet_collector.store.ingest import Ingest
from clfleet_proto.errors import BadInput, Failure
from clfleet_proto.v1.results_pb2 import Inventory

_MAX_BATCH_RUNS = 256
# Past this, the streams are no longer read, and the agents' spools hold the backlog.
_MAX_WAITING_RUNS = 2 * _MAX_BATCH_RUNS
# Told None once the run is committed; else BadInput if it never can be, or the store's error.
type OnStored = Callable[[Exception | None], None]


class Writer:
    def __init__(self, ingest: Ingest) -> None:
        self.ingest = ingest
        self._thread = ThreadPoolExecutor(1, "writer")
        self._waiting: asyncio.Queue[tuple[Arrival, OnStored]] = asyncio.Queue(_MAX_WAITING_RUNS)
        self._unnoted: dict[str, Inventory] = {}

    async def call[T](self, work: Callable[[], T]) -> T:
        """Run `work` between commits."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    async def note(self, host_id: str, inventory: Inventory) -> None:
        """Inventories share commits too, since a new fleet brings thousands at once."""

        def commit() -> None:
            others = {key: self._unnoted.pop(key) for key in list(self._unnoted)}
            # Its own again, in case an earlier commit took it along and failed.
            self.ingest.note_inventories(others | {host_id: inventory})

        if not self.ingest.has_noted(host_id, inventory):
            self._unnoted[host_id] = inventory
            await self.call(commit)

    async def submit(self, arrival: Arrival, on_stored: OnStored) -> None:
        await self._waiting.put((arrival, on_stored))

    async def commit_forever(self) -> None:
        while True:
            batch = [await self._waiting.get()]
            while len(batch) < _MAX_BATCH_RUNS and not self._waiting.empty():
                batch.append(self._waiting.get_nowait())
            await self._commit(batch)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    async def _commit(self, batch: list[tuple[Arrival, OnStored]]) -> None:
        outcome: Exception | None = None
        try:
            await self.call(lambda: self.ingest.store([arrival for arrival, _ in batch]))
        except duckdb.FatalException as error:
            raise Failure(f"the store failed: {error}; check the disk, and start again") from None
        except (duckdb.DataError, duckdb.IntegrityError, duckdb.InvalidInputException) as error:
            if len(batch) > 1:
                # Let the others in.
                for entry in batch:
                    await self._commit([entry])
                return
            outcome = BadInput(str(error))
        except duckdb.Error as error:
            outcome = error
        for _, on_stored in batch:
            on_stored(outcome)
