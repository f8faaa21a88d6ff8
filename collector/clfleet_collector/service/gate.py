"""Who may make which call, and how the product's errors travel back."""

import hmac
import logging
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import duckdb
import grpc

from clfleet_collector.store.members import Member, Members, new_secret
from clfleet_proto.errors import BadInput, Refused

log = logging.getLogger(__name__)

Context = grpc.aio.ServicerContext[Any, Any]
# Details travel in a header, percent-encoded, and a header has 8 KiB.
_MAX_DETAIL_CHARS = 600


@asynccontextmanager
async def reporting(context: Context) -> AsyncIterator[None]:
    try:
        yield
    except BadInput as error:
        await context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error)[:_MAX_DETAIL_CHARS])
    except Refused as error:
        await context.abort(grpc.StatusCode.PERMISSION_DENIED, str(error))
    except (duckdb.Error, sqlite3.Error, OSError) as error:
        log.error("the store failed: %s", error)
        details = f"its store failed: {error}"[:_MAX_DETAIL_CHARS]
        await context.abort(grpc.StatusCode.UNAVAILABLE, details)


class Gate:
    def __init__(self, members: Members) -> None:
        self._members = members
        # For commands on this machine, which read it from the data folder. It dies with the daemon.
        self.owner_secret = new_secret()

    @asynccontextmanager
    async def admitting(self, context: Context, *roles: str) -> AsyncIterator[Member]:
        async with reporting(context):
            member = self._caller(context)
            if not member:
                details = "it does not know this credential; join again with a new invitation"
                await context.abort(grpc.StatusCode.UNAUTHENTICATED, details)
            if member.role not in roles:
                raise Refused(f"this needs the role {' or '.join(roles)}, not {member.role}")
            yield member

    def _caller(self, context: Context) -> Member | None:
        headers = context.invocation_metadata() or ()
        proof = next((value for key, value in headers if key == "authorization"), "")
        secret = str(proof).removeprefix("Bearer ")
        if hmac.compare_digest(secret.encode(), self.owner_secret.encode()):
            return Member("owner", "admin")
        return self._members.with_secret(secret)
