"""Opening the SQLite file, and its settings."""

import sqlite3
from pathlib import Path

from clfleet_collector.store import migrations
from clfleet_proto.errors import BadInput

SCHEMA = Path(__file__).with_name("control_schema")
# Names of settings.
ADVERTISED, MOVING_TO = "advertised_address", "moving_to"


def open_control(file: Path) -> sqlite3.Connection:
    """Create or migrate the file. Use the connection in one thread."""
    if not file.exists():
        file.touch(mode=0o600)
    connection = sqlite3.connect(file, timeout=30)
    try:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        for number, script in migrations.pending(SCHEMA, version, file):
            connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")
    except (sqlite3.DatabaseError, BadInput) as error:
        connection.close()
        if isinstance(error, BadInput):
            raise
        raise BadInput(
            f"cannot open {file}: {error}; check the disk, or restore a backup"
        ) from None
    return connection


def setting(control: sqlite3.Connection, name: str) -> str | None:
    row = control.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
    return row[0] if row else None


def set_setting(control: sqlite3.Connection, name: str, value: str) -> None:
    with control:
        control.execute("REPLACE INTO settings VALUES (?, ?)", [name, value])
