"""Runs on the agent's disk: one file each, written before it is sent.

A file is named SEQUENCE-JOB.STATE and holds a gzipped Run, whose checksum exposes a torn one.
Only a rename ever changes it.
"""

import gzip
import logging
import os
import re
import time
import uuid
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from google.protobuf.message import DecodeError

from clfleet_proto.files import make_private_folder, write_durably
from clfleet_proto.v1.results_pb2 import Run

log = logging.getLogger(__name__)

_NEW, _STORED, _REFUSED, _DAMAGED = ".new", ".stored", ".refused", ".damaged"
_RUN_FILE = re.compile(r"[0-9]{12}-.*\.")
# For this long, a collector that was restored from a backup can get a stored run again.
KEEP_STORED_S = 30 * 86400


def _sequence_in(name: str) -> int:
    return int(name.partition("-")[0])


def sequence_of(file: Path) -> int:
    return _sequence_in(file.name)


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        make_private_folder(folder)
        id_file = folder / "id"
        # Under a new id the collector asks for everything again, which doubles nothing.
        if not (id_file.exists() and re.fullmatch(rb"[0-9a-f]{32}\n?", id_file.read_bytes())):
            write_durably(id_file, uuid.uuid4().hex.encode())
        self.id = id_file.read_text().strip()
        # The collector may have been upgraded since it refused these.
        for file in self._files(_REFUSED):
            file.rename(file.with_suffix(_NEW))

    def add(self, run: Run) -> Path:
        """Give the run its sequence number, and return once it is on the disk."""
        run.sequence = max(map(_sequence_in, self._names()), default=0) + 1
        file = self._folder / f"{run.sequence:012d}-{run.job_id}{_NEW}"
        write_durably(file, gzip.compress(run.SerializeToString()))
        self._prune()
        return file

    def reopen_above(self, mark: int) -> None:
        """The collector has nothing above `mark`, whatever it once acknowledged."""
        for file in self._files(_STORED, lambda name: _sequence_in(name) > mark):
            file.rename(file.with_suffix(_NEW))

    def unsent(self) -> list[Path]:
        return self._files(_NEW)

    def read(self, file: Path) -> Run | None:
        """A damaged file is set aside, so that it blocks none behind it."""
        try:
            run = Run.FromString(gzip.decompress(file.read_bytes()))
            if run.sequence == sequence_of(file):
                return run
        except gzip.BadGzipFile, EOFError, zlib.error, DecodeError:
            pass
        log.error("%s is damaged, and is set aside", file.rename(file.with_suffix(_DAMAGED)))
        return None

    def settle(self, file: Path, *, stored: bool) -> None:
        file.rename(file.with_suffix(_STORED if stored else _REFUSED)).touch()

    def runs_of(self, job_id: str) -> list[Run]:
        files = self._files("", lambda name: f"-{job_id}." in name and not name.endswith(_DAMAGED))
        return [run for run in map(self.read, files) if run]

    def _names(self, state: str = "") -> Iterator[str]:
        """One at a time, so that a month of stored runs costs no memory."""
        with os.scandir(self._folder) as entries:
            yield from (
                e.name for e in entries if _RUN_FILE.match(e.name) and e.name.endswith(state)
            )

    def _files(self, state: str, wanted: Callable[[str], bool] = bool) -> list[Path]:
        return [self._folder / name for name in sorted(filter(wanted, self._names(state)))]

    def _prune(self) -> None:
        """The newest file is never a stored one here, so the sequence never starts over."""

        def is_old(name: str) -> bool:
            return time.time() - os.lstat(f"{self._folder}/{name}").st_mtime > KEEP_STORED_S

        for file in self._files(_STORED, is_old):
            file.unlink()
