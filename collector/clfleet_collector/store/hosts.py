"""Renaming, labelling, retiring and merging hosts. Each makes the writer's registry stale."""

from collections.abc import Collection, Mapping

from clfleet_collector.store.names import free_name
from clfleet_collector.store.registry import as_map
from clfleet_collector.store.results import Connection
from clfleet_collector.store.tables import DeviceRow
from clfleet_proto.errors import BadInput


def rename(connection: Connection, host_id: str, name: str) -> None:
    rows = connection.execute("SELECT host_id, name FROM store.hosts").fetchall()
    if any(other.lower() == name.lower() and key != host_id for key, other in rows):
        raise BadInput(f"there is a host {name!r} already; if they are one, use `agents merge`")
    connection.execute("UPDATE store.hosts SET name = ? WHERE host_id = ?", [name, host_id])


def label(
    connection: Connection,
    host_ids: Collection[str],
    add: Mapping[str, str],
    remove: Collection[str],
) -> None:
    connection.execute(
        "UPDATE store.hosts SET labels = map_concat(map_from_entries(list_filter("
        " map_entries(labels), lambda e: NOT list_contains($gone::VARCHAR[], lower(e.key)))),"
        " map($key::VARCHAR[], $value::VARCHAR[])) WHERE host_id IN (SELECT unnest($hosts))",
        {"gone": [key.lower() for key in (*add, *remove)], "hosts": list(host_ids), **as_map(add)},
    )


def retire(connection: Connection, host_ids: Collection[str]) -> None:
    for statement in (
        "UPDATE store.hosts SET retired = true, inventory_digest = NULL",
        "DELETE FROM store.inventory",
        "DELETE FROM store.problems",
    ):
        connection.execute(f"{statement} WHERE host_id IN (SELECT unnest(?))", [list(host_ids)])


def _twin(device: DeviceRow, others: Collection[DeviceRow]) -> DeviceRow | None:
    """Imported devices have no locator to go by, and are known by name and model."""
    same = [other for other in others if other.locator == device.locator] or [
        other
        for other in others
        if (other.name, other.model) == (device.name, device.model)
        and any(row.locator.startswith("named:") for row in (device, other))
    ]
    return same[0] if same else None


def merge(connection: Connection, host_id: str, into: str, *, live: str) -> None:
    """`live` is the one of the two whose agent's inventory holds."""

    def devices(owner: str) -> list[DeviceRow]:
        rows = connection.execute("FROM store.devices WHERE host_id = ? ORDER BY 1", [owner])
        return [DeviceRow(*row) for row in rows.fetchall()]

    def run(statement: str, *parameters: object) -> None:
        connection.execute(statement, parameters).fetchall()

    for table in ("inventory", "problems"):
        run(f"DELETE FROM store.{table} WHERE host_id = ?", into if live == host_id else host_id)
    for device in devices(host_id):
        kept = devices(into)
        if twin := _twin(device, kept):
            for table in ("runs", "inventory"):
                run(
                    f"UPDATE store.{table} SET device_key = ? WHERE device_key = ?",
                    twin.key,
                    device.key,
                )
            run("DELETE FROM store.devices WHERE device_key = ?", device.key)
            if twin.locator.startswith("named:"):
                run(
                    "UPDATE store.devices SET locator = ? WHERE device_key = ?",
                    device.locator,
                    twin.key,
                )
        else:
            name = free_name(device.name, {other.name for other in kept}, device.type, 0)
            run(
                "UPDATE store.devices SET host_id = ?, name = ? WHERE device_key = ?",
                into,
                name,
                device.key,
            )
    for table in ("inventory", "problems", "notes", "former_hosts"):
        run(f"UPDATE store.{table} SET host_id = ? WHERE host_id = ?", into, host_id)
    run(
        "UPDATE store.hosts h SET labels = map_concat(h.labels, o.labels), retired ="
        " h.retired AND o.retired,"
        " inventory_digest = if(o.host_id = ?, o.inventory_digest, h.inventory_digest)"
        " FROM store.hosts o WHERE h.host_id = ? AND o.host_id = ?",
        *(live, into, host_id),
    )
    run("DELETE FROM store.hosts WHERE host_id = ?", host_id)
    run("INSERT INTO store.former_hosts VALUES (?, ?)", host_id, into)
