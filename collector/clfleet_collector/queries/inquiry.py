"""A question, with all that its answer is drawn from."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from sqlite3 import Connection as Control

from clfleet_collector.folder import DataFolder
from clfleet_collector.queries.lost import Lost, lost_devices
from clfleet_collector.queries.memos import RUN_MARK, Memos
from clfleet_collector.queries.selection import Selection, resolve
from clfleet_collector.queries.statements import statement
from clfleet_collector.store import annotations, tables
from clfleet_collector.store.control import open_control
from clfleet_collector.store.results import Connection, transaction
from clfleet_proto.v1.admin_pb2 import QueryRequest
from clfleet_proto.v1.fleet_pb2 import Progress
lazy from clfleet_collector.queries.timeline import Timeline


@dataclass
class Inquiry:
    request: QueryRequest
    connection: Connection
    folder: DataFolder
    # The members that are connected, by id.
    online: Mapping[str, Progress] = field(default_factory=dict)

    @cached_property
    def _timelines(self) -> dict[frozenset[int], Timeline]:
        """No field, since a dataclass evaluates those annotations, and this one loads numpy."""
        return {}

    @cached_property
    def selection(self) -> Selection:
        return resolve(self.connection, self.request.selector)

    def control(self) -> closing[Control]:
        return closing(open_control(self.folder.control_file))

    def threshold_pct(self, default: float) -> float:
        return self.request.threshold_pct if self.request.HasField("threshold_pct") else default

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Within it, all statements see the store as of one moment. An inquiry may have one."""
        try:
            with transaction(self.connection), closing(self.memos):
                yield
        finally:
            # They are large and refer back to this, so they would wait for a full collection.
            self._timelines.clear()

    def timeline(self, device_keys: set[int]) -> Timeline:
        if (keys := frozenset(device_keys)) not in self._timelines:
            self._timelines[keys] = Timeline(self, device_keys)
        return self._timelines[keys]

    @cached_property
    def memos(self) -> Memos:
        return Memos(self.folder.memos_file)

    @cached_property
    def marks(self) -> dict[tuple[str, str], str]:
        """By model and platform, what stamps a memo of all their runs."""
        rows = self.connection.execute(statement("marks", mark=RUN_MARK)).fetchall()
        return {(model, platform): mark for model, platform, mark in rows}

    @cached_property
    def lost(self) -> list[Lost]:
        """Inventories tell only of the present, so none if the selection ends earlier."""
        ends_earlier = self.request.selector.HasField("until_unix_ms")
        return [] if ends_earlier else lost_devices(self.connection)

    def selected_models(self) -> set[str]:
        return {d.model for key, d in self.devices.items() if self.selection.has_device(key)}

    def devices_of(self, models: Iterable[str]) -> set[int]:
        return {*self.by_model[model] for model in models}

    @cached_property
    def by_model(self) -> dict[str, set[int]]:
        found: dict[str, set[int]] = {}
        for key, device in self.devices.items():
            found.setdefault(device.model, set()).add(key)
        return found

    @cached_property
    def host_names(self) -> dict[str, str]:
        return tables.host_names(self.connection)

    @cached_property
    def devices(self) -> dict[int, tables.DeviceRow]:
        return tables.device_rows(self.connection)

    @cached_property
    def drivers(self) -> dict[int, tables.DriverRow]:
        return tables.driver_rows(self.connection)

    @cached_property
    def metrics(self) -> dict[int, tables.MetricRow]:
        return tables.metric_rows(self.connection)

    @cached_property
    def notes(self) -> dict[str, list[annotations.Note]]:
        return annotations.notes_by_host(self.connection)
