"""The `collector` command, and `collector serve`."""

import importlib.util
from pathlib import Path
from typing import Any

import click

from clfleet_collector.cli import access, curate, parameters, query, run
from clfleet_proto.console import entry
from clfleet_proto.errors import BadInput
from clfleet_proto.vocabulary import DEFAULT_PORT


@click.command(epilog="Example: collector serve --advertise lab.example.org")
@click.option("--listen", metavar="HOST:PORT", default=f":{DEFAULT_PORT}", show_default=True)
@click.option(
    "--advertise", metavar="HOST:PORT", help="What agents dial. Default: this machine's name."
)
@parameters.data
def serve(listen: str, advertise: str | None, **given: Any) -> None:
    """Give agents their jobs and store their results, until stopped."""
    import asyncio
    import logging
    import signal

    from clfleet_collector.service import server
    from clfleet_proto.addresses import Address

    folder, options = parameters.folder_of(given), server.Options(Address.parse(listen), advertise)
    entry.log_to_stderr()

    async def until_signalled() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        hint = "ready; `collector invite` prints the string that agents join with"
        await server.serve(folder, options, stop, lambda: logging.info(hint))

    with server.hold(folder):
        asyncio.run(until_signalled())


@click.group(
    commands=[
        serve,
        access.invite,
        access.login,
        access.logout,
        run.run,
        query.query,
        curate.import_,
        curate.export,
        curate.ack,
        curate.note,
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
    entry.run(collector, "collector")
