"""Opening the DuckDB file.

Never open it by other means in a process that has it open: closing any descriptor of a file drops
that process's lock on it.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from clfleet_collector.store import migrations
from clfleet_proto.errors import BadInput

Connection = duckdb.DuckDBPyConnection

SCHEMA = Path(__file__).with_name("results_schema")
# Labs are often offline, and nothing here needs an extension.
_SETTINGS = {
    "autoinstall_known_extensions": "false",
    "autoload_known_extensions": "false",
    "python_enable_replacements": "false",
    "memory_limit": "640MB",
}


class Outdated(Exception):
    """The file must be opened for writing, which migrates it, before it can be read."""


@contextmanager
def transaction(connection: Connection) -> Iterator[None]:
    connection.begin()
    try:
        yield
    except BaseException:
        connection.rollback()
        raise
    connection.commit()


@contextmanager
def registered(connection: Connection, name: str, columns: object) -> Iterator[None]:
    """Arrays as a table."""
    connection.register(name, columns)
    try:
        yield
    finally:
        # A failed statement has ended the transaction, and the table with it.
        with suppress(duckdb.TransactionException):
            connection.unregister(name)


def log_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.wal")


def _connect(file: Path, read_only: bool, settings: dict[str, str]) -> Connection:
    try:
        return duckdb.connect(file, read_only=read_only, config={**_SETTINGS, **settings})
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        cure = "close that program" if "lock" in cause else "check the disk, or restore a backup"
        raise BadInput(f"cannot open {file}: {cause}; {cure}") from None


def open_scratch(folder: Path) -> Connection:
    """An empty database in memory, which spills into the folder."""
    return duckdb.connect(":memory:", config={**_SETTINGS, "temp_directory": str(folder / "spill")})


def _steps(connection: Connection, file: Path) -> list[tuple[int, str]]:
    try:
        version = connection.execute("SELECT max(version) FROM store.schema_versions").fetchall()
    except duckdb.CatalogException:
        version = [(0,)]
    try:
        return migrations.pending(SCHEMA, version[0][0], file)
    except BadInput:
        connection.close()
        raise


def open_for_reading(file: Path, **settings: str) -> Connection:
    connection = _connect(file, True, settings)
    if _steps(connection, file):
        connection.close()
        raise Outdated
    return connection


def open_for_writing(file: Path) -> Connection:
    """Create or migrate the file. Each step is one transaction."""
    if not file.exists():
        # A file cut short in its first moments would never open again.
        fresh = file.with_suffix(".new")
        fresh.unlink(missing_ok=True)
        _connect(fresh, False, {}).close()
        fresh.chmod(0o600)
        fresh.rename(file)
    connection = _connect(file, False, {})
    steps = _steps(connection, file)
    try:
        for version, script in steps:
            with transaction(connection):
                connection.execute(script)
                connection.execute("INSERT INTO store.schema_versions VALUES (?)", [version])
        if steps:
            connection.checkpoint()
    except duckdb.Error:
        connection.close()
        raise
    return connection
