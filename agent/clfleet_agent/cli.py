"""The `agent` command. Each subcommand imports what it needs, so that the daemon stays small."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
lazy import asyncio
lazy import signal
lazy import socket

import click

from clfleet_proto.console import entry, options
from clfleet_proto.errors import BadInput
from clfleet_proto.vocabulary import DEVICE_TYPES
lazy from clfleet_agent import daemon, lineage, neighbours, reports
lazy from clfleet_agent.bench import Bench, Filter
lazy from clfleet_agent.discovery import Discovery
lazy from clfleet_agent.linux.processes import die_with_parent
lazy from clfleet_agent.state import State
lazy from clfleet_agent.workers import Workers
lazy from clfleet_proto import joinstring, membership
lazy from clfleet_proto.addresses import Address
lazy from clfleet_proto.files import make_private_folder


def _state(context: click.Context, _: click.Parameter, folder: Path | None) -> State:
    return State.at(options.inherited(context, "state", folder))


_STATE = {
    "type": click.Path(file_okay=False, path_type=Path),
    "help": "The agent's folder. Default: $CLFLEET_STATE, else ~/.local/state/clfleet/HOSTNAME.",
}
state_option = click.option("--state", callback=_state, **_STATE)  # type: ignore[arg-type]


def _discovery(state: State, icds: Sequence[Path], labels: Sequence[str]) -> Discovery:
    options.require_labels_to_fit(icds, labels)
    return Discovery(Workers(state.cache_folder), icds, labels)


@click.group(context_settings=entry.SETTINGS)
@click.version_option(package_name="clfleet")
@click.option("--state", envvar="CLFLEET_STATE", **_STATE)  # type: ignore[arg-type]
def agent(state: Path | None) -> None:
    """Measure this machine's OpenCL devices, alone or for a collector."""


@agent.command(epilog="Example: agent devices --format json")
@options.together(state_option, options.drivers, options.output_format)
def devices(state: State, icds: Sequence[Path], driver_labels: Sequence[str], form: str) -> None:
    """List the devices that work, and for each broken driver the cause and the cure."""
    machine = asyncio.run(_discovery(state, icds, driver_labels).survey(exercise=True))
    reports.print_devices(machine, form)


@agent.command(epilog="Example: agent bench --profile quick --output results.json")
@options.together(state_option, options.plan, options.drivers, options.output_format)
@options.globs("--device", "device_globs", "Just these devices, such as gpu0.")
@options.globs("--platform", "platforms", "Just these OpenCL platforms.")
@click.option("--type", "kind", type=click.Choice(DEVICE_TYPES, case_sensitive=False))
@options.host_name("The host to record. Default: the name it joined under, else its hostname.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Also save the runs, with their raw samples: as CSV if the name ends in .csv, else JSON.",
)
@click.option("--list", "list_only", is_flag=True, help="Describe the metrics, and measure none.")
def bench(state: State, form: str, list_only: bool, **given: Any) -> None:
    """Measure here, with no collector."""
    discovery = _discovery(state, given["icds"], given["driver_labels"])
    if list_only:
        reports.print_metrics(asyncio.run(discovery.describe())[0], form)
        return
    session = Bench.on(state, given["name"], given["output"])
    only = Filter(given["device_globs"], given["platforms"], given["kind"])
    try:
        asyncio.run(session.measure(discovery, options.take_plan(given), only))
    finally:
        if session.runs:
            reports.print_runs(list(session.records()), form)


@agent.command(epilog="Example: agent join clfleet1.CgxsYWI... --label rack=a3")
@click.argument("join_string", metavar="STRING", nargs=-1, required=True)
@state_option
@options.host_name("This machine's name in the fleet. Default: its hostname.")
@options.pairs("--label", "labels", "A label to select this machine by. Repeatable.")
@click.option(
    "--no-baseline", is_flag=True, help="Take no runs on joining, nor for a new device or suite."
)
@click.option("--force", is_flag=True, help="Join although already joined, as a new host.")
def join(
    join_string: Sequence[str],
    state: State,
    name: str | None,
    labels: dict[str, str],
    no_baseline: bool,
    force: bool,
) -> None:
    """Join a fleet, with a string from `collector invite` (or - to read it from the input)."""
    access = joinstring.decode(options.pasted(join_string))
    make_private_folder(state.folder)
    with state.lock():
        if not force and (old := state.membership()):
            if old.access.authority != access.authority:
                raise BadInput(
                    f"this machine belongs to the collector at {old.access.address}; "
                    "add --force to leave it"
                )
            if old.access.address != access.address:
                old.access.address = access.address
                state.remember(old)
            entry.say(f"Already joined {access.address} as {old.name}; --force makes a new host.")
            return
        name = name or socket.gethostname()
        member = membership.join(
            access, state.folder, name, labels, agent=True, baseline=not no_baseline
        )
        lineage.begin(state)
    entry.say(f"Joined {access.address} as {member.name}. Now start `agent serve`.")
    if member.name != name:
        entry.say(
            f"{name} is taken. If that is this machine: collector agents merge {member.name} {name}"
        )
    if not no_baseline:
        entry.say(
            "It will take a baseline when idle, so that a driver change has a before"
            " (--no-baseline)."
        )


@agent.command(epilog="Example: agent serve --busy-command 'test -e /run/in-use'")
@options.together(state_option, options.drivers)
@click.option("--once", is_flag=True, help="Do the waiting jobs, deliver the results, and exit.")
@click.option("--busy-command", metavar="CMD", help="Exits 0 while the machine is in use, else 1.")
@options.duration("--settle", "20s", "How long a changed driver's files must rest to count.")
@click.option("--collector", metavar="HOST:PORT", help="Where the collector has moved to.")
@click.option("--attached", is_flag=True, hidden=True, help="For `collector run --local`.")
def serve(state: State, attached: bool, **given: Any) -> None:
    """Stay connected to the collector, and run its jobs when no one else needs the machine."""
    if attached:
        die_with_parent(signal.SIGTERM)
    entry.log_to_stderr(quiet=attached)
    if not (member := state.membership()):
        raise BadInput(f"{state.folder} has joined no fleet; run `agent join`, or give --state")
    if given["collector"]:
        member.access.address = str(Address.parse(given["collector"]))
    discovery = _discovery(state, given["icds"], given["driver_labels"])
    manners = daemon.Options(given["once"], given["busy_command"] or "", given["settle"])
    with state.lock():
        asyncio.run(daemon.serve(state, member, discovery, manners))


def _serving_state(context: click.Context, _: click.Parameter, folder: Path | None) -> State:
    state = State.serving(options.inherited(context, "state", folder))
    if not state.membership():
        raise BadInput(f"no agent has joined from {state.folder}; give its --state")
    return state


serving_state_option = click.option("--state", callback=_serving_state, **_STATE)  # type: ignore[arg-type]


@agent.command(epilog="Example: agent pause --for 8h 'training run'")
@click.argument("why", nargs=-1)
@options.duration("--for", "0s", "Then resume by itself. 0s is until `agent resume`.")
@serving_state_option
def pause(why: Sequence[str], state: State, **given: Any) -> None:
    """Stop measuring on this machine, at once and even if an admin forces a job."""
    entry.say(f"The agent is {neighbours.pause(state, ' '.join(why), given['for'])}.")


@agent.command(epilog="Example: agent resume")
@serving_state_option
def resume(state: State) -> None:
    """End a pause."""
    state.pause_file.unlink(missing_ok=True)
    entry.say("The agent takes jobs again.")


def main() -> None:
    entry.run(agent, "agent")
