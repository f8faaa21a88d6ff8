"""Starting and stopping the daemon."""

import asyncio
import logging
import os
import shutil
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import IO

import grpc

from clfleet_collector.folder import DataFolder, Endpoint
from clfleet_collector.service.admin import AdminService
from clfleet_collector.service.authority import Authority
from clfleet_collector.service.fleet import FleetService
from clfleet_collector.service.hub import Hub
from clfleet_collector.store.control import ADVERTISED, open_control, set_setting
from clfleet_collector.store.members import OWNER
from clfleet_collector.store.results import open_for_writing
from clfleet_proto.addresses import Address
from clfleet_proto.channels import KEEPALIVE_OPTIONS
from clfleet_proto.errors import BadInput
from clfleet_proto.files import make_private_folder, write_durably
from clfleet_proto.v1.admin_pb2_grpc import add_AdminServicer_to_server
from clfleet_proto.v1.fleet_pb2 import Access
from clfleet_proto.v1.fleet_pb2_grpc import add_FleetServicer_to_server
from clfleet_proto.vocabulary import MAX_MESSAGE_BYTES
lazy from clfleet_collector.autopilot import pilot, timetable
lazy from clfleet_collector.service import monitoring
lazy from clfleet_collector.web import dashboard

log = logging.getLogger(__name__)

_OPTIONS = (
    *KEEPALIVE_OPTIONS,
    ("grpc.http2.min_ping_interval_without_data_ms", 5000),
    # Without this, a second collector would silently share the port.
    ("grpc.so_reuseport", 0),
    # A whole fleet reconnects at once after a restart.
    ("grpc.server.max_pending_requests", 50_000),
    ("grpc.server.max_pending_requests_hard_limit", 100_000),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
)
# Commands that read the folder hold it for a moment.
_READER_PATIENCE_S = 10
_HANDLER_PATIENCE_S = 2


@dataclass(frozen=True)
class Options:
    listen: Address
    advertise: str | None = None
    temporary: bool = False
    metrics: Address | None = None
    web: Address | None = None
    silent_after_s: float = 3600
    gather_s: float = 60


def hold(folder: DataFolder) -> IO[bytes]:
    """Take the folder for a daemon, creating it if need be."""
    if folder.login_file.exists():
        raise BadInput(f"{folder.path} holds a login; run `collector logout`, or give --data")
    make_private_folder(folder.path)
    deadline = time.monotonic() + _READER_PATIENCE_S
    while not (lock := folder.try_lock(shared=False)):
        if (other := folder.endpoint()) or time.monotonic() > deadline:
            holder = f"another collector (process {other.pid})" if other else "another command"
            raise BadInput(f"{holder} holds {folder.path}; stop it, or give another --data")
        time.sleep(0.05)
    return lock


async def serve(
    folder: DataFolder, options: Options, stop: asyncio.Event, on_ready: Callable[[], None]
) -> None:
    """Serve a folder that the caller holds, until `stop` is set."""
    authority = Authority(folder.authority_file)
    server = grpc.aio.server(options=_OPTIONS)
    listening = _bind(server, options, authority)
    shutil.rmtree(folder.scratch, ignore_errors=True)
    make_private_folder(folder.scratch)
    with (
        closing(open_control(folder.control_file)) as control,
        ExitStack() as last,
        open_for_writing(folder.results_file) as results,
        ExitStack() as stack,
    ):
        hub = Hub(folder, results, control)
        last.callback(hub.stillness.close)
        add_FleetServicer_to_server(FleetService(hub), server)
        add_AdminServicer_to_server(AdminService(hub), server)
        loops = [asyncio.create_task(hub.writer.commit_forever())]
        try:
            if not options.temporary:
                loops += await _open_to_a_fleet(hub, server, options, listening, authority, stack)
                write_durably(
                    folder.path / "ca.crt", ssl.DER_cert_to_PEM_cert(authority.der).encode()
                )
            for loop in loops:
                loop.add_done_callback(lambda _: stop.set())
            await server.start()
            nearby = Address("127.0.0.1", listening.port) if listening.is_wildcard else listening
            owner = Access(
                address=str(nearby), authority=authority.der, secret=hub.gate.owner_secret
            )
            folder.publish(Endpoint(owner, os.getpid(), options.temporary))
            on_ready()
            await stop.wait()
        finally:
            folder.withdraw()
            await server.stop(None)
            for loop in loops:
                loop.cancel()
            # gRPC has only asked its handlers to end, and complains of any that the loop cuts off.
            others = asyncio.all_tasks() - {asyncio.current_task()}
            await asyncio.wait({*loops, *others}, timeout=_HANDLER_PATIENCE_S)
            # The store cannot close under a reader, and a cancelled task leaves its thread running.
            await asyncio.get_running_loop().shutdown_default_executor()
            hub.writer.close()
        for loop in loops:
            if loop.done() and not loop.cancelled():
                loop.result()


async def _open_to_a_fleet(
    hub: Hub,
    server: grpc.aio.Server,
    options: Options,
    listening: Address,
    authority: Authority,
    stack: ExitStack,
) -> list[asyncio.Task[None]]:
    """All that the collector of one `run --local` does without. Returns its loops."""
    advertised = _advertised(listening, options.advertise)
    set_setting(hub.control, ADVERTISED, str(advertised))
    log.info("serving %s on %s; agents will dial %s", hub.folder.path, listening, advertised)
    await monitoring.add_standard_services(server)
    if options.metrics:
        stack.callback(monitoring.serve_metrics(hub, options.metrics))
    timetable.start_weekly(hub)
    hub.has_autopilot = True
    site = dashboard.start(hub, options.web, advertised.host, authority)
    # The token goes to the output and not the log, and nowhere if the output is the journal.
    log.info("the dashboard is at %s; `collector dashboard` signs you in", hub.web_sessions.url)
    if "JOURNAL_STREAM" not in os.environ:
        print(f"Dashboard: {hub.web_sessions.link(OWNER)}", flush=True)
    return [site, asyncio.create_task(pilot.fly(hub, options.silent_after_s, options.gather_s))]


def _bind(server: grpc.aio.Server, options: Options, authority: Authority) -> Address:
    listen = options.listen
    hosts = [] if options.temporary else [_advertised(listen, options.advertise).host]
    credentials = grpc.ssl_server_credentials([authority.issue(["localhost", *hosts])])
    try:
        return listen._replace(port=server.add_secure_port(str(listen), credentials))
    except RuntimeError:
        pass
    # gRPC does not say why.
    cause = "it is in use"
    try:
        family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
        socket.create_server(listen, family=family).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
    raise BadInput(f"cannot listen on {listen}: {cause}; stop what holds it, or change --listen")


def _advertised(listening: Address, given: str | None) -> Address:
    if given:
        address = Address.parse(given, listening.port)
        if address.is_wildcard:
            raise BadInput(f"agents cannot dial {given!r}; give --advertise a name or an address")
        return address
    if not listening.is_wildcard:
        return listening
    full_name = socket.getfqdn()
    name = socket.gethostname() if full_name.startswith("localhost") else full_name
    return listening._replace(host=name)
