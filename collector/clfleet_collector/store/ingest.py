"""Everything that writes to the results store. One thread at a time."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from clfleet_collector.store import imports
from clfleet_collector.store.registry import Registry, as_map
from clfleet_collector.store.results import Connection, transaction
from clfleet_proto.table import utc_moment
from clfleet_proto.v1.admin_pb2 import Imported
from clfleet_proto.v1.results_pb2 import Inventory, Run
from clfleet_proto.vocabulary import STATUS_WORDS

_UPDATE_LATEST = Path(__file__).with_name("update_latest.sql").read_text()


class Arrival(NamedTuple):
    """A valid run, with what the collector knows of it."""

    run: Run
    host_id: str
    spool_id: str
    unix_ms: int
    received_unix_ms: int


class Ingest:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.inventory_changes = 0
        self._recall()

    def _recall(self) -> None:
        connection = self.connection
        self._registry: Registry | None = None
        self._marks: dict[tuple[str, str], int] = {
            (host_id, spool_id): mark
            for host_id, spool_id, mark in connection.execute(
                "SELECT host_id, spool_id, max(sequence)"
                " FROM store.runs JOIN store.devices USING (device_key) GROUP BY ALL"
            ).fetchall()
        }
        self._inventories: dict[str, str] = dict(
            connection.execute("SELECT host_id, inventory_digest FROM store.hosts").fetchall()
        )

    def mark(self, host_id: str, spool_id: str) -> int:
        """The highest sequence number committed from this spool. Any thread may ask."""
        return self._marks.get((host_id, spool_id), 0)

    def new_host(self, name: str, labels: Mapping[str, str]) -> tuple[str, str]:
        with self.change() as registry:
            return registry.new_host(name, labels)

    def named_host(self, name: str) -> tuple[str, str]:
        with self.change() as registry:
            return registry.named_host(name, {})

    def note_inventory(self, host_id: str, inventory: Inventory) -> None:
        digest = hashlib.sha256(inventory.SerializeToString(deterministic=True)).hexdigest()[:32]
        if self._inventories.get(host_id) == digest:
            return
        connection = self.connection
        with self.change() as registry:
            targets = [
                (
                    registry.device_key(host_id, t.device),
                    registry.driver_key(t.driver),
                    as_map(t.details),
                )
                for t in inventory.targets
            ]
            problems = [(p.source, p.cause, p.cure) for p in inventory.problems]
            for table, rows in (("store.inventory", targets), ("store.problems", problems)):
                connection.execute(f"DELETE FROM {table} WHERE host_id = ?", [host_id])
                with connection.appender(table) as appender:
                    appender.append_rows((host_id, *row) for row in rows)
            query = "UPDATE store.hosts SET inventory_digest = ? WHERE host_id = ?"
            connection.execute(query, [digest, host_id])
        self._inventories[host_id] = digest
        self.inventory_changes += 1

    def store(self, arrivals: Sequence[Arrival]) -> None:
        """Commit the runs in one transaction. A run that is already there changes nothing."""
        fresh = {arrival.run.id: arrival for arrival in reversed(arrivals)}
        with self.change() as registry:
            slots = ", ".join("?" * len(fresh))
            query = f"SELECT run_id FROM store.runs WHERE run_id IN ({slots})"
            for (run_id,) in self.connection.execute(query, list(fresh)).fetchall():
                del fresh[run_id]
            if fresh:
                self._append(registry, list(reversed(fresh.values())))
        for arrival in arrivals:
            spool = (arrival.host_id, arrival.spool_id)
            self._marks[spool] = max(self.mark(*spool), arrival.run.sequence)

    def store_imported(self, files: Sequence[imports.Staged]) -> list[Imported]:
        """All of them, or none."""
        connection, counts = self.connection, []
        with self.change() as registry:
            for staged in files:
                counts.append(imports.store(connection, registry, staged, self._next_run_key()))
                query = "SELECT min(run_key) FROM incoming WHERE is_new"
                if first_key := connection.execute(query).fetchall()[0][0]:
                    connection.execute(_UPDATE_LATEST, {"first_key": first_key}).fetchall()
                connection.execute("DROP TABLE incoming")
        return counts

    def prune_samples(self, before_unix_ms: int) -> int:
        query = (
            "DELETE FROM store.samples WHERE run_key IN (SELECT run_key FROM store.runs WHERE"
            " time < ?)"
        )
        return int(self.connection.execute(query, [utc_moment(before_unix_ms)]).fetchall()[0][0])

    def edit(self, change: Callable[[Connection], None]) -> None:
        """For a change to hosts or devices, of which the writer keeps copies."""
        with transaction(self.connection):
            change(self.connection)
        self._recall()
        self.inventory_changes += 1

    @contextmanager
    def change(self) -> Iterator[Registry]:
        """A transaction."""
        registry, self._registry = self._registry or Registry(self.connection), None
        with transaction(self.connection):
            yield registry
            registry.flush()
        self._registry = registry

    def _next_run_key(self) -> int:
        query = "SELECT coalesce(max(run_key), 0) + 1 FROM store.runs"
        return int(self.connection.execute(query).fetchall()[0][0])

    def _append(self, registry: Registry, arrivals: Sequence[Arrival]) -> None:
        connection = self.connection
        first_key = self._next_run_key()
        runs, measurements, samples = [], [], []
        for run_key, arrival in enumerate(arrivals, first_key):
            runs.append(_run_row(registry, run_key, arrival))
            for result in arrival.run.results:
                metric_key = registry.metric_key(
                    result.metric, result.version, result.unit, result.better
                )
                measurements.append(
                    (
                        run_key,
                        metric_key,
                        STATUS_WORDS[result.status],
                        result.value if result.HasField("value") else None,
                        result.ci_low if result.HasField("ci_low") else None,
                        result.ci_high if result.HasField("ci_high") else None,
                        result.size_bytes or None,
                        ",".join(result.flags) or None,
                        result.variant or None,
                        result.reason or None,
                    )
                )
                if result.samples:
                    samples.append((run_key, metric_key, result.samples[:]))
        for table, rows in (("runs", runs), ("measurements", measurements), ("samples", samples)):
            with connection.appender(f"store.{table}") as appender:
                appender.append_rows(rows)
        connection.execute(_UPDATE_LATEST, {"first_key": first_key}).fetchall()


def _run_row(registry: Registry, run_key: int, arrival: Arrival) -> tuple[object, ...]:
    run = arrival.run
    return (
        run_key,
        run.id,
        utc_moment(arrival.unix_ms),
        registry.device_key(arrival.host_id, run.target.device),
        registry.driver_key(run.target.driver),
        run.sibling_driver_ids[:],
        run.job_id or None,
        run.repeat,
        run.suite,
        run.profile,
        run.duration_ms,
        as_map(run.tags),
        as_map(run.context),
        utc_moment(arrival.received_unix_ms),
        utc_moment(run.started.unix_ms),
        run.started.boot_id,
        arrival.spool_id,
        run.sequence,
    )
