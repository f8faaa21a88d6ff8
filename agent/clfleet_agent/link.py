"""The agent's one stream to the collector, and getting it back when it breaks."""

import asyncio
import contextlib
import logging
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import grpc

from clfleet_agent.jobs import Jobs
from clfleet_agent.linux import processes
from clfleet_agent.spool import Spool
from clfleet_agent.state import State
from clfleet_proto import channels
from clfleet_proto.errors import Unreachable
from clfleet_proto.v1.fleet_pb2 import (
    Access,
    Ack,
    AgentMessage,
    CollectorMessage,
    Hello,
    Lineage,
    Membership,
    Standing,
    Upload,
)
from clfleet_proto.v1.fleet_pb2_grpc import FleetStub
from clfleet_proto.v1.results_pb2 import Catalog, MetricInfo
from clfleet_proto.vocabulary import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)

_FIRST_RETRY_S, _LAST_RETRY_S = 0.25, 15.0
# A stream that lasted this long was a good one, and the back-off starts over.
_STEADY_S = 10
_PROGRESS_INTERVAL_S = 0.2
_VERSION = version("clfleet")


@dataclass
class Link:
    state: State
    member: Membership
    lineage: Lineage
    spool: Spool
    jobs: Jobs
    once: bool

    async def keep(self) -> None:
        """Return only if `once`, when all is done and stored. Raises Refused if not welcome."""
        delay_s, complaints, failures = _FIRST_RETRY_S, dict[str, str](), 0
        while True:
            addresses = list(
                dict.fromkeys([self.member.access.address, *self.member.other_addresses])
            )
            access = Access()
            access.CopyFrom(self.member.access)
            access.address = addresses[failures % len(addresses)]
            stream, began = _Stream(self, access), time.monotonic()
            try:
                await stream.attend()
                if stream.said_goodbye:
                    return
            except grpc.RpcError as error:
                failure = await asyncio.to_thread(channels.explain, error, access)
                failures = 0 if stream.welcomed else failures + 1
                if not isinstance(failure, Unreachable):
                    raise failure from None
                if self.once and self.jobs.idle and failures >= len(addresses):
                    raise failure from None
                if stream.welcomed or complaints.get(access.address) != str(failure):
                    complaints[access.address] = str(failure)
                    log.warning("%s (will keep trying)", failure)
            if stream.welcomed and time.monotonic() - began > _STEADY_S:
                delay_s = _FIRST_RETRY_S
            # Jitter keeps a fleet from coming back all at once.
            await asyncio.sleep(delay_s * random.uniform(0.5, 1))
            delay_s = min(delay_s * 1.6, _LAST_RETRY_S)

    def learn(self, working: str, announced: Sequence[str]) -> None:
        """Keep the address that works, and the others that the collector gives for itself."""
        member, others = self.member, [address for address in announced if address != working]
        if (member.access.address, member.other_addresses[:]) != (working, others):
            member.access.address, member.other_addresses[:] = working, others
            with contextlib.suppress(OSError):
                self.state.remember(member)


def _brief(catalog: Catalog) -> Catalog:
    metrics = (
        MetricInfo(name=m.name, version=m.version, unit=m.unit, better=m.better, profile=m.profile)
        for m in catalog.metrics
    )
    return Catalog(suite=catalog.suite, metrics=metrics)


class _Stream:
    def __init__(self, link: Link, access: Access) -> None:
        self.welcomed = False
        self.said_goodbye = False
        self._access = access
        self._link = link
        self._spool = link.spool
        self._jobs = link.jobs
        self._news = link.jobs.news
        self._inventory = self._news.machine.inventory()
        self._catalog = self._news.machine.catalog
        # As the collector last heard it. None if it has asked.
        self._paused: str | None = self._news.paused
        self._window = 0
        self._in_flight: dict[int, Path] = {}

    async def attend(self) -> None:
        async with channels.open_async_channel(self._access) as channel:
            self._call: grpc.aio.StreamStreamCall[AgentMessage, CollectorMessage] = FleetStub(
                channel
            ).Attend(metadata=channels.bearer(self._access))
            try:
                async with asyncio.TaskGroup() as group:
                    speaker = group.create_task(self._speak())
                    await self._listen()
                    speaker.cancel()
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None

    async def _listen(self) -> None:
        async for message in self._call:
            kind = message.WhichOneof("body")
            if kind == "welcome":
                self._spool.reopen_above(message.welcome.mark)
                self._window, self.welcomed = message.welcome.window, True
                log.info("connected to %s", self._access.address)
                self._link.learn(self._access.address, message.welcome.addresses)
                self._jobs.replace_all(message.welcome.jobs)
            elif kind == "addresses":
                self._link.learn(self._access.address, message.addresses.addresses)
            elif kind == "cancel":
                self._jobs.cancel(message.cancel)
            elif kind == "roll_call":
                self._paused = None
            elif kind == "job" and not self.said_goodbye:
                self._jobs.accept(message.job)
            elif kind == "ack":
                self._settle(message.ack)
            self._news.changed.set()

    def _settle(self, ack: Ack) -> None:
        if not (file := self._in_flight.pop(ack.sequence, None)):
            return
        self._spool.settle(file, stored=not ack.refusal)
        if ack.refusal:
            log.error("the collector refused run %s, which stays here: %s", file.stem, ack.refusal)

    async def _speak(self) -> None:
        hello = Hello(
            spool_id=self._spool.id,
            inventory=self._inventory,
            catalog=_brief(self._catalog),
            lineage=self._link.lineage,
            clock=processes.clock(),
            version=_VERSION,
            once=self._link.once,
            standing=Standing(paused=self._paused or ""),
        )
        # If the call has ended, the listener learns why.
        with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):
            await self._call.write(AgentMessage(hello=hello))
            while not self.said_goodbye:
                await self._news.changed.wait()
                self._news.changed.clear()
                if self._news.machine.catalog != self._catalog:
                    # Only a hello tells of the suite, so this stream makes way for the next.
                    await self._call.done_writing()
                    return
                if self.welcomed:
                    await self._tell_news()

    async def _tell_news(self) -> None:
        news, write = self._news, self._call.write
        if (inventory := news.machine.inventory()) != self._inventory:
            self._inventory = inventory
            await write(AgentMessage(inventory=inventory))
        if news.paused != self._paused:
            self._paused = news.paused
            await write(AgentMessage(standing=Standing(paused=news.paused)))
        await self._upload()
        # A job ends only when the collector has all of its runs.
        while news.ends and not self._spool.unsent():
            end = next(iter(news.ends.values()))
            await write(AgentMessage(job_end=end))
            del news.ends[end.job_id]
        if self._link.once and self._jobs.idle and not self._spool.unsent():
            self.said_goodbye = True
            await self._call.done_writing()
        elif progress := news.progress:
            news.progress = None
            await write(AgentMessage(progress=progress))
            await asyncio.sleep(_PROGRESS_INTERVAL_S)

    async def _upload(self) -> None:
        sent = set(self._in_flight.values())
        for file in [file for file in self._spool.unsent() if file not in sent]:
            if len(self._in_flight) >= self._window:
                return
            if run := self._spool.read(file):
                self._in_flight[run.sequence] = file
                message = AgentMessage(upload=Upload(run=run, sent=processes.clock()))
                if message.ByteSize() > MAX_MESSAGE_BYTES:
                    # It would break this stream and each later one.
                    refusal = f"it is larger than {MAX_MESSAGE_BYTES >> 20} MiB"
                    self._settle(Ack(sequence=run.sequence, refusal=refusal))
                else:
                    await self._call.write(message)
