"""Letting other processes read the results file while the daemon goes on storing runs.

A commit only appends to DuckDB's log, and it is checkpoints that change what the file holds. So
while they are put off, the file and its log are a whole store to any reader.
"""

import fcntl
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import IO

from clfleet_collector.store.results import Connection, log_of
from clfleet_proto.errors import BadInput


class Stillness:
    """Call it between commits."""

    def __init__(self, connection: Connection, file: Path) -> None:
        self._connection = connection
        self._path = file
        self._file: IO[bytes] | None = None

    def begin(self) -> None:
        self._connection.execute("SET checkpoint_threshold = '1000TB'")
        # A process has one lock on a file, so this changes DuckDB's. Writers are still kept out.
        self._file = self._file or self._path.open("r+b")
        fcntl.lockf(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)

    def end(self) -> None:
        # Some other program may have begun to read meanwhile, which cannot harm the store.
        with suppress(BlockingIOError, PermissionError):
            if self._file:
                fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self._connection.execute("RESET checkpoint_threshold")

    def close(self) -> None:
        """Only once the store is closed, since it drops the lock."""
        if self._file:
            self._file.close()


def copy_store(file: Path, folder: Path) -> None:
    """Of a store that is still. Another process does it, so that this one keeps its lock."""
    # The log first, since it may name blocks that were written to the file just before it.
    files = [str(path) for path in (log_of(file), file) if path.exists()]
    command = ["cp", "--reflink=auto", "--", *files, str(folder)]
    if (ended := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
        raise BadInput(f"cannot copy the store: {ended.stderr.strip()}")
