"""Invitations, and the credentials that they are traded for."""

import hashlib
import json
import secrets
import sqlite3
import time
from collections.abc import Collection
from typing import NamedTuple

from clfleet_proto.errors import BadInput, Refused
from clfleet_proto.v1.fleet_pb2 import Access, Hello, Lineage, Membership
from clfleet_proto.v1.results_pb2 import Catalog


class Member(NamedTuple):
    id: str
    role: str
    host_id: str = ""


# Whoever can read the data folder.
OWNER = Member("owner", "admin")


class Standing(NamedTuple):
    """A row of the table `members`."""

    id: str
    role: str
    name: str
    host_id: str
    joined: float
    expires: float | None
    takes_baselines: bool
    revoked: float | None
    last_seen: float | None
    suite: str | None
    version: str | None
    once: bool
    clock_offset_s: float | None
    paused: str
    lineage: bytes | None
    cloned: float | None
    equipment: str | None


_STANDINGS = f"SELECT member_{', '.join(Standing._fields)} FROM members"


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
                "INSERT INTO invitations VALUES (?, ?, ?, ?, NULL)",
                [_digest(secret), role, uses, time.time() + ttl_s],
            )
        return secret

    def redeem(self, invitation: str, *, agent: bool) -> str:
        """Spend one use, and return the role."""
        digest, cure = _digest(invitation), "get a new one from `collector invite`"
        query = "SELECT role, uses_left, expires, revoked FROM invitations WHERE digest = ?"
        if not (row := self._control.execute(query, [digest]).fetchone()):
            raise Refused(f"it never issued this invitation; {cure}")
        role: str = row[0]
        if row[3]:
            raise Refused(f"the invitation has been revoked; {cure}")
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
        self,
        role: str,
        name: str,
        host_id: str = "",
        ttl_s: float | None = None,
        *,
        baselines: bool = False,
    ) -> Membership:
        """The returned access has its secret alone. With `ttl_s` the member is a borrowed agent."""
        member_id, secret, now = secrets.token_hex(8), new_secret(), time.time()
        with self._control:
            self._control.execute("DELETE FROM members WHERE expires < ?", [now])
            self._control.execute(
                "INSERT INTO members (member_id, digest, role, name, host_id, joined, expires,"
                " takes_baselines) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                [
                    member_id,
                    _digest(secret),
                    role,
                    name,
                    host_id,
                    now,
                    ttl_s and now + ttl_s,
                    baselines,
                ],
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
            " WHERE digest = ? AND revoked IS NULL AND (expires IS NULL OR expires > ?)",
            [_digest(secret), time.time()],
        ).fetchone()
        return Member(*row) if row else None

    def fleet(self) -> list[Member]:
        """The agents that joined."""
        query = "SELECT member_id, role, host_id FROM members WHERE role = 'agent'"
        return [
            Member(*row)
            for row in self._control.execute(f"{query} AND coalesce(expires, revoked) IS NULL")
        ]

    def standings(self) -> list[Standing]:
        return [Standing(*row) for row in self._control.execute(_STANDINGS)]

    def standing(self, member_id: str) -> Standing | None:
        row = self._control.execute(f"{_STANDINGS} WHERE member_id = ?", [member_id]).fetchone()
        return row and Standing(*row)

    def revoke(self, member_ids: Collection[str]) -> None:
        self._update(member_ids, revoked=time.time())

    def revoke_invitations(self) -> int:
        query = (
            "UPDATE invitations SET revoked = ?1 WHERE revoked IS NULL AND uses_left AND"
            " expires > ?1"
        )
        with self._control:
            return self._control.execute(query, [time.time()]).rowcount

    def move(self, host_id: str, into: str) -> None:
        with self._control:
            for table in ("members", "tasks"):
                self._control.execute(
                    f"UPDATE {table} SET host_id = ? WHERE host_id = ?", [into, host_id]
                )

    def note_seen(self, member_ids: Collection[str], now: float) -> None:
        self._update(member_ids, last_seen=now)

    def note_paused(self, member_id: str, paused: str) -> None:
        self._update([member_id], paused=paused)

    def note_clone(self, member_id: str) -> None:
        self._update([member_id], cloned=time.time())

    def note_equipment(self, member_id: str, equipment: str) -> None:
        """Uncommitted, so that it stands or falls with the job that it calls for."""
        query = "UPDATE members SET equipment = ? WHERE member_id = ?"
        self._control.execute(query, [equipment, member_id])

    def note_hello(self, member_id: str, hello: Hello) -> None:
        body, now = hello.catalog.SerializeToString(), time.time()
        digest = hashlib.sha256(body).digest()
        lineage = Lineage(
            tokens=hello.lineage.tokens[-1:],
            starts=hello.lineage.starts,
            hardware=hello.lineage.hardware,
        )
        with self._control:
            self._control.execute("INSERT OR IGNORE INTO catalogs VALUES (?, ?)", [digest, body])
            self._update(
                [member_id],
                catalog_digest=digest,
                suite=hello.catalog.suite,
                version=hello.version,
                once=hello.once,
                last_seen=now,
                clock_offset_s=round(hello.clock.unix_ms / 1000 - now)
                if hello.clock.unix_ms
                else None,
                paused=hello.standing.paused,
                lineage=lineage.SerializeToString(),
            )

    def catalogs(self, member_ids: Collection[str] | None) -> list[Catalog]:
        """The distinct catalogs of these members, or of all that are not revoked."""
        chosen = "member_id IN (SELECT value FROM json_each(?))"
        rows = self._control.execute(
            "SELECT catalog FROM catalogs WHERE EXISTS (SELECT 1 FROM members"
            " WHERE catalog_digest = catalogs.digest AND"
            f" {'revoked IS NULL' if member_ids is None else chosen})",
            [] if member_ids is None else [json.dumps(list(member_ids))],
        )
        return [Catalog.FromString(body) for (body,) in rows]

    def _update(self, member_ids: Collection[str], **values: object) -> None:
        query = (
            f"UPDATE members SET {', '.join(f'{name} = ?' for name in values)} WHERE member_id = ?"
        )
        with self._control:
            self._control.executemany(query, ([*values.values(), key] for key in member_ids))
