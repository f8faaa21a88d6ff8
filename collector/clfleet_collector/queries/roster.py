"""`agents list`, `schedule list` and `alerts list`."""

from clfleet_collector.queries.fleet import pairs_text
from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.selecting import as_options
from clfleet_collector.store.alerts import Alerts
from clfleet_collector.store.members import Members, Standing
from clfleet_proto.table import Record, Table, iso_time
lazy from clfleet_collector.autopilot.webhooks import shown
lazy from clfleet_collector.store.schedules import Schedules

_AGENT_COLUMNS = (
    *("name", "role", "state", "last_seen", "version", "suite", "labels", "note"),
    *("clock_offset_s", "joined", "member_id", "host_id"),
)
_SCHEDULE_COLUMNS = (
    "name",
    "cron",
    "time_zone",
    "next",
    "spread_s",
    "profile",
    "metrics",
    "repeat",
    "selects",
)
_NOTABLE_OFFSET_S = 60


def _time(unix_s: float | None) -> str | None:
    return iso_time(int(1000 * unix_s)) if unix_s else None


def _note(member: Standing) -> str | None:
    offset_s = member.clock_offset_s or 0
    notes = [
        member.paused,
        f"its clock is {abs(offset_s):,.0f} s {'ahead' if offset_s > 0 else 'behind'},"
        " which is corrected for" * (abs(offset_s) > _NOTABLE_OFFSET_S),
        f"a copy of it was turned away on {_time(member.cloned)!s:.10}" * bool(member.cloned),
        "comes by with --once" * member.once,
    ]
    return "; ".join(filter(None, notes)) or None


def agents(inquiry: Inquiry) -> Table:
    """People who logged in as well, unless hosts are selected."""
    query = "SELECT host_id, name, labels, retired FROM store.hosts"
    hosts = {row[0]: row[1:] for row in inquiry.connection.execute(query).fetchall()}

    def record(member: Standing) -> Record:
        name, labels, retired = hosts.get(member.host_id, (member.name, {}, False))
        state = (
            "online"
            if member.id in inquiry.online
            else "offline"
            if member.role == "agent"
            else "valid"
        )
        return member._asdict() | {
            "name": name,
            "state": "retired" if retired else "revoked" if member.revoked else state,
            "last_seen": _time(member.last_seen),
            "joined": _time(member.joined),
            "labels": pairs_text(labels),
            "note": _note(member),
            "member_id": member.id,
            "host_id": member.host_id or None,
        }

    with inquiry.control() as control:
        standings = Members(control).standings()
    members = [m for m in standings if not m.expires and inquiry.selection.has_host(m.host_id)]
    return Table.of(
        _AGENT_COLUMNS,
        sorted(map(record, members), key=lambda r: (r["role"] != "agent", r["name"])),
    )


def schedules(inquiry: Inquiry) -> Table:
    with inquiry.control() as control:
        found = Schedules(control).all()
    rows = (
        (
            *(s.name, s.cron, s.time_zone, _time(due), s.spread_s, s.plan.profile),
            *(",".join(s.plan.metrics) or None, s.plan.repeat, as_options(s.selector) or "all"),
        )
        for s, due in found
    )
    return Table(_SCHEDULE_COLUMNS, list(rows))


def webhooks(inquiry: Inquiry) -> Table:
    with inquiry.control() as control:
        alerts = Alerts(control)
        rows = [
            (
                hook.name,
                shown(hook.url),
                "slack" if hook.slack else "json",
                *alerts.standing(hook.name),
            )
            for hook in alerts.webhooks()
        ]
    return Table(("name", "server", "form", "delivered", "waiting", "error"), rows)
