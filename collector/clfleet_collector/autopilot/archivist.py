"""Judging the rollouts of the past before anyone asks, so that their memos are there."""

from functools import partial

from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.selection import Selection
from clfleet_collector.service.hub import Hub
from clfleet_collector.store.results import Connection
from clfleet_collector.store.tables import device_rows
from clfleet_proto.v1.admin_pb2 import QueryRequest

# A smaller store is judged whole in about the time that a command takes to start.
_FEWEST_RUNS = 1000
# The daemon can stop only between turns.
_TURNS = 8


class Archivist:
    """After a start or an import. The review keeps up with what agents bring."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._imports_seen = -1

    async def tick(self) -> None:
        hub = self._hub
        await hub.reviewed.wait()
        if (imports := hub.writer.ingest.imports) == self._imports_seen:
            return
        self._imports_seen = imports
        for device_keys in await hub.read(_turns):
            await hub.read(partial(self._judge, device_keys))

    def _judge(self, device_keys: set[int], connection: Connection) -> None:
        from clfleet_collector.queries import regressions

        inquiry = Inquiry(QueryRequest(brief=True), connection, self._hub.folder)
        inquiry.selection = Selection(device_keys=device_keys)
        regressions.records(inquiry)


def _turns(connection: Connection) -> list[set[int]]:
    """Each has all devices of some models."""
    if connection.execute("SELECT count(*) FROM store.runs").fetchall()[0][0] < _FEWEST_RUNS:
        return []
    devices = device_rows(connection).values()
    models = sorted({device.model for device in devices})
    turns = (set(models[turn::_TURNS]) for turn in range(_TURNS))
    return [{device.key for device in devices if device.model in own} for own in turns if own]
