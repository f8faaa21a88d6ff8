"""The calls that `collector` commands make."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path

from clfleet_collector import curation
from clfleet_collector.backup import backup
from clfleet_collector.queries import user_sql
from clfleet_collector.queries.answer import answer
from clfleet_collector.queries.export import export
from clfleet_collector.queries.pages import to_page, to_pages
from clfleet_collector.service import dispatch, invitations, orders
from clfleet_collector.service.gate import Context
from clfleet_collector.service.hub import Hub
from clfleet_collector.service.reading import interruptibly
from clfleet_proto import models
from clfleet_proto.errors import BadInput, Refused
from clfleet_proto.v1 import admin_pb2 as pb
from clfleet_proto.v1.admin_pb2_grpc import AdminServicer
from clfleet_proto.v1.fleet_pb2 import Access, Membership
from clfleet_proto.vocabulary import MAX_IMPORT_BYTES

# A borrowed credential outlives its `run --local` only if that is killed outright.
_BORROWED_TTL_S = 7 * 86400


class AdminService(AdminServicer):
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._gate = hub.gate

    async def Query(self, request: pb.QueryRequest, context: Context) -> None:  # type: ignore[override]
        hub = self._hub
        roles = ("admin",) if request.name in ("sql", "webhooks") else ("admin", "viewer")
        async with self._gate.admitting(context, *roles):
            models.QueryRequest.check(request)
            if request.name == "sql":
                table = await hub.while_still(
                    partial(user_sql.run, request.sql, hub.folder.results_file)
                )
            else:
                # It closes with the table, whose rows stream from it.
                cursor = hub.cursor()
                table = await interruptibly(
                    cursor, partial(answer, request, cursor, hub.folder, hub.online())
                )
            pages = to_pages(table)
            while page := await asyncio.to_thread(next, pages, None):
                await context.write(page)

    async def Watch(self, request: pb.WatchRequest, context: Context) -> None:  # type: ignore[override]
        async with self._gate.admitting(context, "admin", "viewer"):
            async for update in dispatch.watch(self._hub, request.job_id):
                await context.write(update)

    async def Export(self, request: pb.ExportRequest, context: Context) -> None:  # type: ignore[override]
        async with self._gate.admitting(context, "admin", "viewer"):
            models.Selector.check(request.selector)
            cursor = self._hub.cursor()
            chunks = export(cursor, request, self._hub.folder.scratch)
            await _send(partial(interruptibly, cursor, partial(next, chunks, None)), context)

    async def SignIn(self, _: pb.SignInRequest, context: Context) -> pb.SignInLink:
        async with self._gate.admitting(context, "admin", "viewer") as member:
            return pb.SignInLink(url=self._hub.web_sessions.link(member))

    async def Backup(self, _: pb.BackupRequest, context: Context) -> None:  # type: ignore[override]
        async with self._gate.admitting(context, "admin"):
            chunks = await self._hub.while_still(partial(backup, self._hub.folder))
            await _send(partial(asyncio.to_thread, next, chunks, None), context)

    async def Manage(self, request: pb.Order, context: Context) -> pb.Page:
        async with self._gate.admitting(context, "admin"):
            # Shielded, since an admin may revoke their own credential.
            return to_page(await asyncio.shield(orders.carry_out(self._hub, request)))

    async def Acknowledge(self, request: pb.AckRequest, context: Context) -> pb.Page:
        async with self._gate.admitting(context, "admin"):
            write = await self._hub.read(
                lambda cursor: curation.acknowledging(cursor, self._hub.folder, request)
            )
            return to_page(await self._hub.write(write))

    async def AddNote(self, request: pb.NoteRequest, context: Context) -> pb.Page:
        async with self._gate.admitting(context, "admin"):
            write = await self._hub.read(lambda cursor: curation.noting(cursor, request))
            return to_page(await self._hub.write(write))

    async def Import(
        self, parts: AsyncIterator[pb.ImportPart], context: Context
    ) -> pb.ImportReport:
        async with self._gate.admitting(context, "admin"):
            with tempfile.TemporaryDirectory(dir=self._hub.folder.scratch) as scratch:
                files, options = await _receive(parts, Path(scratch))
                write = await asyncio.to_thread(curation.importing, files, options, Path(scratch))
                return await self._hub.write(write)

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
                unfinished = [(job.id, member_id) for job in hub.jobs.open_for(member_id)]
                hub.jobs.end(unfinished, "failed", "interrupted")
                if session := hub.sessions.get(member_id):
                    session.outbox.put_nowait(Refused("its `collector run --local` has ended"))
            return pb.Released()


async def _send(next_chunk: Callable[[], Awaitable[bytes | None]], context: Context) -> None:
    while (chunk := await next_chunk()) is not None:
        await context.write(pb.Chunk(content=chunk))


async def _receive(
    parts: AsyncIterator[pb.ImportPart], folder: Path
) -> tuple[list[tuple[str, Path]], pb.ImportOptions]:
    files: list[tuple[str, Path]] = []
    options, room = pb.ImportOptions(), MAX_IMPORT_BYTES
    async for part in parts:
        kind = part.WhichOneof("body")
        if kind == "end":
            return files, options
        if kind == "options":
            options = part.options
        elif kind == "name":
            files.append((part.name, folder / f"upload-{len(files)}"))
        if (room := room - len(part.content)) < 0:
            raise BadInput(f"one import may have {MAX_IMPORT_BYTES >> 30} GiB; import it in parts")
        if files:
            with files[-1][1].open("ab") as file:
                file.write(part.content)
    raise BadInput("the upload broke off, and nothing was imported")
