"""The calls that agents make."""

import asyncio
import logging
import time
from functools import partial

import grpc

from clfleet_collector.service.clocks import true_time_ms
from clfleet_collector.service.gate import Context, reporting
from clfleet_collector.service.hub import Hub, Session
from clfleet_collector.store.ingest import Arrival
from clfleet_proto import models
from clfleet_proto.errors import BadInput, Refused
from clfleet_proto.v1.fleet_pb2 import (
    Ack,
    AgentMessage,
    CollectorMessage,
    JoinRequest,
    Membership,
    Upload,
    Welcome,
)
from clfleet_proto.v1.fleet_pb2_grpc import FleetServicer
from clfleet_proto.v1.results_pb2 import Inventory

log = logging.getLogger(__name__)

WINDOW_RUNS = 8
_HELLO_TIMEOUT_S = 60


class FleetService(FleetServicer):
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    async def Join(self, request: JoinRequest, context: Context) -> Membership:
        hub = self._hub
        async with reporting(context):
            models.JoinRequest.check(request)
            role = hub.members.redeem(request.invitation, agent=request.agent)
            host_id, name = "", request.name
            if role == "agent":
                register = partial(hub.writer.ingest.new_host, name, request.labels)
                host_id, name = await hub.writer.call(register)
            log.info("%s joined, with the role %s", name, role)
            return hub.members.add(role, name, host_id)

    async def Attend(self, _: object, context: Context) -> None:  # type: ignore[override]
        async with self._hub.gate.admitting(context, "agent") as member:
            await _Attendance(self._hub, Session(member), context).serve()


class _Attendance:
    """One agent's stream."""

    def __init__(self, hub: Hub, session: Session, context: Context) -> None:
        self._hub = hub
        self._session = session
        self._member = session.member
        self._context = context
        self._spool_id = ""
        self._window = asyncio.Semaphore(WINDOW_RUNS)

    async def serve(self) -> None:
        listener = asyncio.create_task(self._listen())
        try:
            while message := await self._session.outbox.get():
                if isinstance(message, Exception):
                    raise message
                await self._context.write(message)
                if message.HasField("ack"):
                    self._window.release()
        finally:
            listener.cancel()
            if self._hub.sessions.get(self._member.id) is self._session:
                del self._hub.sessions[self._member.id]

    async def _listen(self) -> None:
        try:
            await self._greet(await asyncio.wait_for(self._context.read(), _HELLO_TIMEOUT_S))
            while (message := await self._context.read()) is not grpc.aio.EOF:
                await self._handle(message)
            for _ in range(WINDOW_RUNS):
                await self._window.acquire()
        except Exception as error:
            self._session.outbox.put_nowait(error)
        else:
            self._session.outbox.put_nowait(None)

    async def _greet(self, message: object) -> None:
        if not (isinstance(message, AgentMessage) and message.HasField("hello")):
            raise BadInput("a stream must start with a hello")
        hub, member, hello = self._hub, self._member, message.hello
        models.Hello.check(hello)
        self._spool_id = hello.spool_id
        await self._note(hello.inventory)
        hub.members.note_catalog(member.id, hello.catalog)
        # No await from here on, so that a new job finds either the welcome or the session.
        if earlier := hub.sessions.get(member.id):
            cause = "another agent connected with this credential; on a cloned disk, join anew"
            earlier.outbox.put_nowait(Refused(cause))
        hub.sessions[member.id] = self._session
        mark = hub.writer.ingest.mark(member.host_id, hello.spool_id)
        welcome = Welcome(mark=mark, window=WINDOW_RUNS, jobs=hub.jobs.open_for(member.id))
        self._session.outbox.put_nowait(CollectorMessage(welcome=welcome))

    async def _handle(self, message: AgentMessage) -> None:
        jobs, member_id, kind = self._hub.jobs, self._member.id, message.WhichOneof("body")
        if kind == "upload":
            await self._take(message.upload)
        elif kind == "inventory":
            models.Inventory.check(message.inventory)
            await self._note(message.inventory)
        elif kind == "progress":
            models.Progress.check(message.progress)
            if message.progress.job_id != self._session.progress.job_id:
                jobs.start(message.progress.job_id, member_id)
            self._session.progress = message.progress
        elif kind == "job_end":
            models.JobEnd.check(end := message.job_end)
            jobs.end(end.job_id, member_id, finished=end.finished, note=end.note)

    async def _note(self, inventory: Inventory) -> None:
        writer = self._hub.writer
        await writer.call(partial(writer.ingest.note_inventory, self._member.host_id, inventory))

    async def _take(self, upload: Upload) -> None:
        received_ms = time.time_ns() // 10**6
        # An agent that ignores its window is simply not read.
        await self._window.acquire()
        acknowledge = partial(self._acknowledge, upload.run.sequence)
        try:
            models.Upload.check(upload)
        except BadInput as error:
            acknowledge(error)
            return
        unix_ms = true_time_ms(upload.run.started, upload.sent, received_ms)
        arrival = Arrival(upload.run, self._member.host_id, self._spool_id, unix_ms, received_ms)
        await self._hub.writer.submit(arrival, acknowledge)

    def _acknowledge(self, sequence: int, error: Exception | None) -> None:
        if error is None or isinstance(error, BadInput):
            if error:
                log.warning("refused run %d of host %s: %r", sequence, self._member.host_id, error)
            ack = Ack(sequence=sequence, refusal=str(error or ""))
            self._session.outbox.put_nowait(CollectorMessage(ack=ack))
        else:
            # The agent keeps the run, and sends it again on its next stream.
            self._session.outbox.put_nowait(error)
