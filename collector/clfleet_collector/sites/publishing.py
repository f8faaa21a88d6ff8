"""`collector publish`.

The files themselves say what has been published, so that this holds after a restore too. Each has
its results' digest in its name, and is read only if its month's do not add up to the store's.
"""

import hashlib
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

lazy import duckdb

from clfleet_collector import client
from clfleet_collector.folder import DataFolder
from clfleet_collector.sites import DIGEST_MODULUS, FILES
from clfleet_proto.errors import BadInput
from clfleet_proto.files import write_durably
from clfleet_proto.v1.admin_pb2 import ExportRequest, QueryRequest
lazy from clfleet_collector.store.results import open_scratch

_RUNS_PER_FILE = 5000


class _Run(NamedTuple):
    id: str
    results: int
    # Of each of them.
    digest: int


def publish(folder: DataFolder, shared: Path, site: str) -> int:
    """Write the results that the site's files lack, and return the number of their runs."""
    files, written = list(shared.glob(FILES.format(site=site))), 0
    with closing(client.connect(folder)) as collector:
        stored = {
            row[0]: row[1] for row in collector.query(QueryRequest(name="month_digests")).rows
        }
        months = _unsettled(stored, files)
        # Together, since a run that is sent again after a restore may fall into another month.
        published = _Published(file for file in files if _month(file) in months)
        for month in sorted(months):
            rows = collector.query(QueryRequest(name="run_digests", month=month)).rows
            for there, runs in published.gaps([_Run(*row) for row in rows]):
                request = ExportRequest(
                    format="parquet", run_ids=[run.id for run in runs], without_metrics=there
                )
                digest = sum(run.digest * (run.results - len(there)) for run in runs)
                # Named for its content, so that two publishers at once write the same file.
                mark = hashlib.sha256(request.SerializeToString()).hexdigest()[:8]
                name = f"part-{mark}-{digest % DIGEST_MODULUS:016x}.parquet"
                (partition := shared / f"site={site}" / f"month={month}").mkdir(
                    parents=True, exist_ok=True
                )
                write_durably(partition / name, collector.export(request), private=False)
                written += len(runs)
    return written


def _month(file: Path) -> str:
    return file.parent.name.removeprefix("month=")


def _unsettled(stored: dict[str, int], files: Sequence[Path]) -> set[str]:
    """The months in which the files may differ from the store."""
    balance = Counter(stored)
    for file in files:
        named = re.fullmatch(r"part-\w+-([0-9a-f]{16})", file.stem)
        # Any number will do for another name, if it upsets the balance.
        balance[_month(file)] -= int(named[1], 16) if named else 1
    return {month for month, rest in balance.items() if rest % DIGEST_MODULUS}


class _Published:
    """What some files hold."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._files = [str(file) for file in files]
        self._sizes = dict(self._rows("SELECT run_id, count(DISTINCT metric)", "GROUP BY run_id"))

    def gaps(self, runs: Sequence[_Run]) -> Iterator[tuple[tuple[str, ...], list[_Run]]]:
        """For each file to write, its runs, and before them the metrics that those have already.

        An import can add results to a run that has been published.
        """
        short = [run for run in runs if self._sizes.get(run.id, 0) < run.results]
        metrics = {}
        if begun := [run.id for run in short if run.id in self._sizes]:
            metrics = dict(
                self._rows(
                    "SELECT run_id, list_sort(list(DISTINCT metric))",
                    "WHERE run_id IN (SELECT unnest($runs)) GROUP BY run_id",
                    runs=begun,
                )
            )
        alike: dict[tuple[str, ...], list[_Run]] = defaultdict(list)
        for run in short:
            alike[tuple(metrics.get(run.id, ()))].append(run)
        for there, own in alike.items():
            for start in range(0, len(own), _RUNS_PER_FILE):
                yield there, own[start : start + _RUNS_PER_FILE]

    def _rows(self, select: str, rest: str, **parameters: object) -> list[Any]:
        if not self._files:
            return []
        with tempfile.TemporaryDirectory() as scratch, open_scratch(Path(scratch)) as connection:
            query = f"{select} FROM read_parquet($files) {rest}"
            try:
                return connection.execute(query, {"files": self._files, **parameters}).fetchall()
            except duckdb.Error as error:
                cause = str(error).partition("\n")[0]
                raise BadInput(f"{cause}; delete a damaged file, and it is written again") from None
