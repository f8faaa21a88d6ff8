"""Who may make which call, how often, and how the product's errors travel back."""

import asyncio
import hmac
import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from typing import Any

import duckdb
import grpc

from clfleet_collector.store.members import OWNER, Member, Members, new_secret
from clfleet_proto.errors import BadInput, Refused, TooFast, Unreachable
from clfleet_proto.vocabulary import MESSAGE_BURST, MESSAGE_UNIT_BYTES, MESSAGES_PER_S

log = logging.getLogger(__name__)

type Context = grpc.aio.ServicerContext[Any, Any]
# Details travel in a header, percent-encoded, and a header has 8 KiB.
_MAX_DETAIL_CHARS = 600
_CODES = {
    BadInput: grpc.StatusCode.INVALID_ARGUMENT,
    Refused: grpc.StatusCode.PERMISSION_DENIED,
    TooFast: grpc.StatusCode.RESOURCE_EXHAUSTED,
    Unreachable: grpc.StatusCode.UNAVAILABLE,
}
_UNKNOWN = "it does not know this credential, or has revoked it; join again, with --force"


@asynccontextmanager
async def reporting(context: Context) -> AsyncIterator[None]:
    try:
        yield
    except (BadInput, Refused, TooFast, Unreachable) as error:
        await context.abort(_CODES[type(error)], str(error)[:_MAX_DETAIL_CHARS])
    except grpc.aio.InternalError:
        # A write to a caller that has hung up, as `| head` makes it.
        raise asyncio.CancelledError from None
    except (duckdb.Error, sqlite3.Error, OSError) as error:
        log.error("the store failed: %s", error)
        details = f"its store failed: {error}"[:_MAX_DETAIL_CHARS]
        await context.abort(grpc.StatusCode.UNAVAILABLE, details)


class Gate:
    def __init__(self, members: Members) -> None:
        self._members = members
        # For commands on this machine, which read it from the data folder. It dies with the daemon.
        self.owner_secret = new_secret()
        # The calls under way, each with its caller's id and the means to end it.
        self._calls: dict[asyncio.Timeout, str] = {}
        # Per member, when its allowance will be whole again.
        self._spent_until: dict[str, float] = {}

    @asynccontextmanager
    async def admitting(self, context: Context, *roles: str) -> AsyncIterator[Member]:
        async with reporting(context):
            member = self._caller(context)
            if member and member.role not in roles:
                raise Refused(f"this needs the role {' or '.join(roles)}, not {member.role}")
            if member:
                leash = asyncio.timeout(None)
                try:
                    async with leash:
                        self._calls[leash] = member.id
                        yield member
                    return
                except TimeoutError:
                    if not leash.expired():
                        raise
                finally:
                    self._calls.pop(leash, None)
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, _UNKNOWN)

    def expel(self, member_ids: Collection[str]) -> None:
        """End the calls that they have under way."""
        for leash, member_id in list(self._calls.items()):
            if member_id in member_ids and not leash.expired():
                leash.reschedule(0)

    def charge(self, member: Member, size_bytes: int) -> None:
        now = time.monotonic()
        cost_s = (1 + size_bytes // MESSAGE_UNIT_BYTES) / MESSAGES_PER_S
        until = max(self._spent_until.get(member.id, 0), now) + cost_s
        if until - now > MESSAGE_BURST / MESSAGES_PER_S:
            raise TooFast(
                f"an agent may send {MESSAGE_BURST:,} messages at once, and then"
                f" {MESSAGES_PER_S} a second"
            )
        self._spent_until[member.id] = until

    def _caller(self, context: Context) -> Member | None:
        headers = context.invocation_metadata() or ()
        proof = next((value for key, value in headers if key == "authorization"), "")
        secret = str(proof).removeprefix("Bearer ")
        if hmac.compare_digest(secret.encode(), self.owner_secret.encode()):
            return OWNER
        return self._members.with_secret(secret)
