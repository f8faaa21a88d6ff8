"""A data folder that no daemon serves, opened by the command itself."""

from contextlib import ExitStack, closing, suppress
from typing import IO

from clfleet_collector.folder import DataFolder
from clfleet_collector.queries import user_sql
from clfleet_collector.queries.answer import answer
from clfleet_collector.store.control import open_control
from clfleet_collector.store.results import Connection, Outdated, open_for_reading, open_for_writing
from clfleet_proto.table import Table
from clfleet_proto.v1.admin_pb2 import InviteRequest, QueryRequest
from clfleet_proto.v1.fleet_pb2 import Access


class Direct:
    def __init__(self, folder: DataFolder, shared_lock: IO[bytes], results: Connection) -> None:
        self._folder = folder
        self._lock = shared_lock
        self._results = results

    def close(self) -> None:
        self._results.close()
        self._lock.close()

    def query(self, request: QueryRequest) -> Table:
        if request.name == "sql":
            return user_sql.run(request.sql, self._folder.results_file)
        return answer(request, self._results.cursor(), self._folder.control_file, online=())

    def invite(self, request: InviteRequest) -> Access:
        from clfleet_collector.service.invitations import invite

        with closing(open_control(self._folder.control_file)) as control:
            return invite(self._folder, control, request)


def try_direct(folder: DataFolder) -> Direct | None:
    """None means try again: the folder has just been taken, or its store first needed migrating."""
    if not (lock := folder.try_lock(shared=True)):
        return None
    with ExitStack() as undo, suppress(Outdated):
        undo.callback(lock.close)
        direct = Direct(folder, lock, open_for_reading(folder.results_file))
        undo.pop_all()
        return direct
    if lock := folder.try_lock(shared=False):
        with lock:
            open_for_writing(folder.results_file).close()
    return None
