"""Asking `query regressions` before anyone else does, so that its memos are there."""

from functools import partial

from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.service.hub import Hub
from clfleet_collector.store.results import Connection
from clfleet_collector.store.tables import device_rows
from clfleet_proto.v1.admin_pb2 import QueryRequest
lazy from clfleet_collector.queries import regressions

# A smaller store is judged whole in about the time that a command takes to start.
_FEWEST_RUNS = 1000
# Each has only its own models' runs in memory.
_TURNS = 8


class Archivist:
    """After each review, which judges only the drivers that are in use."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._reviews_seen = 0

    async def tick(self) -> None:
        hub = self._hub
        if hub.reviews != self._reviews_seen:
            self._reviews_seen = hub.reviews
            for models in await hub.read(_turns):
                await hub.read(partial(self._judge, models))

    def _judge(self, models: set[str], connection: Connection) -> None:
        inquiry = Inquiry(QueryRequest(brief=True), connection, self._hub.folder)
        with inquiry.snapshot():
            regressions.records(inquiry, models)


def _turns(connection: Connection) -> list[set[str]]:
    if connection.execute("SELECT count(*) FROM store.runs").fetchall()[0][0] < _FEWEST_RUNS:
        return []
    models = sorted({device.model for device in device_rows(connection).values()})
    return [set(models[turn::_TURNS]) for turn in range(min(_TURNS, len(models)))]
