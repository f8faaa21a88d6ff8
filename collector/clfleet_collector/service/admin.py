"""The calls that `collector` commands make."""

import asyncio
import tempfile
from functools import partial
from pathlib import Path

from clfleet_collector.queries import user_sql
from clfleet_collector.queries.answer import answer
from clfleet_collector.queries.pages import to_pages
from clfleet_collector.service import dispatch, invitations
from clfleet_collector.service.gate import Context
from clfleet_collector.service.hub import Hub
from clfleet_proto import models
from clfleet_proto.errors import Refused
from clfleet_proto.table import Table
from clfleet_proto.v1 import admin_pb2 as pb
from clfleet_proto.v1.admin_pb2_grpc import AdminServicer
from clfleet_proto.v1.fleet_pb2 import Access, Membership

# A borrowed credential outlives its `run --local` only if that is killed outright.
_BORROWED_TTL_S = 7 * 86400


class AdminService(AdminServicer):
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._gate = hub.gate
        self._one_sql_at_a_time = asyncio.Lock()

    async def Query(self, request: pb.QueryRequest, context: Context) -> None:  # type: ignore[override]
        hub = self._hub
        roles = ("admin",) if request.name == "sql" else ("admin", "viewer")
        async with self._gate.admitting(context, *roles):
            models.Selector.check(request.selector)
            if request.name == "sql":
                table = await self._sql(request.sql)
            else:
                # The cursor closes with the table, whose rows stream from it.
                sources = (hub.results.cursor(), hub.folder.control_file, set(hub.sessions))
                table = await asyncio.to_thread(answer, request, *sources)
            pages = to_pages(table)
            while page := await asyncio.to_thread(next, pages, None):
                await context.write(page)

    async def _sql(self, sql: str) -> Table:
        """On a copy, since no second process can open the file while the daemon has it."""
        folder = self._hub.folder
        async with self._one_sql_at_a_time:
            with tempfile.TemporaryDirectory(dir=folder.scratch) as scratch:
                copying = partial(user_sql.copy_store, folder.results_file, Path(scratch))
                copy = await self._hub.writer.call(copying)
                return await asyncio.to_thread(user_sql.run, sql, copy)

    async def Watch(self, request: pb.WatchRequest, context: Context) -> None:  # type: ignore[override]
        async with self._gate.admitting(context, "admin", "viewer"):
            async for update in dispatch.watch(self._hub, request.job_id):
                await context.write(update)

    async def Invite(self, request: pb.InviteRequest, context: Context) -> Access:
        async with self._gate.admitting(context, "admin"):
            return invitations.invite(self._hub.folder, self._hub.control, request)

    async def Submit(self, request: pb.JobRequest, context: Context) -> pb.Submitted:
        async with self._gate.admitting(context, "admin"):
            return await dispatch.submit(self._hub, request)

    async def Borrow(self, request: pb.BorrowRequest, context: Context) -> Membership:
        hub = self._hub
        async with self._gate.admitting(context, "admin"):
            models.BorrowRequest.check(request)
            host_id, name = await hub.writer.call(
                partial(hub.writer.ingest.named_host, request.host)
            )
            return hub.members.add("agent", name, host_id, _BORROWED_TTL_S)

    async def Release(self, request: pb.ReleaseRequest, context: Context) -> pb.Released:
        hub, member_id = self._hub, request.member_id
        async with self._gate.admitting(context, "admin"):
            if hub.members.remove_borrowed(member_id):
                for job in hub.jobs.open_for(member_id):
                    hub.jobs.end(job.id, member_id, finished=False, note="interrupted")
                if session := hub.sessions.get(member_id):
                    session.outbox.put_nowait(Refused("its `collector run --local` has ended"))
            return pb.Released()
