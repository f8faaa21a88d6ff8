"""A question, with all that its answer is drawn from."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from sqlite3 import Connection as Control

from clfleet_collector.folder import DataFolder
from clfleet_collector.queries.memos import Memos
from clfleet_collector.queries.selection import Selection, resolve
from clfleet_collector.store import annotations, tables
from clfleet_collector.store.control import open_control
from clfleet_collector.store.results import Connection, transaction
from clfleet_proto.v1.admin_pb2 import QueryRequest
from clfleet_proto.v1.fleet_pb2 import Progress


@dataclass
class Inquiry:
    request: QueryRequest
    connection: Connection
    folder: DataFolder
    # The members that are connected, by id.
    online: Mapping[str, Progress] = field(default_factory=dict)

    @cached_property
    def selection(self) -> Selection:
        return resolve(self.connection, self.request.selector)

    def control(self) -> closing[Control]:
        return closing(open_control(self.folder.control_file))

    def threshold_pct(self, default: float) -> float:
        return self.request.threshold_pct if self.request.HasField("threshold_pct") else default

    @contextmanager
    def snapshot(self) -> Iterator[Memos]:
        """Within it, all statements see the store as of one moment. An inquiry may have one."""
        with transaction(self.connection), closing(Memos(self.folder.memos_file)) as memos:
            yield memos

    def selected_models(self) -> set[str]:
        return {d.model for key, d in self.devices.items() if self.selection.has_device(key)}

    def devices_of(self, models: set[str]) -> set[int]:
        return {key for key, device in self.devices.items() if device.model in models}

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
