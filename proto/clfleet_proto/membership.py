"""Trading a join string for a credential, and keeping the credential in a file."""

from collections.abc import Mapping
from pathlib import Path

from google.protobuf import json_format
from google.protobuf.message import Message

from clfleet_proto.errors import BadInput
from clfleet_proto.files import make_private_folder, write_durably
from clfleet_proto.v1.fleet_pb2 import Access, JoinRequest, Membership
lazy from clfleet_proto import channels
lazy from clfleet_proto.v1.fleet_pb2_grpc import FleetStub

# In an agent's state folder, or in the data folder of someone who logged in.
FILE_NAME = "credential.json"
_JOIN_TIMEOUT_S = 15


def join(
    access: Access,
    folder: Path,
    name: str,
    labels: Mapping[str, str],
    *,
    agent: bool,
    baseline: bool = True,
) -> Membership:
    # Find out that the folder is unwritable before the invitation is spent.
    make_private_folder(folder)
    (folder / "lock").touch(mode=0o600)
    request = JoinRequest(
        invitation=access.secret, name=name, labels=labels, agent=agent, no_baseline=not baseline
    )
    with channels.explained(access), channels.open_channel(access) as channel:
        membership: Membership = FleetStub(channel).Join(request, timeout=_JOIN_TIMEOUT_S)
    membership.access.address, membership.access.authority = access.address, access.authority
    save(membership, folder / FILE_NAME)
    return membership


def save(message: Message, path: Path) -> None:
    text = json_format.MessageToJson(message, preserving_proto_field_name=True)
    write_durably(path, text.encode() + b"\n")


def load(path: Path) -> Membership | None:
    try:
        return json_format.Parse(path.read_bytes(), Membership(), ignore_unknown_fields=True)
    except FileNotFoundError:
        return None
    except json_format.ParseError, UnicodeDecodeError:
        raise BadInput(f"{path} is damaged; restore it, or delete it and join again") from None
