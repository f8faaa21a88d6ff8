"""A whole data folder as one tar file, and back."""

import shutil
import sqlite3
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from pathlib import Path

from clfleet_collector.folder import DataFolder
from clfleet_collector.store.control import open_control
from clfleet_collector.store.results import Connection, open_for_writing
from clfleet_proto.errors import BadInput
from clfleet_proto.files import chunks_of, make_private_folder


def _files(folder: DataFolder) -> list[Path]:
    """The results come last: a folder that has them is taken to be a store."""
    return [folder.authority_file, folder.control_file, folder.results_file]


def backup(folder: DataFolder, connection: Connection) -> Iterator[bytes]:
    """Each store is copied in one transaction, beside the writer. Closes the connection."""
    make_private_folder(folder.scratch)
    with tempfile.TemporaryDirectory(dir=folder.scratch) as scratch:
        copy = DataFolder(Path(scratch))
        # Members before results, so that every member's host is in the copy.
        with (
            closing(open_control(folder.control_file)) as control,
            closing(sqlite3.connect(copy.control_file)) as twin,
        ):
            control.backup(twin)
        with connection:
            name, path = copy.path.name, str(copy.results_file).replace("'", "''")
            connection.execute(
                f"ATTACH '{path}' AS \"{name}\" (READ_WRITE, STORAGE_VERSION 'latest')"
            )
            try:
                connection.execute(f'COPY FROM DATABASE results TO "{name}"').fetchall()
            finally:
                connection.execute(f'DETACH "{name}"')
        if folder.authority_file.exists():
            shutil.copy(folder.authority_file, copy.authority_file)
        with tarfile.open(copy.path / "backup.tar", "w") as archive:
            for file in filter(Path.exists, _files(copy)):
                file.chmod(0o600)
                archive.add(file, file.name)
                file.unlink()
        yield from chunks_of(copy.path / "backup.tar")


def restore(file: Path, folder: DataFolder) -> None:
    """Into a folder that has no store. Nothing is put in place until all of it opens."""
    make_private_folder(folder.scratch)
    lock = folder.try_lock(shared=False)
    if not lock or folder.results_file.exists():
        raise BadInput(
            f"{folder.path} holds a store; stop its collector and move it away, or give --data"
        )
    with lock, tempfile.TemporaryDirectory(dir=folder.scratch) as scratch:
        copy = DataFolder(Path(scratch))
        try:
            with tarfile.open(file) as archive:
                for wanted in _files(copy):
                    if wanted != copy.authority_file or wanted.name in archive.getnames():
                        wanted.touch(mode=0o600)
                        with wanted.open("wb") as out:
                            shutil.copyfileobj(archive.extractfile(wanted.name) or BytesIO(), out)
        except (tarfile.TarError, KeyError, EOFError):
            raise BadInput(f"{file} is no backup of a collector, or is cut short") from None
        open_control(copy.control_file).close()
        open_for_writing(copy.results_file).close()
        for leftover in folder.path.glob(f"{folder.control_file.name}*"):
            leftover.unlink()
        for made in filter(Path.exists, _files(copy)):
            made.rename(folder.path / made.name)
