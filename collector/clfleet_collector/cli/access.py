"""`collector invite`, `login` and `logout`."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any
lazy import getpass
lazy import socket

import click

from clfleet_collector.cli import parameters
from clfleet_proto.console import entry, options
from clfleet_proto.errors import BadInput
from clfleet_proto.vocabulary import ROLES
lazy from clfleet_collector.client import connect
lazy from clfleet_collector.folder import DataFolder
lazy from clfleet_proto import joinstring, membership
lazy from clfleet_proto.v1.admin_pb2 import InviteRequest

# One string joins a whole fleet; a person's is for that person.
_AGENT_USES, _PERSON_USES = 10_000, 1


@click.command(epilog='Example: ssh node7 agent join "$(collector invite --uses 1)"')
@click.option("--role", type=click.Choice(ROLES, case_sensitive=False), default="agent")
@click.option(
    "--uses",
    type=click.IntRange(1, 10**6),
    help=f"How many may join with it. Default: {_AGENT_USES:,} agents, or one person.",
)
@options.duration("--ttl", "24h", "How long it can be used.")
@parameters.data
def invite(role: str, uses: int | None, ttl: int, **given: Any) -> None:
    """Print a join string, for `agent join` or `collector login`."""
    uses = uses or (_AGENT_USES if role == "agent" else _PERSON_USES)
    with closing(connect(parameters.folder_of(given))) as collector:
        access = collector.invite(InviteRequest(role=role, uses=uses, ttl_s=ttl))
    click.echo(joinstring.encode(access))


@click.command(epilog="Example: collector login clfleet1.CgxsYWI...")
@click.argument("join_string", metavar="STRING", nargs=-1, required=True)
@parameters.data
def login(join_string: Sequence[str], data: Path | None) -> None:
    """Use a remote collector from now on, with a viewer's or an admin's join string (or -)."""
    access, folder = joinstring.decode(options.pasted(join_string)), DataFolder.own(data)
    if folder.is_served():
        raise BadInput(f"a collector serves {folder.path}; give the login another --data folder")
    name = f"{getpass.getuser()}@{socket.gethostname()}"
    member = membership.join(access, folder.path, name, {}, agent=False)
    entry.say(f"Logged in to {access.address} as {member.role}, until `collector logout`.")


@click.command(epilog="Example: collector logout")
@parameters.data
def logout(data: Path | None) -> None:
    """Forget the remote collector, and go back to the local store."""
    folder = DataFolder.own(data)
    if not folder.login_file.exists():
        raise BadInput(f"{folder.path} holds no login; give the --data that `login` had")
    folder.login_file.unlink()
