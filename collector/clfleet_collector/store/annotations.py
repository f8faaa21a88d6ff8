"""What admins say about the results: notes on hosts, and findings that they know of."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from clfleet_collector.store.results import Connection
from clfleet_proto.table import Record, utc_moment


class Note(NamedTuple):
    unix_ms: int
    text: str
    # Runs after it are not compared with runs before it.
    baseline: bool


def notes_by_host(connection: Connection) -> dict[str, list[Note]]:
    found: dict[str, list[Note]] = {}
    query = "SELECT host_id, epoch_ms(time), text, baseline FROM store.notes ORDER BY time"
    for host_id, *note in connection.execute(query).fetchall():
        found.setdefault(host_id, []).append(Note(*note))
    return found


def add_note(connection: Connection, host_id: str, note: Note) -> None:
    row = [host_id, utc_moment(note.unix_ms), note.text, note.baseline]
    connection.execute("INSERT INTO store.notes SELECT ?, ?, ?, ? EXCEPT FROM store.notes", row)


def remove_notes(connection: Connection, host_id: str, text: str) -> int:
    query = "DELETE FROM store.notes WHERE host_id = ? AND text = ?"
    return int(connection.execute(query, [host_id, text]).fetchall()[0][0])


def acknowledge(connection: Connection, findings: Iterable[Record], why: str, unix_ms: int) -> None:
    """Of findings that share an id, the worst sets how bad it is known to be."""
    worst: dict[str, Record] = {}
    for finding in sorted(findings, key=lambda finding: finding["severity_pct"]):
        worst.setdefault(finding["finding"], finding)
    forget(connection, list(worst))
    with connection.appender("store.acks") as appender:
        appender.append_rows(
            (key, utc_moment(unix_ms), f["subject"], f["metric"], f["severity_pct"], why)
            for key, f in worst.items()
        )


def forget(connection: Connection, finding_ids: Sequence[str]) -> None:
    query = "DELETE FROM store.acks WHERE list_contains(?::VARCHAR[], finding)"
    connection.execute(query, [finding_ids])
