"""The calls that agents make."""

import asyncio
import logging
import time
from functools import partial

from clfleet_collector.autopilot import prompts
from clfleet_collector.service import clones, dispatch
from clfleet_collector.service.clocks import true_time_ms
from clfleet_collector.service.gate import Context, reporting
from clfleet_collector.service.hub import Hub, Session
from clfleet_collector.store.arrivals import Arrival
from clfleet_collector.store.columns import columns_of
from clfleet_proto import models
from clfleet_proto.errors import BadInput, Refused, Unreachable
from clfleet_proto.v1.fleet_pb2 import (
    Ack,
    AgentMessage,
    CollectorMessage,
    JoinRequest,
    Lineage,
    Membership,
    Progress,
    Upload,
    Welcome,
)
from clfleet_proto.v1.fleet_pb2_grpc import FleetServicer
from clfleet_proto.v1.results_pb2 import Inventory
from clfleet_proto.vocabulary import MESSAGE_UNIT_BYTES

log = logging.getLogger(__name__)

WINDOW_RUNS = 8
_HELLO_TIMEOUT_S = 60
_ROLL_CALL_S = 5
# A hello is dearer than its size, so that reconnecting is no way round the limit.
_HELLO_COST_BYTES = 20 * MESSAGE_UNIT_BYTES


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
            return hub.members.add(role, name, host_id, baselines=not request.no_baseline)

    async def Attend(self, _: object, context: Context) -> None:  # type: ignore[override]
        async with self._hub.gate.admitting(context, "agent") as member:
            await _Attendance(self._hub, Session(member), context).serve()


def _state(progress: Progress) -> tuple[str, str]:
    return ("waiting", progress.activity) if progress.deferred else ("running", "")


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
            self._session.ended.set()
            if self._hub.sessions.get(self._member.id) is self._session:
                del self._hub.sessions[self._member.id]
                self._hub.departed.add(self._member.id)

    async def _listen(self) -> None:
        try:
            await self._greet(await asyncio.wait_for(self._context.read(), _HELLO_TIMEOUT_S))
            # With no name for the message, which would keep it in memory until the next.
            while await self._handle(await self._context.read()):
                pass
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
        hub.gate.charge(member, message.ByteSize() + _HELLO_COST_BYTES)
        await self._refuse_a_copy(hello.lineage)
        self._spool_id = hello.spool_id
        # A copy, since a part of a message keeps all of it in memory.
        self._session.lineage.CopyFrom(hello.lineage)
        hub.members.note_hello(member.id, hello)
        await self._note(hello.inventory)
        # No await from here on, so that a new job finds either the welcome or the session.
        if earlier := hub.sessions.get(member.id):
            earlier.outbox.put_nowait(Unreachable("this agent has connected anew"))
        hub.sessions[member.id] = self._session
        welcome = Welcome(
            mark=hub.writer.ingest.mark(member.host_id, hello.spool_id),
            window=WINDOW_RUNS,
            jobs=hub.jobs.open_for(member.id),
            addresses=hub.addresses(),
        )
        self._session.outbox.put_nowait(CollectorMessage(welcome=welcome))

    async def _refuse_a_copy(self, lineage: Lineage) -> None:
        hub, member = self._hub, self._member
        standing = hub.members.standing(member.id)
        if not standing or standing.expires:
            return
        why = clones.why_a_copy(Lineage.FromString(standing.lineage or b""), lineage)
        earlier = hub.sessions.get(member.id)
        if not why and earlier and earlier.lineage.tokens[-1:] != lineage.tokens[-1:]:
            # It is another process: alive, or the remains of this one's last life?
            earlier.answered.clear()
            earlier.outbox.put_nowait(CollectorMessage(roll_call=True))
            waits = [
                asyncio.create_task(event.wait()) for event in (earlier.answered, earlier.ended)
            ]
            await asyncio.wait(waits, timeout=_ROLL_CALL_S, return_when=asyncio.FIRST_COMPLETED)
            for wait in waits:
                wait.cancel()
            why = "another agent is online with this credential" * earlier.answered.is_set()
        if why:
            log.warning("turned away a copy of %s: %s", standing.name, why)
            hub.members.note_clone(member.id)
            raise Refused(f"{why}; {clones.CURE}")

    async def _handle(self, message: object) -> bool:
        """False at the end of the stream."""
        if not isinstance(message, AgentMessage):
            return False
        hub, member_id, kind = self._hub, self._member.id, message.WhichOneof("body")
        hub.gate.charge(self._member, message.ByteSize())
        if kind == "upload":
            await self._take(message.upload)
        elif kind == "inventory":
            models.Inventory.check(message.inventory)
            await self._note(message.inventory)
        elif kind == "standing":
            models.Standing.check(message.standing)
            self._session.answered.set()
            hub.members.note_paused(member_id, message.standing.paused)
        elif kind == "progress":
            models.Progress.check(progress := message.progress)
            if (progress.job_id, _state(progress)) != (
                self._session.progress.job_id,
                _state(self._session.progress),
            ):
                hub.jobs.mark(progress.job_id, member_id, *_state(progress))
            self._session.progress = progress
        elif kind == "job_end":
            models.JobEnd.check(end := message.job_end)
            state = "done" if end.finished else "skipped" if end.skipped else "failed"
            note = "; ".join(filter(None, (end.note, dispatch.lacking(hub, end.job_id, member_id))))
            hub.jobs.end([(end.job_id, member_id)], state, note)
            hub.has_news = True
        return True

    async def _note(self, inventory: Inventory) -> None:
        hub, member = self._hub, self._member
        await hub.writer.note(member.host_id, inventory)
        if hub.has_autopilot and (replaced := prompts.on_equipment(hub, member, inventory)):
            await prompts.on_replaced(hub, member, replaced)

    async def _take(self, upload: Upload) -> None:
        received_ms = time.time_ns() // 10**6
        # An agent that ignores its window is simply not read.
        await self._window.acquire()
        acknowledge = partial(self._acknowledge, upload.run.sequence)
        try:
            models.Upload.check(upload)
            results = columns_of(upload.run)
        except BadInput as error:
            acknowledge(error)
            return
        unix_ms = true_time_ms(upload.run.started, upload.sent, received_ms)
        arrival = Arrival(
            upload.run, results, self._member.host_id, self._spool_id, unix_ms, received_ms
        )
        await self._hub.writer.submit(arrival, acknowledge)

    def _acknowledge(self, sequence: int, error: Exception | None) -> None:
        outcome = "runs_refused" if isinstance(error, BadInput) else "commits_failed"
        self._hub.tallies[outcome if error else "runs_stored"] += 1
        if error is None or isinstance(error, BadInput):
            if error:
                log.warning("refused run %d of host %s: %r", sequence, self._member.host_id, error)
            ack = Ack(sequence=sequence, refusal=str(error or ""))
            self._session.outbox.put_nowait(CollectorMessage(ack=ack))
        else:
            # The agent keeps the run, and sends it again on its next stream.
            self._session.outbox.put_nowait(error)
