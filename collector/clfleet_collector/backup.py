"""A whole data folder as one tar file, and back."""

import shutil
import sqlite3
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from io import BytesIO
from pathlib import Path

from clfleet_collector.folder import DataFolder
from clfleet_collector.store.control import open_control
from clfleet_collector.store.results import log_of, open_for_writing
from clfleet_collector.store.stillness import copy_store
from clfleet_proto.errors import BadInput
from clfleet_proto.files import chunks_in, make_private_folder


def _files(folder: DataFolder) -> list[Path]:
    """The results come last: a folder that has them is taken to be a store."""
    results = folder.results_file
    return [folder.authority_file, folder.control_file, log_of(results), results]


def backup(folder: DataFolder) -> Iterator[bytes]:
    """Copies the stores, which must be still until it returns. The tar file comes from the copy."""
    make_private_folder(folder.scratch)
    scratch = tempfile.TemporaryDirectory(dir=folder.scratch)
    with ExitStack() as undo:
        undo.callback(scratch.cleanup)
        copy = DataFolder(Path(scratch.name))
        # Members before results, so that every member's host is in the copy.
        with (
            closing(open_control(folder.control_file)) as control,
            closing(sqlite3.connect(copy.control_file)) as twin,
        ):
            control.backup(twin)
        copy_store(folder.results_file, copy.path)
        if folder.authority_file.exists():
            shutil.copy(folder.authority_file, copy.authority_file)
        undo.pop_all()
    return _archive(scratch)


def _archive(scratch: tempfile.TemporaryDirectory[str]) -> Iterator[bytes]:
    """Through a pipe, since a whole tar file would double the room that it takes."""
    with scratch as path:
        names = [file.name for file in _files(DataFolder(Path(path))) if file.exists()]
        command = ["tar", "--create", "--file=-", "--mode=600", "--record-size=64K", *names]
        with subprocess.Popen(command, cwd=path, stdout=subprocess.PIPE) as tar:
            assert tar.stdout
            yield from chunks_in(tar.stdout)
        if tar.returncode:
            raise BadInput(f"tar ended with code {tar.returncode}; check the disk")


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
                    if (
                        wanted in (copy.control_file, copy.results_file)
                        or wanted.name in archive.getnames()
                    ):
                        wanted.touch(mode=0o600)
                        with wanted.open("wb") as out:
                            shutil.copyfileobj(archive.extractfile(wanted.name) or BytesIO(), out)
        except tarfile.TarError, KeyError, EOFError:
            raise BadInput(f"{file} is no backup of a collector, or is cut short") from None
        open_control(copy.control_file).close()
        open_for_writing(copy.results_file).close()
        for store in (folder.control_file, folder.results_file, folder.memos_file):
            for leftover in folder.path.glob(f"{store.name}*"):
                leftover.unlink()
        for made in filter(Path.exists, _files(copy)):
            made.rename(folder.path / made.name)
