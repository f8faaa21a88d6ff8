"""Remembering what the analysis found, so that a rollout of years ago is judged only once.

A memo is used only if its stamp fits: a digest of the runs that were read, and of the code that
read them. So the file holds nothing that cannot be found again, and may be deleted at any time.
"""

import hashlib
import json
import logging
import os
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

log = logging.getLogger(__name__)


# An analysis holds some hundred bytes for each result that it reads.
_one_analysis_at_a_time = threading.Lock()
# SQL for a number that changes with anything that is stored of a run.
RUN_MARK = "hash(run_key, received, time, device_key, driver_key, metric_set)"
_MOST_MEMOS = 50_000
_SCHEMA = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS memos (question BLOB PRIMARY KEY, stamp BLOB, answer BLOB);
"""


@cache
def _code() -> bytes:
    package, digest = Path(__file__).parent.parent, hashlib.sha256()
    for folder in ("analysis", "queries", "store/results_schema"):
        for file in sorted(filter(Path.is_file, (package / folder).iterdir())):
            digest.update(file.read_bytes())
    return digest.digest()


class Memo(NamedTuple):
    # Anything that JSON can carry. Each has one memo, the last.
    question: object
    stamp: bytes

    def digests(self) -> tuple[bytes, bytes]:
        question, stamp = json.dumps(self.question).encode(), _code() + self.stamp
        return hashlib.sha256(question).digest(), hashlib.sha256(stamp).digest()


class Memos:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._connection: sqlite3.Connection | None = None
        self._has_grown = False

    def recall[K](
        self, wanted: Mapping[K, Memo], find: Callable[[set[K]], Mapping[K, object]]
    ) -> dict[K, Any]:
        """The answers, as JSON carries them. `find` is given those that have no memo that fits."""
        answers = self.kept(wanted)
        if lacking := {key: memo for key, memo in wanted.items() if key not in answers}:
            with _one_analysis_at_a_time:
                # Whoever had the turn before may have found the same.
                answers |= self.kept(lacking)
                if missing := set(wanted) - set(answers):
                    answers |= {k: self.keep(wanted[k], new) for k, new in find(missing).items()}
        return answers

    def close(self) -> None:
        with self._dispensable():
            if self._has_grown:
                oldest = "SELECT rowid FROM memos ORDER BY rowid DESC LIMIT 1 OFFSET ?"
                self._execute(f"DELETE FROM memos WHERE rowid <= ({oldest})", _MOST_MEMOS)
        if self._connection:
            self._connection.close()

    def kept[K](self, wanted: Mapping[K, Memo]) -> dict[K, Any]:
        query, answers = "SELECT answer FROM memos WHERE question = ? AND stamp = ?", {}
        with self._dispensable():
            for key, memo in wanted.items():
                for (answer,) in self._execute(query, *memo.digests()):
                    answers[key] = json.loads(zlib.decompress(answer))
        return answers

    def keep(self, memo: Memo, answer: object) -> Any:
        """Returns the answer as it will be recalled."""
        text, self._has_grown = json.dumps(answer), True
        with self._dispensable():
            self._execute(
                "REPLACE INTO memos VALUES (?, ?, ?)",
                *memo.digests(),
                zlib.compress(text.encode(), 1),
            )
        return json.loads(text)

    def _execute(self, statement: str, *parameters: object) -> list[Any]:
        if not self._connection:
            # One that root made, with a command of its own, would be of no use to the service.
            if not os.access(self._file, os.W_OK):
                self._file.unlink(missing_ok=True)
                self._file.touch(mode=0o600)
            self._connection = sqlite3.connect(self._file, isolation_level=None)
            self._connection.executescript(_SCHEMA)
        return self._connection.execute(statement, parameters).fetchall()

    @contextmanager
    def _dispensable(self) -> Iterator[None]:
        """A full disk or a damaged file makes the answer slower, and no worse."""
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            log.debug("%s: %s", self._file, error)
        except sqlite3.DatabaseError, zlib.error:
            self._file.unlink(missing_ok=True)
