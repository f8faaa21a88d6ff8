"""What standard tools ask of a daemon: gRPC's health and reflection, and Prometheus's metrics."""

from collections.abc import Callable, Iterator
from contextlib import closing

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from clfleet_collector.service.hub import Hub
from clfleet_collector.store.control import open_control
from clfleet_proto.addresses import Address
from clfleet_proto.errors import BadInput
from clfleet_proto.v1 import admin_pb2, fleet_pb2

_COUNTS = {
    "agents": (
        "Agents that have joined.",
        "members WHERE role = 'agent' AND coalesce(revoked, expires) IS NULL",
    ),
    "tasks_open": ("Hosts' parts in jobs that wait or run.", "tasks WHERE ended IS NULL"),
    "alerts_waiting": ("Alerts not yet delivered.", "deliveries WHERE due NOT NULL"),
}
_TALLIES = {
    "runs_stored": "Runs acknowledged since the daemon started.",
    "runs_refused": "Runs refused as invalid.",
    "commits_failed": "Runs that the store failed to commit, and that agents will send again.",
}


async def add_standard_services(server: grpc.aio.Server) -> None:
    """Open to all: they tell only that it runs, and the published protocol."""
    servicer = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
    files = (fleet_pb2.DESCRIPTOR, admin_pb2.DESCRIPTOR, health_pb2.DESCRIPTOR)
    names = [service.full_name for file in files for service in file.services_by_name.values()]
    for name in ("", *names):
        await servicer.set(name, health_pb2.HealthCheckResponse.SERVING)
    reflection.enable_server_reflection([*names, reflection.SERVICE_NAME], server)


class _Metrics(Collector):
    """Counts alone, and no names, since it asks for no credential."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    def collect(self) -> Iterator[Metric]:
        hub = self._hub
        yield GaugeMetricFamily("clfleet_agents_online", "Agents connected.", len(hub.sessions))
        for name, words in _TALLIES.items():
            yield CounterMetricFamily(f"clfleet_{name}", words, hub.tallies[name])
        size = hub.folder.results_file.stat().st_size
        yield GaugeMetricFamily("clfleet_store_bytes", "The size of the results file.", size)
        with closing(open_control(hub.folder.control_file)) as control:
            for name, (words, rows) in _COUNTS.items():
                (count,) = control.execute(f"SELECT count(*) FROM {rows}").fetchone()
                yield GaugeMetricFamily(f"clfleet_{name}", words, count)
            troubles = GaugeMetricFamily("clfleet_troubles", "What is wrong now.", labels=["kind"])
            for kind, count in control.execute(
                "SELECT kind, sum(over IS NULL) FROM troubles GROUP BY 1"
            ):
                troubles.add_metric([kind], count)
        yield troubles


def serve_metrics(hub: Hub, address: Address) -> Callable[[], None]:
    """Returns what stops it."""
    registry = CollectorRegistry()
    registry.register(_Metrics(hub))
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(address.port, address.host, registry)
    except OSError as error:
        raise BadInput(f"cannot listen on {address}: {error.strerror}; change --metrics") from None
    return server.shutdown
