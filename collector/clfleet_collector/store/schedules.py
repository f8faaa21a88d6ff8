"""Schedules, and when each is due."""

import sqlite3
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from clfleet_proto.errors import BadInput
from clfleet_proto.v1.admin_pb2 import Schedule

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}


def next_due(schedule: Schedule, after: float) -> float:
    try:
        zone = ZoneInfo(schedule.time_zone)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise BadInput(
            f"there is no time zone {schedule.time_zone!r}; try UTC or Europe/Paris"
        ) from None
    try:
        cron = _NICKNAMES.get(schedule.cron.lower(), schedule.cron)
        return next(CronSim(cron, datetime.fromtimestamp(after, zone))).timestamp()
    except (CronSimError, StopIteration) as error:
        cause = str(error).lower() or "it never comes"
        raise BadInput(
            f"{schedule.cron!r} is no cron expression: {cause}; try '30 2 * * sun'"
        ) from None


class Schedules:
    def __init__(self, control: sqlite3.Connection) -> None:
        self._control = control

    def all(self) -> list[tuple[Schedule, float]]:
        rows = self._control.execute("SELECT schedule, due FROM schedules ORDER BY name")
        return [(Schedule.FromString(body), due) for body, due in rows]

    def add(self, schedule: Schedule, now: float) -> None:
        row = [schedule.name, schedule.SerializeToString(), next_due(schedule, now)]
        with self._control:
            if not self._control.execute(
                "INSERT OR IGNORE INTO schedules VALUES (?, ?, ?)", row
            ).rowcount:
                raise BadInput(f"there is a schedule {schedule.name!r} already; remove it first")

    def remove(self, name: str) -> None:
        with self._control:
            if not self._control.execute("DELETE FROM schedules WHERE name = ?", [name]).rowcount:
                raise BadInput(f"there is no schedule {name!r}; see `collector schedule list`")

    def postpone(self, name: str, due: float) -> None:
        """Uncommitted, so that it stands or falls with the job that is made next."""
        self._control.execute("UPDATE schedules SET due = ? WHERE name = ?", [due, name])
