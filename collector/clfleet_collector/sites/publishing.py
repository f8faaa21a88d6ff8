"""`collector publish`."""

import hashlib
import itertools
import tempfile
from contextlib import closing
from pathlib import Path

from clfleet_collector import client
from clfleet_collector.folder import DataFolder
from clfleet_collector.sites import FILES
from clfleet_collector.store.results import open_scratch
from clfleet_proto.files import write_durably
from clfleet_proto.v1.admin_pb2 import ExportRequest, QueryRequest

_RUNS_PER_FILE = 5000


def publish(folder: DataFolder, shared: Path, site: str) -> int:
    """Write the runs that the site's files lack, and return their number.

    The files themselves say what has been published, so that this holds after a restore too.
    """
    files = [str(file) for file in shared.glob(FILES.format(site=site))]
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
