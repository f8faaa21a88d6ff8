"""Reading the sites' files into one store, for --sites."""

import hashlib
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
from platformdirs import user_cache_path

from clfleet_collector.direct import writing
from clfleet_collector.folder import DataFolder
from clfleet_collector.sites import FILES
from clfleet_proto.errors import BadInput
from clfleet_proto.files import make_private_folder, try_lock, write_durably
from clfleet_proto.v1.admin_pb2 import ImportOptions

if TYPE_CHECKING:
    from clfleet_collector.store.ingest import Ingest

_POLL_S = 0.1
_WITH_SITE = Path(__file__).with_suffix(".sql").read_text()


def gathered(shared: Path, on_progress: Callable[[float], None]) -> DataFolder:
    """A store in the user's cache that has all sites' results. Only new files are read."""
    shared = shared.resolve()
    files = sorted(str(file.relative_to(shared)) for file in shared.glob(FILES.format(site="*")))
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
        if unread := [name for name in files if name not in read]:
            make_private_folder(folder.path)
            with writing(folder) as ingest:
                for name in unread:
                    on_progress(len(read) / len(files))
                    _take(ingest, shared, name)
                    read.add(name)
                    write_durably(ledger, "\n".join(sorted(read)).encode())
    return folder


def _take(ingest: "Ingest", shared: Path, name: str) -> None:
    from clfleet_collector.curation import importing

    file, site = shared / name, name.partition("/")[0].removeprefix("site=")
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "copy.parquet")
        parameters = {"site": site, "file": str(file), "copy": str(copy)}
        try:
            ((rows,),) = ingest.connection.execute(_WITH_SITE, parameters).fetchall()
        except duckdb.Error:
            raise BadInput(f"{file} is damaged; delete it, and its site writes it again") from None
        if rows:
            importing([(str(file), copy)], ImportOptions(), Path(scratch))(ingest)
