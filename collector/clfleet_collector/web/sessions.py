"""Who is signed in to the dashboard."""

import time

from clfleet_collector.store.members import OWNER, Member, Members, new_secret

_LIFE_S = 30 * 86400
_MAX_TOKENS = 1000


class Sessions:
    """A token opens the dashboard and nothing else. It dies with the daemon or its member."""

    def __init__(self, members: Members) -> None:
        self._members = members
        self._tokens: dict[str, tuple[str, float]] = {}
        # The dashboard's address, if it is served.
        self.url = ""

    def open(self, member: Member) -> str:
        if len(self._tokens) >= _MAX_TOKENS:
            # The first is the one that the daemon printed.
            del self._tokens[list(self._tokens)[1]]
        self._tokens[token := new_secret()] = (member.id, time.time() + _LIFE_S)
        return token

    def link(self, member: Member) -> str:
        return f"{self.url}/?token={self.open(member)}"

    def token_for(self, secret: str) -> str | None:
        """Given a token, or a viewer's or an admin's credential."""
        if self.admits(secret, credentials=False):
            return secret
        member = self._members.with_secret(secret)
        return self.open(member) if member and member.role != "agent" else None

    def admits(self, secret: str, *, credentials: bool = True) -> bool:
        if secret in self._tokens:
            member_id, expires = self._tokens[secret]
            standing = self._members.standing(member_id)
            return expires > time.time() and (
                member_id == OWNER.id or bool(standing and not standing.revoked)
            )
        member = self._members.with_secret(secret) if credentials else None
        return bool(member and member.role != "agent")
