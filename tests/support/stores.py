"""Made-up runs, and real stores that hold them."""

import itertools
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

from clfleet_collector.curation import importing
from clfleet_collector.folder import DataFolder
from clfleet_collector.queries.answer import answer
from clfleet_collector.queries.export import export
from clfleet_collector.store.arrivals import Arrival
from clfleet_collector.store.columns import columns_of
from clfleet_collector.store.control import open_control
from clfleet_collector.store.ingest import Ingest
from clfleet_collector.store.results import open_for_writing
from clfleet_proto.identity import driver_id
from clfleet_proto.v1 import results_pb2 as pb
from clfleet_proto.v1.admin_pb2 import ExportRequest, ImportOptions, QueryRequest, Selector

DAY_MS = 86_400_000
NOW_MS = int(time.time()) * 1000
_sequence = itertools.count(1)


def driver(version="550.10", platform="CUDA", **fields):
    return pb.Driver(platform=platform, version=version, **fields)


def target(version="550.10", model="X100", slot=0, type="gpu", **fields):
    device = pb.Device(locator=f"pci:{slot}:{model}", type=type, model=model, name=f"{type}{slot}")
    return pb.Target(device=device, driver=driver(version, **fields))


def result(metric, value, version=1, **fields):
    lower = metric.startswith("launch")
    made = pb.Result(metric=metric, version=version, unit="us" if lower else "GB/s", **fields)
    made.better = pb.BETTER_LOWER if lower else pb.BETTER_HIGHER
    if isinstance(value, str):
        made.status, made.reason = pb.Status.Value(f"STATUS_{value.upper()}"), "because"
    else:
        made.status, made.value, made.ci_low, made.ci_high = pb.STATUS_OK, value, value, value
        made.samples.extend([value] * 3)
    return made


def run(values=None, on=None, days_ago=0.0, beside=(), version=1, **fields):
    return pb.Run(
        **{"id": uuid.uuid4().hex, "sequence": next(_sequence), **fields},
        started=pb.Clock(unix_ms=NOW_MS - int(days_ago * DAY_MS)),
        target=on or target(),
        sibling_driver_ids=[driver_id(driver(other)) for other in beside],
        results=[result(m, v, version) for m, v in (values or {"memory.read": 100}).items()],
    )


class Store:
    def __init__(self, path):
        path.mkdir(exist_ok=True)
        self.folder = DataFolder(path)
        open_control(self.folder.control_file).close()
        self.connection = open_for_writing(self.folder.results_file)
        self.ingest = Ingest(self.connection)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    def arrival(self, host, made):
        host_id, _ = self.ingest.named_host(host)
        return Arrival(
            made,
            columns_of(made),
            host_id,
            "5b001000",
            made.started.unix_ms,
            NOW_MS,
        )

    def add(self, host, *runs):
        self.ingest.store([self.arrival(host, made) for made in runs])

    def list_devices(self, host, inventory):
        self.ingest.note_inventories({self.ingest.named_host(host)[0]: inventory})

    def sql(self, query):
        return self.connection.execute(query).fetchall()

    def import_text(self, *texts, **options):
        with tempfile.TemporaryDirectory() as folder:
            files = [(f"file{n}", Path(folder, f"file{n}")) for n in range(len(texts))]
            for (_, path), text in zip(files, texts, strict=True):
                path.write_bytes(text if isinstance(text, bytes) else text.encode())
            return importing(files, ImportOptions(**options), Path(folder))(self.ingest).files

    def export(self, form, **selector):
        request = ExportRequest(format=form, selector=Selector(**selector))
        return b"".join(export(self.connection.cursor(), request, self.folder.path))

    def ask(self, name, *columns, **selector):
        given = {
            k: selector.pop(k, None)
            for k in ("base", "new", "gate", "threshold_pct", "brief", "in_use")
        }
        request = QueryRequest(name=name, selector=Selector(**selector), **given)
        records = answer(request, self.connection.cursor(), self.folder, {}).records()
        return [tuple(record[c] for c in columns) for record in records] if columns else records


@contextmanager
def temporary_store():
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder)) as store:
        yield store
