"""Making an invitation, which needs no running daemon."""

import sqlite3

from clfleet_collector.folder import DataFolder
from clfleet_collector.service.authority import Authority
from clfleet_collector.store.control import ADVERTISED, setting
from clfleet_collector.store.members import Members
from clfleet_proto import models
from clfleet_proto.errors import BadInput
from clfleet_proto.v1.admin_pb2 import InviteRequest
from clfleet_proto.v1.fleet_pb2 import Access


def invite(folder: DataFolder, control: sqlite3.Connection, request: InviteRequest) -> Access:
    models.InviteRequest.check(request)
    if not (address := setting(control, ADVERTISED)):
        raise BadInput(f"{folder.path} has no address yet; start `collector serve` first")
    secret = Members(control).invite(request.role, request.uses, request.ttl_s)
    return Access(address=address, authority=Authority(folder.authority_file).der, secret=secret)
