"""Jobs that an agent's equipment calls for: a baseline, or runs after a driver change."""

import json
import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterable

from clfleet_collector.service import dispatch
from clfleet_collector.service.hub import Hub
from clfleet_collector.store.jobs import Tasks, Terms
from clfleet_collector.store.members import Member
from clfleet_collector.store.results import Connection
from clfleet_proto.identity import driver_id
from clfleet_proto.v1.fleet_pb2 import Job
from clfleet_proto.v1.results_pb2 import Inventory, Plan

log = logging.getLogger(__name__)

DRIVER_CHANGE, CONFIRMATION = "driver change", "confirmation"
# A before cannot be made up for later, so it gets more than the first look at an after.
_BASELINE_RUNS, FIRST_RUNS = 5, 3
_CONTROL_HOSTS = 4
_TTL_S = 7 * 86400
# A control that runs much later says nothing about the hour of the change.
_CONTROL_TTL_S = 6 * 3600
_CONTROL_FRESH_S = 3600


def terms(repeat: int, origin: str, subject: str = "") -> Terms:
    ttl_s = _CONTROL_TTL_S if origin == "control" else _TTL_S
    return Terms(Plan(profile="standard", repeat=repeat), ttl_s, origin, subject)


def on_equipment(hub: Hub, member: Member, inventory: Inventory) -> set[tuple[str, str]]:
    """Returns the locators whose driver was replaced, each with the old driver's id."""
    standing = hub.members.standing(member.id)
    if not standing or standing.expires:
        return set()
    known = json.loads(standing.equipment or '{"suite": "", "drivers": {}}')
    present = defaultdict(list)
    for target in inventory.targets:
        present[json.dumps([target.device.locator, target.driver.platform])].append(
            driver_id(target.driver)
        )
    changed, fresh, replaced = [], [], set()
    for slot, drivers in present.items():
        locator, earlier = json.loads(slot)[0], set(known["drivers"].get(slot, ()))
        for driver in drivers:
            choice = Job.Choice(locator=locator, driver_id=driver)
            if driver not in earlier and earlier - set(drivers):
                changed.append(choice)
                replaced |= {(locator, old) for old in earlier - set(drivers)}
            elif driver not in earlier or known["suite"] != standing.suite:
                fresh.append(choice)
    # A platform that is broken just now is remembered, since it may come back changed.
    equipment = json.dumps({"suite": standing.suite, "drivers": known["drivers"] | present})
    if equipment != standing.equipment:
        with hub.control:
            hub.members.note_equipment(member.id, equipment)
            if changed:
                log.info("%s has a new driver; measuring it", standing.name)
                dispatch.launch(hub, terms(FIRST_RUNS, DRIVER_CHANGE), {member: changed})
            if fresh and standing.takes_baselines:
                dispatch.launch(hub, terms(_BASELINE_RUNS, "baseline"), {member: fresh})
    return replaced


def _holders(connection: Connection, model: str, driver: str) -> list[tuple[str, str]]:
    """Devices of the model that have the driver and a past under it, the longest past first."""
    return connection.execute(
        "SELECT i.host_id, locator FROM store.inventory i JOIN store.devices USING (device_key)"
        " JOIN store.drivers USING (driver_key) JOIN store.runs USING (device_key, driver_key)"
        " WHERE model = ? AND driver_id = ? GROUP BY ALL ORDER BY count(*) DESC, 1, 2",
        [model, driver],
    ).fetchall()


def online_tasks(
    hub: Hub, devices: Iterable[tuple[str, str]], driver: str, hosts: int, but: Collection[str]
) -> Tasks:
    """For devices given as host and locator, those of the first few hosts that are online."""
    agents = {
        a.host_id: a for a in hub.members.fleet() if a.id in hub.sessions and a.host_id not in but
    }
    tasks: dict[Member, list[Job.Choice]] = {}
    for host_id, locator in devices:
        if (agent := agents.get(host_id)) and (agent in tasks or len(tasks) < hosts):
            tasks.setdefault(agent, []).append(Job.Choice(locator=locator, driver_id=driver))
    return tasks


async def run_controls(
    hub: Hub, model: str, old_driver: str, repeat: int, but: Collection[str]
) -> None:
    """On a few hosts that kept the old driver, unless some have just been asked to."""
    subject = f"{model} {old_driver} {repeat}"
    holders = await hub.read(lambda connection: _holders(connection, model, old_driver))
    if any(task.created > time.time() - _CONTROL_FRESH_S for task in hub.jobs.tasks_about(subject)):
        return
    if tasks := online_tasks(hub, holders, old_driver, _CONTROL_HOSTS, but):
        dispatch.launch(hub, terms(repeat, "control", subject), tasks)


async def on_replaced(hub: Hub, member: Member, replaced: Collection[tuple[str, str]]) -> None:
    query = "SELECT locator, model FROM store.devices WHERE host_id = ?"
    models = dict(await hub.read(lambda c: c.execute(query, [member.host_id]).fetchall()))
    for model, old_driver in sorted({(models[locator], old) for locator, old in replaced}):
        await run_controls(hub, model, old_driver, FIRST_RUNS, but=[member.host_id])
