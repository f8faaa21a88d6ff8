"""Trading a join string for a credential, and keeping the credential in a file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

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


def _url_safe(fields: dict[str, Any]) -> dict[str, Any]:
    """Protobuf writes plain Base64, and decodes it as URL-safe, which warns of "+" and "/"."""
    if isinstance(authority := fields.get("authority"), str):
        fields["authority"] = authority.replace("+", "-").replace("/", "_")
    return fields


def load(path: Path) -> Membership | None:
    try:
        fields = json.loads(path.read_bytes(), object_hook=_url_safe)
        found = json_format.ParseDict(fields, Membership(), ignore_unknown_fields=True)
        if found.HasField("access"):
            return found
    except FileNotFoundError:
        return None
    except json_format.ParseError, ValueError, TypeError:
        pass
    raise BadInput(f"{path} is damaged; restore it, or delete it and join again")
