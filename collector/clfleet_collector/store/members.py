"""Invitations, and the credentials that they are traded for."""

import hashlib
import secrets
import sqlite3
import time
from collections.abc import Collection
from typing import NamedTuple

from clfleet_proto.errors import BadInput, Refused
from clfleet_proto.v1.fleet_pb2 import Access, Membership
from clfleet_proto.v1.results_pb2 import Catalog


class Member(NamedTuple):
    id: str
    role: str
    host_id: str = ""


def new_secret() -> str:
    return secrets.token_urlsafe(24)


def _digest(secret: str) -> bytes:
    """The secrets are random, so a fast hash does as well as a slow one."""
    return hashlib.sha256(secret.encode()).digest()


class Members:
    def __init__(self, control: sqlite3.Connection) -> None:
        self._control = control

    def invite(self, role: str, uses: int, ttl_s: float) -> str:
        secret = new_secret()
        with self._control:
            self._control.execute(
                "INSERT INTO invitations VALUES (?, ?, ?, ?)",
                [_digest(secret), role, uses, time.time() + ttl_s],
            )
        return secret

    def redeem(self, invitation: str, *, agent: bool) -> str:
        """Spend one use, and return the role."""
        digest, cure = _digest(invitation), "get a new one from `collector invite`"
        query = "SELECT role, uses_left, expires FROM invitations WHERE digest = ?"
        if not (row := self._control.execute(query, [digest]).fetchone()):
            raise Refused(f"it never issued this invitation; {cure}")
        role: str = row[0]
        if row[2] < time.time():
            raise Refused(f"the invitation has expired; {cure}")
        if row[1] < 1:
            raise Refused(f"the invitation is used up; {cure}")
        if agent != (role == "agent"):
            command = "collector login" if agent else "agent join"
            raise BadInput(f"this invitation is for the role {role}; use it with `{command}`")
        with self._control:
            self._control.execute(
                "UPDATE invitations SET uses_left = uses_left - 1 WHERE digest = ?", [digest]
            )
        return role

    def add(
        self, role: str, name: str, host_id: str = "", ttl_s: float | None = None
    ) -> Membership:
        """The returned access has its secret alone. With `ttl_s` the member is a borrowed agent."""
        member_id, secret, now = secrets.token_hex(8), new_secret(), time.time()
        with self._control:
            self._control.execute("DELETE FROM members WHERE expires < ?", [now])
            self._control.execute(
                "INSERT INTO members VALUES (?, ?, ?, ?, ?, ?, ?, NULL)",
                [member_id, _digest(secret), role, name, host_id, now, ttl_s and now + ttl_s],
            )
        access = Access(secret=secret)
        return Membership(access=access, member_id=member_id, role=role, host_id=host_id, name=name)

    def remove_borrowed(self, member_id: str) -> bool:
        with self._control:
            query = "DELETE FROM members WHERE member_id = ? AND expires IS NOT NULL"
            return self._control.execute(query, [member_id]).rowcount > 0

    def with_secret(self, secret: str) -> Member | None:
        row = self._control.execute(
            "SELECT member_id, role, host_id FROM members"
            " WHERE digest = ? AND (expires IS NULL OR expires > ?)",
            [_digest(secret), time.time()],
        ).fetchone()
        return Member(*row) if row else None

    def fleet(self) -> list[Member]:
        """The agents that joined."""
        query = "SELECT member_id, role, host_id FROM members WHERE role = ? AND expires IS NULL"
        return [Member(*row) for row in self._control.execute(query, ["agent"])]

    def note_catalog(self, member_id: str, catalog: Catalog) -> None:
        body = catalog.SerializeToString()
        digest = hashlib.sha256(body).digest()
        with self._control:
            self._control.execute("INSERT OR IGNORE INTO catalogs VALUES (?, ?)", [digest, body])
            self._control.execute(
                "UPDATE members SET catalog_digest = :digest"
                " WHERE member_id = :id AND catalog_digest IS NOT :digest",
                {"digest": digest, "id": member_id},
            )

    def catalogs(self, member_ids: Collection[str]) -> list[Catalog]:
        """The distinct catalogs of those of the members that have ever connected."""
        rows = self._control.execute("SELECT member_id, catalog_digest FROM members")
        digests = {digest for member_id, digest in rows if member_id in member_ids}
        rows = self._control.execute("SELECT digest, catalog FROM catalogs")
        return [Catalog.FromString(body) for digest, body in rows if digest in digests]
