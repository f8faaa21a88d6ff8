"""Private files that survive a crash whole or not at all, and locks on folders."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from clfleet_proto.errors import BadInput

_CHUNK_BYTES = 2**20


def make_private_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def write_durably(path: Path, content: bytes | Iterable[bytes], *, private: bool = True) -> None:
    """Replace `path` atomically, and have it on the disk on return."""
    temporary = path.with_name(f".writing-{os.urandom(6).hex()}")
    descriptor = os.open(
        temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if private else 0o666
    )
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(descriptor)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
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


def require_place_for(file: Path) -> None:
    """Before the work whose result it is to hold."""
    if not file.absolute().parent.is_dir():
        raise BadInput(f"{file.parent} is not a folder; make it, or choose another file")
    if file.exists() and not file.is_file():
        raise BadInput(f"{file} is not a plain file; choose another")


def chunks_in(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(_CHUNK_BYTES), b"")


def chunks_of(file: Path) -> Iterator[bytes]:
    with file.open("rb") as content:
        yield from chunks_in(content)
