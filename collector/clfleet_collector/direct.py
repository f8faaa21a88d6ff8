"""A data folder that no daemon serves, opened by the command itself."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO
lazy import asyncio

from clfleet_collector.folder import DataFolder
from clfleet_collector.store.control import open_control
from clfleet_collector.store.results import Connection, Outdated, open_for_reading, open_for_writing
from clfleet_proto.errors import BadInput
from clfleet_proto.files import make_private_folder
from clfleet_proto.table import Table
from clfleet_proto.v1 import admin_pb2 as pb
from clfleet_proto.v1.fleet_pb2 import Access
lazy from clfleet_collector.backup import backup
lazy from clfleet_collector.curation import acknowledging, importing, noting
lazy from clfleet_collector.queries import user_sql
lazy from clfleet_collector.queries.answer import answer
lazy from clfleet_collector.queries.export import export
lazy from clfleet_collector.service.hub import Hub
lazy from clfleet_collector.service.invitations import invite
lazy from clfleet_collector.service.orders import carry_out
lazy from clfleet_collector.store.ingest import Ingest

_WRITE_PATIENCE_S = 120
_POLL_S = 0.05


class Direct:
    def __init__(self, folder: DataFolder, shared_lock: IO[bytes], results: Connection) -> None:
        self._folder = folder
        self._lock = shared_lock
        self._results = results

    def close(self) -> None:
        self._results.close()
        self._lock.close()

    def query(self, request: pb.QueryRequest, meanwhile: Callable[[], object] = object) -> Table:
        meanwhile()
        if request.name == "sql":
            return user_sql.run(request.sql, self._folder.results_file)
        return answer(request, self._results.cursor(), self._folder, online={})

    def export(self, request: pb.ExportRequest) -> Iterator[bytes]:
        make_private_folder(self._folder.scratch)
        return export(self._results.cursor(), request, self._folder.scratch)

    def invite(self, request: pb.InviteRequest) -> Access:
        with closing(open_control(self._folder.control_file)) as control:
            return invite(self._folder, control, request)

    def acknowledge(self, request: pb.AckRequest) -> Table:
        return self._write(acknowledging(self._results, self._folder, request))

    def add_note(self, request: pb.NoteRequest) -> Table:
        return self._write(noting(self._results, request))

    def manage(self, order: pb.Order) -> Table:
        def write(ingest: Ingest) -> Table:
            with closing(open_control(self._folder.control_file)) as control:
                hub = Hub(self._folder, ingest.connection, control)
                with closing(hub.writer):
                    return asyncio.run(carry_out(hub, order))

        return self._write(write)

    def backup(self) -> Iterator[bytes]:
        return backup(self._folder)

    def import_files(self, files: Sequence[Path], options: pb.ImportOptions) -> pb.ImportReport:
        make_private_folder(self._folder.scratch)
        with tempfile.TemporaryDirectory(dir=self._folder.scratch) as scratch:
            return self._write(importing([(str(f), f) for f in files], options, Path(scratch)))

    def _write[T](self, write: Callable[[Ingest], T]) -> T:
        """Trades the shared lock for the whole folder, so it is the last thing that this does."""
        self.close()
        with writing(self._folder) as ingest:
            return write(ingest)


@contextmanager
def writing(folder: DataFolder) -> Iterator[Ingest]:
    """The whole folder, once the commands that are reading it have ended."""
    deadline = time.monotonic() + _WRITE_PATIENCE_S
    while not (lock := folder.try_lock(shared=False)):
        if folder.endpoint() or time.monotonic() > deadline:
            raise BadInput(f"another command took {folder.path}; run this one again")
        time.sleep(_POLL_S)
    with lock, open_for_writing(folder.results_file) as results:
        yield Ingest(results)


def try_direct(folder: DataFolder) -> Direct | None:
    """None means try again: the folder has just been taken, or its store had to be made ready."""
    if not (lock := folder.try_lock(shared=True)):
        return None
    with ExitStack() as undo, suppress(Outdated):
        undo.callback(lock.close)
        if folder.results_file.exists():
            direct = Direct(folder, lock, open_for_reading(folder.results_file))
            undo.pop_all()
            return direct
    if lock := folder.try_lock(shared=False):
        with lock:
            open_for_writing(folder.results_file).close()
    return None
