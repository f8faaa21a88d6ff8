"""Everything that writes to the results store. One thread at a time."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from clfleet_collector.store import imports
from clfleet_collector.store.arrivals import Arrival, append
from clfleet_collector.store.registry import Registry, as_map
from clfleet_collector.store.results import Connection, transaction
from clfleet_proto.table import utc_moment
from clfleet_proto.v1.admin_pb2 import Imported
from clfleet_proto.v1.results_pb2 import Inventory


def _digest(inventory: Inventory) -> str:
    return hashlib.sha256(inventory.SerializeToString(deterministic=True)).hexdigest()[:32]


class Ingest:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        # For those who want to know whether there has been another.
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

    def has_noted(self, host_id: str, inventory: Inventory) -> bool:
        """Any thread may ask."""
        return self._inventories.get(host_id) == _digest(inventory)

    def note_inventories(self, by_host: Mapping[str, Inventory]) -> None:
        digests = {key: _digest(one) for key, one in by_host.items()}
        digests = {key: new for key, new in digests.items() if new != self._inventories.get(key)}
        if not digests:
            return
        connection, hosts = self.connection, list(digests)
        with self.change() as registry:
            targets = [
                (
                    key,
                    registry.device_key(key, t.device),
                    registry.driver_key(t.driver),
                    as_map(t.details),
                )
                for key in hosts
                for t in by_host[key].targets
            ]
            problems = [
                (key, p.source, p.cause, p.cure) for key in hosts for p in by_host[key].problems
            ]
            for table, rows in (("store.inventory", targets), ("store.problems", problems)):
                connection.execute(
                    f"DELETE FROM {table} WHERE host_id IN (SELECT unnest(?))", [hosts]
                )
                with connection.appender(table) as appender:
                    appender.append_rows(rows)
            connection.execute(
                "UPDATE store.hosts SET inventory_digest = digest"
                " FROM (SELECT unnest(?) AS id, unnest(?) AS digest) WHERE host_id = id",
                [hosts, list(digests.values())],
            )
        self._inventories |= digests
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
                append(self.connection, registry, [*reversed(fresh.values())], self._next_run_key())
        for arrival in arrivals:
            spool = (arrival.host_id, arrival.spool_id)
            self._marks[spool] = max(self.mark(*spool), arrival.run.sequence)

    def store_imported(self, files: Sequence[imports.Staged]) -> list[Imported]:
        """All of them, or none."""
        with self.change() as registry:
            return [
                imports.store(self.connection, registry, staged, self._next_run_key())
                for staged in files
            ]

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
