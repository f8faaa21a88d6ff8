"""What is where: devices and drivers."""

from collections import defaultdict

from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.selection import among, names_devices
from clfleet_collector.queries.statements import fetch, statement
from clfleet_collector.store.members import Members
from clfleet_proto.table import Record, Table

_DEVICE_COLUMNS = (
    *("host", "agent", "device", "type", "model", "platform", "driver", "baseline_age_days"),
    *("last_run", "labels"),
    *("problem", "cure", "compute_units", "memory_mib", "locator"),
    *("host_id", "device_id", "driver_id"),
)


def pairs_text(pairs: dict[str, str]) -> str | None:
    return ",".join(f"{key}={value}" for key, value in sorted(pairs.items())) or None


def devices(inquiry: Inquiry) -> Table:
    """A host also gets a row for each of its problems, and one if it has never reported."""
    connection, selector, selection = (
        inquiry.connection,
        inquiry.request.selector,
        inquiry.selection,
    )
    with inquiry.control() as control:
        agents = Members(control).fleet()
    by_host: defaultdict[str, list[Record]] = defaultdict(list)
    for record in fetch(connection, statement("devices", where=selection.devices())).records():
        by_host[record["host_id"]].append(record)
    whole_hosts = not names_devices(selector)
    if whole_hosts:
        query = "SELECT host_id, source || ': ' || cause AS problem, cure FROM store.problems"
        for record in fetch(connection, query).records():
            by_host[record["host_id"]].append(record)
    states = {
        agent.host_id: "online" if agent.id in inquiry.online else "offline" for agent in agents
    }
    silent = [{"problem": "has never reported", "cure": "start `agent serve` there"}]
    query = "SELECT host_id, name, labels FROM store.hosts WHERE ? OR NOT retired ORDER BY name"
    hosts = connection.execute(query, [bool(selector.hosts)])
    records = [
        record
        | {"host": name, "host_id": key, "agent": states.get(key), "labels": pairs_text(labels)}
        for key, name, labels in hosts.fetchall()
        if selection.has_host(key)
        for record in by_host[key] or (silent if whole_hosts and key in states else [])
    ]
    return Table.of(_DEVICE_COLUMNS, records)


def _of_epochs(name: str, inquiry: Inquiry) -> Table:
    selection = inquiry.selection
    milestones = statement("milestones", devices=among("device_key", selection.device_keys))
    sql = statement(name, milestones=milestones, where=selection.devices())
    return fetch(inquiry.connection, sql)


def drivers(inquiry: Inquiry) -> Table:
    return _of_epochs("drivers", inquiry)


def rollout(inquiry: Inquiry) -> Table:
    return _of_epochs("rollout", inquiry)
