"""What the daemon's services share."""

import asyncio
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from clfleet_collector.folder import DataFolder
from clfleet_collector.service.gate import Gate
from clfleet_collector.service.writer import Writer
from clfleet_collector.store.ingest import Ingest
from clfleet_collector.store.jobs import Jobs
from clfleet_collector.store.members import Member, Members
from clfleet_collector.store.results import Connection
from clfleet_proto.v1.fleet_pb2 import CollectorMessage, Progress

T = TypeVar("T")


@dataclass
class Session:
    """A connected agent."""

    member: Member
    # What to send it. None ends the stream in good order, and an error ends it with that.
    outbox: asyncio.Queue[CollectorMessage | Exception | None] = field(
        default_factory=asyncio.Queue
    )
    progress: Progress = field(default_factory=Progress)


class Hub:
    def __init__(
        self, folder: DataFolder, results: Connection, control: sqlite3.Connection
    ) -> None:
        self.folder = folder
        self.results = results
        self.control = control
        self.writer = Writer(Ingest(results.cursor()))
        self.members = Members(control)
        self.jobs = Jobs(control)
        self.gate = Gate(self.members)
        # By member id.
        self.sessions: dict[str, Session] = {}

    async def read(self, work: Callable[[Connection], T]) -> T:
        """Query the results beside the writer, and off the event loop."""

        def with_cursor() -> T:
            with self.results.cursor() as cursor:
                return work(cursor)

        return await asyncio.to_thread(with_cursor)

    async def write(self, work: Callable[[Ingest], T]) -> T:
        return await self.writer.call(lambda: work(self.writer.ingest))
