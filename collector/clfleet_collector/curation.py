"""What admins do to the results store, the same in the daemon and without it.

Each is done in two steps: one that only reads, and may take long, and the write that it returns.
"""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from clfleet_collector.folder import DataFolder
from clfleet_collector.queries import known
from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.selection import resolve
from clfleet_collector.store import annotations
from clfleet_collector.store.ingest import Ingest
from clfleet_collector.store.results import Connection
from clfleet_collector.store.tables import host_names
from clfleet_proto import models
from clfleet_proto.errors import BadInput
from clfleet_proto.table import Record, Table
from clfleet_proto.v1 import admin_pb2 as pb
lazy from clfleet_collector.importers.staging import stage
lazy from clfleet_collector.queries import outliers, regressions


def importing(
    files: Sequence[tuple[str, Path]], options: pb.ImportOptions, scratch: Path
) -> Callable[[Ingest], pb.ImportReport]:
    """Each file is its user's name for it and its path here. `scratch` must outlast the write."""
    models.ImportOptions.check(options)
    staged = [stage(path, name, options, scratch / str(n)) for n, (name, path) in enumerate(files)]
    return lambda ingest: pb.ImportReport(files=ingest.store_imported(staged))


def _findings(inquiry: Inquiry) -> list[Record]:
    name = inquiry.request.name
    with inquiry.snapshot():
        chosen = inquiry.selected_models()
        found = regressions.records(inquiry, chosen) if name != "outliers" else []
        found += outliers.records(inquiry) if name in ("", "outliers") else []
    return [record for record in found if record.get("finding")]


def acknowledging(
    connection: Connection, folder: DataFolder, request: pb.AckRequest
) -> Callable[[Ingest], Table]:
    models.AckRequest.check(request)
    ids = [key.strip().lower() for key in request.findings]
    # A brief answer has every finding.
    request.question.brief = True
    inquiry = Inquiry(request.question, connection, folder)
    found = known.acks(inquiry).records() if request.remove and ids else _findings(inquiry)
    if missing := set(ids) - {record["finding"] for record in found}:
        raise BadInput(
            f"there is no finding {min(missing)!r}; see `collector query regressions`, "
            "and repeat any --base, --new or --threshold here"
        )
    found = [record for record in found if not ids or record["finding"] in ids]
    if not found:
        raise BadInput("no finding fits; see `collector query regressions` and `outliers`")

    def write(ingest: Ingest) -> Table:
        with ingest.change():
            if request.remove:
                annotations.forget(ingest.connection, [record["finding"] for record in found])
            else:
                annotations.acknowledge(
                    ingest.connection, found, request.why, time.time_ns() // 10**6
                )
        return Table.of(("finding", "subject", "metric", "severity_pct"), found)

    return write


def noting(connection: Connection, request: pb.NoteRequest) -> Callable[[Ingest], Table]:
    models.Selector.check(request.selector)
    models.Note.check(request)
    selection, note = (
        resolve(connection, request.selector),
        annotations.Note(request.unix_ms, request.text, request.baseline),
    )
    hosts = {key: name for key, name in host_names(connection).items() if selection.has_host(key)}

    def write(ingest: Ingest) -> Table:
        with ingest.change():
            if request.remove:
                done = [
                    key
                    for key in hosts
                    if annotations.remove_notes(ingest.connection, key, note.text)
                ]
            else:
                done = list(hosts)
                for key in hosts:
                    annotations.add_note(ingest.connection, key, note)
        if not done:
            raise BadInput("no such host has that note; see `collector query sql 'FROM notes'`")
        return Table(["host"], sorted([hosts[key]] for key in done))

    return write
