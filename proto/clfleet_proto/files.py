"""Private files that survive a crash whole or not at all, and locks on folders."""

import fcntl
import os
import tempfile
from pathlib import Path
from typing import IO


def make_private_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def write_durably(path: Path, content: bytes) -> None:
    """Replace `path` atomically, readable by its owner alone, and on the disk on return."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".writing-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def try_lock(path: Path, *, shared: bool = False) -> IO[bytes] | None:
    """Return an open file that holds the lock until it is closed, or None if another has it."""
    path.touch(mode=0o600)
    file = path.open("r+b")
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file
