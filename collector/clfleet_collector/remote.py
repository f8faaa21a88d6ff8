"""A collector that is running, here or elsewhere."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import grpc

from clfleet_collector.queries.pages import from_pages
from clfleet_proto import channels
from clfleet_proto.console.text import printable
from clfleet_proto.files import chunks_of
from clfleet_proto.table import Table
from clfleet_proto.v1 import admin_pb2 as pb
from clfleet_proto.v1.admin_pb2_grpc import AdminStub
from clfleet_proto.v1.fleet_pb2 import Access, Membership

_CALL_TIMEOUT_S = 120
_WAIT_STEP_S = 0.2


class Remote:
    def __init__(self, access: Access, *, temporary: bool = False) -> None:
        self.temporary = temporary
        self._access = access
        self._channel = channels.open_channel(access)
        self._stub = AdminStub(self._channel)
        self._proof = channels.bearer(access)

    def close(self) -> None:
        self._channel.close()

    def query(self, request: pb.QueryRequest, meanwhile: Callable[[], object] = object) -> Table:
        call = self._stub.Query(request, metadata=self._proof)
        meanwhile()
        return from_pages(self._stream(call))

    def watch(self, job_id: str) -> Iterator[pb.JobUpdate]:
        return self._stream(self._stub.Watch(pb.WatchRequest(job_id=job_id), metadata=self._proof))

    def invite(self, request: pb.InviteRequest) -> Access:
        with channels.explained(self._access):
            return self._stub.Invite(request, _CALL_TIMEOUT_S, self._proof)

    def export(self, request: pb.ExportRequest) -> Iterator[bytes]:
        return (c.content for c in self._stream(self._stub.Export(request, metadata=self._proof)))

    def acknowledge(self, request: pb.AckRequest) -> Table:
        with channels.explained(self._access):
            return from_pages(iter([self._stub.Acknowledge(request, metadata=self._proof)]))

    def add_note(self, request: pb.NoteRequest) -> Table:
        with channels.explained(self._access):
            return from_pages(iter([self._stub.AddNote(request, metadata=self._proof)]))

    def manage(self, order: pb.Order) -> Table:
        with channels.explained(self._access):
            return from_pages(iter([self._stub.Manage(order, _CALL_TIMEOUT_S, self._proof)]))

    def sign_in(self) -> str:
        with channels.explained(self._access):
            return self._stub.SignIn(pb.SignInRequest(), _CALL_TIMEOUT_S, self._proof).url

    def backup(self) -> Iterator[bytes]:
        chunks = self._stub.Backup(pb.BackupRequest(), metadata=self._proof)
        return (chunk.content for chunk in self._stream(chunks))

    def import_files(self, files: Sequence[Path], options: pb.ImportOptions) -> pb.ImportReport:
        # gRPC would turn an error in the stream into a cancelled call with no cause.
        for file in filter(Path.is_file, files):
            file.open("rb").close()

        def parts() -> Iterator[pb.ImportPart]:
            yield pb.ImportPart(options=options)
            for file in files:
                yield pb.ImportPart(name=printable(str(file)))
                yield from (pb.ImportPart(content=chunk) for chunk in chunks_of(file))
            yield pb.ImportPart(end=True)

        with channels.explained(self._access):
            return self._stub.Import(parts(), metadata=self._proof)

    def submit(self, request: pb.JobRequest, meanwhile: Callable[[], None]) -> pb.Submitted:
        """`meanwhile` is called while the answer is awaited, and may raise to give up."""
        with channels.explained(self._access):
            call = self._stub.Submit.future(request, metadata=self._proof)
            while True:
                try:
                    return call.result(_WAIT_STEP_S)
                except grpc.FutureTimeoutError:
                    meanwhile()

    def borrow(self, host: str) -> Membership:
        with channels.explained(self._access):
            member = self._stub.Borrow(pb.BorrowRequest(host=host), _CALL_TIMEOUT_S, self._proof)
        member.access.address, member.access.authority = (
            self._access.address,
            self._access.authority,
        )
        return member

    def release(self, member_id: str) -> None:
        with channels.explained(self._access):
            self._stub.Release(pb.ReleaseRequest(member_id=member_id), _CALL_TIMEOUT_S, self._proof)

    def _stream[T](self, messages: Iterator[T]) -> Iterator[T]:
        with channels.explained(self._access):
            yield from messages
