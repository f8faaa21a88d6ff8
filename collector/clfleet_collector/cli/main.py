"""The `collector` command, and `collector serve`."""

import atexit
import gc
import importlib.util
import signal
import sys
from pathlib import Path
from typing import Any
lazy import asyncio
lazy import logging
lazy import resource

import click

from clfleet_collector.cli import access, annotate, fleet, looking, parameters, query, run, storage
from clfleet_proto.console import entry, options
from clfleet_proto.errors import BadInput
from clfleet_proto.vocabulary import DEFAULT_METRICS_PORT, DEFAULT_PORT, DEFAULT_WEB_PORT
lazy from clfleet_collector.service import server
lazy from clfleet_proto.addresses import Address


@click.command(epilog="Example: collector serve --advertise lab.example.org")
@click.option("--listen", metavar="HOST:PORT", default=f":{DEFAULT_PORT}", show_default=True)
@click.option(
    "--advertise", metavar="HOST:PORT", help="What agents dial. Default: this machine's name."
)
@click.option(
    "--web", metavar="HOST:PORT", help=f"The dashboard. Default: 127.0.0.1:{DEFAULT_WEB_PORT}."
)
@click.option("--metrics", metavar="HOST:PORT", help="Serve counts for Prometheus here.")
@options.duration("--silent-after", "1h", "Alert on an agent that is offline for this long.")
@options.duration("--gather", "1m", "How long an alert waits for more troubles of its kind.")
@parameters.data
def serve(listen: str, advertise: str | None, **given: Any) -> None:
    """Give agents their jobs and store their results, until stopped."""
    folder = parameters.folder_of(given)
    chosen = server.Options(
        Address.parse(listen),
        advertise,
        metrics=given["metrics"] and Address.parse(given["metrics"], DEFAULT_METRICS_PORT),
        web=given["web"] and Address.parse(given["web"], DEFAULT_WEB_PORT),
        silent_after_s=given["silent_after"],
        gather_s=given["gather"],
    )
    entry.log_to_stderr()
    # Each agent takes a descriptor, and a shell usually allows just 1,024.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    # The writer lets go of the interpreter at each call into DuckDB, and waits this long for it.
    sys.setswitchinterval(0.0005)

    async def until_signalled() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        hint = "ready; `collector invite` prints the string that agents join with"
        await server.serve(folder, chosen, stop, lambda: logging.info(hint))

    with server.hold(folder):
        asyncio.run(until_signalled())


@click.group(
    commands=[
        *(serve, access.invite, access.login, access.logout, run.run, query.query),
        *(storage.import_, storage.export, storage.backup, storage.restore),
        *(storage.publish, storage.prune, annotate.ack, annotate.note),
        *(fleet.agents, fleet.schedule, fleet.alerts, fleet.cancel, fleet.move),
        *(looking.report, looking.dashboard),
    ],
    context_settings=entry.SETTINGS,
)
@click.version_option(package_name="clfleet")
@parameters.data_option(envvar="CLFLEET_DATA")
def collector(data: Path | None) -> None:
    """Run OpenCL benchmarks across a fleet, and compare machines and drivers."""
    if not importlib.util.find_spec("duckdb"):
        raise BadInput('this install is an agent\'s; reinstall it with the extra "[collector]"')


def main() -> None:
    # By default, rows in flight set off collections that walk every object that there is.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # So that SIGTERM, like Ctrl-C, leaves a job in a true state, and no half-written file.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        entry.run(collector, "collector")
    except RuntimeError as error:
        # What DuckDB makes of either signal, when it comes during a statement.
        if str(error) != "Query interrupted":
            raise
        sys.exit(entry.INTERRUPTED)
