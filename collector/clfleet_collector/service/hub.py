"""What the daemon's services share."""

import asyncio
import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from clfleet_collector.autopilot import messages
from clfleet_collector.folder import DataFolder
from clfleet_collector.service.gate import Gate
from clfleet_collector.service.reading import interruptibly
from clfleet_collector.service.writer import Writer
from clfleet_collector.store.alerts import Alerts
from clfleet_collector.store.control import ADVERTISED, MOVING_TO, setting
from clfleet_collector.store.ingest import Ingest
from clfleet_collector.store.jobs import Jobs
from clfleet_collector.store.members import Member, Members
from clfleet_collector.store.results import Connection
from clfleet_collector.store.stillness import Stillness
from clfleet_collector.web.sessions import Sessions
from clfleet_proto.table import Record
from clfleet_proto.v1.fleet_pb2 import CollectorMessage, Lineage, Progress

log = logging.getLogger(__name__)


@dataclass
class Session:
    """A connected agent."""

    member: Member
    # What to send it. None ends the stream in good order, and an error ends it with that.
    outbox: asyncio.Queue[CollectorMessage | Exception | None] = field(
        default_factory=asyncio.Queue
    )
    progress: Progress = field(default_factory=Progress)
    lineage: Lineage = field(default_factory=Lineage)
    answered: asyncio.Event = field(default_factory=asyncio.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class Hub:
    def __init__(
        self, folder: DataFolder, results: Connection, control: sqlite3.Connection
    ) -> None:
        self.folder = folder
        self._results = results
        self.control = control
        self.writer = Writer(Ingest(results.cursor()))
        self.stillness = Stillness(self.writer.ingest.connection, folder.results_file)
        self._one_stillness_at_a_time = asyncio.Lock()
        self.members = Members(control)
        self.jobs = Jobs(control)
        self.gate = Gate(self.members)
        # By member id.
        self.sessions: dict[str, Session] = {}
        # Those whose stream has ended since the watchman last noted who was there.
        self.departed: set[str] = set()
        self.alerts = Alerts(control)
        self.tallies: Counter[str] = Counter()
        # Whether anything has come that the last review of the results did not see.
        self.has_news = True
        # What that review found: verdicts on the drivers in use, and outliers.
        self.verdicts: list[Record] = []
        self.outliers: list[Record] = []
        self.reviews = 0
        self.reviewed = asyncio.Event()
        self.web_sessions = Sessions(self.members)
        # Off in the collector of one `run --local`.
        self.has_autopilot = False

    def cursor(self) -> Connection:
        return self._results.cursor()

    def online(self) -> dict[str, Progress]:
        return {member_id: session.progress for member_id, session in self.sessions.items()}

    def addresses(self) -> list[str]:
        return [a for name in (ADVERTISED, MOVING_TO) if (a := setting(self.control, name))]

    def observe(self, kind: str, present: Mapping[str, Record], **options: float) -> None:
        """Take note of all troubles of a kind that there are now."""
        if new := self.alerts.observe(kind, present, time.time(), **options):
            log.warning("%s", messages.alert(kind, new, 0)["title"])

    async def read[T](self, work: Callable[[Connection], T]) -> T:
        """Query the results beside the writer, and off the event loop."""
        cursor = self.cursor()

        def then_close() -> T:
            with cursor:
                return work(cursor)

        return await interruptibly(cursor, then_close)

    async def write[T](self, work: Callable[[Ingest], T]) -> T:
        """An admin's change."""
        done = await self.writer.call(lambda: work(self.writer.ingest))
        self.has_news = True
        return done

    async def while_still[T](self, work: Callable[[], T]) -> T:
        """For what reads the results file from another process. Runs are stored meanwhile."""

        async def in_turn() -> T:
            async with self._one_stillness_at_a_time:
                try:
                    await self.writer.call(self.stillness.begin)
                    return await asyncio.to_thread(work)
                finally:
                    await self.writer.call(self.stillness.end)

        # The thread would go on if its caller hung up.
        return await asyncio.shield(in_turn())
