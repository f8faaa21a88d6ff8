"""Troubles, the alerts that tell of them, and the webhooks that those go to."""

import json
import sqlite3
from collections.abc import Mapping
from typing import NamedTuple

from clfleet_proto.errors import BadInput
from clfleet_proto.table import Record
from clfleet_proto.v1.admin_pb2 import Webhook

# A trouble that comes back within this time is the same one.
_REMEMBERED_S = 86400
_FIRST_RETRY_S, _LAST_RETRY_S, _GIVE_UP_S = 2, 1800, 7 * 86400


class Trouble(NamedTuple):
    key: str
    item: Record
    began: float


class Delivery(NamedTuple):
    alert: Record
    webhook: Webhook
    created: float
    attempts: int


class Alerts:
    def __init__(self, control: sqlite3.Connection) -> None:
        self._control = control

    def webhooks(self) -> list[Webhook]:
        rows = self._control.execute("SELECT * FROM webhooks ORDER BY name")
        return [Webhook(name=name, url=url, slack=bool(slack)) for name, url, slack in rows]

    def add_webhook(self, hook: Webhook) -> None:
        if same := [old for old in self.webhooks() if hook.name == old.name or hook.url == old.url]:
            raise BadInput(f"that is the webhook {same[0].name!r} already; remove it first")
        with self._control:
            self._control.execute(
                "INSERT INTO webhooks VALUES (?, ?, ?)", [hook.name, hook.url, hook.slack]
            )

    def remove_webhook(self, name: str) -> None:
        with self._control:
            self._control.execute("DELETE FROM deliveries WHERE webhook = ?", [name])
            self._control.execute("DELETE FROM webhooks WHERE name = ?", [name])

    def keys(self, kind: str) -> set[str]:
        query = "SELECT key FROM troubles WHERE kind = ?"
        return {key for (key,) in self._control.execute(query, [kind])}

    def observe(
        self,
        kind: str,
        present: Mapping[str, Record],
        now: float,
        remembered_s: float = _REMEMBERED_S,
    ) -> list[Record]:
        """Given all troubles of a kind that there are now, by their keys. Returns the new ones."""
        query = "SELECT key, over FROM troubles WHERE kind = ?"
        known = dict(self._control.execute(query, [kind]).fetchall())
        with self._control as control:
            control.executemany(
                "INSERT INTO troubles (kind, key, item, began) VALUES (?, ?, ?, ?)"
                " ON CONFLICT DO UPDATE SET over = NULL",
                (
                    (kind, k, json.dumps(item), now)
                    for k, item in present.items()
                    if known.get(k, 0) is not None
                ),
            )
            ended = [
                (now, kind, k) for k, over in known.items() if over is None and k not in present
            ]
            control.executemany("UPDATE troubles SET over = ? WHERE kind = ? AND key = ?", ended)
            control.execute(
                "DELETE FROM troubles WHERE kind = ? AND (over < ? OR over NOT NULL AND"
                " told IS NULL)",
                [kind, now - remembered_s],
            )
        return [item for key, item in present.items() if key not in known]

    def untold(self, kind: str) -> list[Trouble]:
        query = (
            "SELECT key, item, began FROM troubles WHERE kind = ? AND told IS NULL ORDER BY"
            " began, key"
        )
        return [
            Trouble(k, json.loads(item), t) for k, item, t in self._control.execute(query, [kind])
        ]

    def last_told(self, kind: str) -> float:
        query = "SELECT coalesce(max(told), 0) FROM troubles WHERE kind = ?"
        return float(self._control.execute(query, [kind]).fetchone()[0])

    def tell(self, kind: str, alert: Record, now: float) -> None:
        """In one transaction, so that no restart loses the alert or makes it twice."""
        with self._control as control:
            control.execute(
                "UPDATE troubles SET told = ? WHERE kind = ? AND told IS NULL", [now, kind]
            )
            control.execute(
                "INSERT INTO deliveries (alert_id, webhook, alert, created, due)"
                " SELECT ?, name, ?, ?, ? FROM webhooks",
                [alert["id"], json.dumps(alert), now, now],
            )
            control.execute("DELETE FROM deliveries WHERE created < ?", [now - 2 * _GIVE_UP_S])

    def due(self, now: float) -> list[Delivery]:
        """Each webhook's oldest, so that alerts arrive in order."""
        hooks = {hook.name: hook for hook in self.webhooks()}
        rows = self._control.execute(
            "SELECT alert, webhook, min(created), attempts, due FROM deliveries"
            " WHERE due NOT NULL GROUP BY webhook"
        )
        return [Delivery(json.loads(a), hooks[w], t, n) for a, w, t, n, due in rows if due <= now]

    def note_attempt(self, delivery: Delivery, error: str, now: float) -> None:
        again = error and now - delivery.created < _GIVE_UP_S
        due = (
            now + min(_FIRST_RETRY_S * 2 ** min(delivery.attempts, 20), _LAST_RETRY_S)
            if again
            else None
        )
        with self._control:
            self._control.execute(
                "UPDATE deliveries SET attempts = attempts + 1, due = ?, error = ?"
                " WHERE alert_id = ? AND webhook = ?",
                [due, error, delivery.alert["id"], delivery.webhook.name],
            )

    def standing(self, webhook: str) -> tuple[int, int, str]:
        """How many were delivered lately, how many wait, and why the oldest of those does."""
        query = "SELECT due, error FROM deliveries WHERE webhook = ? ORDER BY created"
        rows = self._control.execute(query, [webhook]).fetchall()
        waiting = [error for due, error in rows if due is not None]
        return (
            sum(due is None and not error for due, error in rows),
            len(waiting),
            "".join(waiting[:1]),
        )
