"""Reading the sites' files into one store, for --sites."""

import hashlib
import itertools
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
from platformdirs import user_cache_path

from clfleet_collector.direct import writing
from clfleet_collector.folder import DataFolder
from clfleet_collector.queries.batches import cut
from clfleet_collector.sites import FILES
from clfleet_proto.errors import BadInput
from clfleet_proto.files import make_private_folder, try_lock, write_durably
from clfleet_proto.v1.admin_pb2 import ImportOptions
lazy from clfleet_collector.curation import importing
lazy from clfleet_collector.store.ingest import Ingest

_POLL_S = 0.1
_BYTES_A_RESULT = 64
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
                for names in _bundles(shared, unread):
                    on_progress(len(read) / len(files))
                    _take(ingest, shared, names)
                    read.update(names)
                    write_durably(ledger, "\n".join(sorted(read)).encode())
    return folder


def _site(name: str) -> str:
    return name.partition("/")[0].removeprefix("site=")


def _bundles(shared: Path, names: list[str]) -> Iterator[list[str]]:
    """Small files of one site go together, since an import takes 0.3 s however small it is."""
    for _, own in itertools.groupby(names, _site):
        rows = ((name, (shared / name).stat().st_size / _BYTES_A_RESULT) for name in own)
        yield from map(sorted, cut(rows))


def _take(ingest: Ingest, shared: Path, names: list[str]) -> None:
    try:
        _import(ingest, _site(names[0]), [str(shared / name) for name in names])
    except BadInput:
        if len(names) == 1:
            raise
        # So that the error names the file that is at fault.
        for name in names:
            _take(ingest, shared, [name])


def _import(ingest: Ingest, site: str, files: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "copy.parquet")
        parameters = {"site": site, "files": files, "copy": str(copy)}
        try:
            ((rows,),) = ingest.connection.execute(_WITH_SITE, parameters).fetchall()
        except duckdb.Error:
            cure = "delete it, and its site writes it again"
            raise BadInput(f"{files[0]} is damaged; {cure}") from None
        if rows:
            importing([(files[0], copy)], ImportOptions(), Path(scratch))(ingest)
