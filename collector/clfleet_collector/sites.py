"""Several collectors' results in one shared folder of Parquet files: see docs/sites.md."""

import hashlib
import itertools
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import duckdb
from platformdirs import user_cache_path

from clfleet_collector import client
from clfleet_collector.folder import DataFolder
from clfleet_collector.store.results import open_for_reading, open_scratch
from clfleet_proto.errors import BadInput
from clfleet_proto.files import make_private_folder, try_lock, write_durably
from clfleet_proto.v1.admin_pb2 import ExportRequest, ImportOptions, QueryRequest

_FILES = "site=*/month=*/part-*.parquet"
_RUNS_PER_FILE = 5000
_POLL_S = 0.1
_WITH_SITE = Path(__file__).with_suffix(".sql").read_text()


def publish(folder: DataFolder, shared: Path, site: str) -> int:
    """Write the runs that the site's files lack, and return their number.

    The files themselves say what has been published, so that this holds after a restore too.
    """
    files = [str(file) for file in shared.glob(_FILES.replace("site=*", f"site={site}"))]
    with tempfile.TemporaryDirectory() as scratch, open_scratch(Path(scratch)) as connection:
        query = "SELECT DISTINCT run_id FROM read_parquet(?)"
        there = (
            {key for (key,) in connection.execute(query, [files]).fetchall()} if files else set()
        )
    with closing(client.connect(folder)) as collector:
        fresh = [
            row for row in collector.query(QueryRequest(name="run_ids")).rows if row[0] not in there
        ]
        for month, rows in itertools.groupby(fresh, lambda row: row[1][:7]):
            ids = [run_id for run_id, _ in rows]
            (partition := shared / f"site={site}" / f"month={month}").mkdir(
                parents=True, exist_ok=True
            )
            for start in range(0, len(ids), _RUNS_PER_FILE):
                request = ExportRequest(
                    format="parquet", run_ids=ids[start : start + _RUNS_PER_FILE]
                )
                # Named for its runs, so that two publishers at once write the same file.
                name = hashlib.sha256(request.SerializeToString()).hexdigest()[:16]
                write_durably(
                    partition / f"part-{name}.parquet", collector.export(request), private=False
                )
    return len(fresh)


def gathered(shared: Path, on_progress: Callable[[float], None]) -> DataFolder:
    """A store in the user's cache that has all sites' results. Only new files are read."""
    shared = shared.resolve()
    files = sorted(str(file.relative_to(shared)) for file in shared.glob(_FILES))
    if not files:
        raise BadInput(f"no site has published to {shared}; see `collector publish --help`")
    cache = user_cache_path("clfleet") / "sites" / hashlib.sha256(bytes(shared)).hexdigest()[:16]
    make_private_folder(cache)
    folder, ledger = DataFolder(cache / "store"), cache / "read"
    while not (turn := try_lock(cache / "lock")):
        time.sleep(_POLL_S)
    with turn:
        read = set(ledger.read_text().splitlines()) if ledger.exists() else set()
        if not read <= set(files) or not folder.results_file.exists():
            ledger.unlink(missing_ok=True)
            shutil.rmtree(folder.path, ignore_errors=True)
            read = set()
        for name in (name for name in files if name not in read):
            on_progress(len(read) / len(files))
            _take(folder, shared, name)
            read.add(name)
            write_durably(ledger, "\n".join(sorted(read)).encode())
    return folder


def _take(folder: DataFolder, shared: Path, name: str) -> None:
    site = name.partition("/")[0].removeprefix("site=")
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, Path(name).name)
        parameters = {"site": site, "file": str(shared / name), "copy": str(copy)}
        with closing(client.connect(folder, create=True)) as collector:
            with open_for_reading(folder.results_file) as connection:
                try:
                    ((rows,),) = connection.execute(_WITH_SITE, parameters).fetchall()
                except duckdb.Error:
                    raise BadInput(
                        f"{shared / name} is damaged; delete it, and its site writes it again"
                    ) from None
            if rows:
                collector.import_files([copy], ImportOptions())
