"""Starting the schedules' jobs, and ending jobs that are overdue."""

import logging
import time
from functools import partial

from tzlocal import get_localzone_name

from clfleet_collector.service import dispatch
from clfleet_collector.service.hub import Hub
from clfleet_collector.store.control import set_setting, setting
from clfleet_collector.store.jobs import Tasks, Terms
from clfleet_collector.store.schedules import Schedules, next_due
from clfleet_proto.errors import BadInput
from clfleet_proto.v1.admin_pb2 import Schedule
from clfleet_proto.v1.results_pb2 import Plan

log = logging.getLogger(__name__)

_WEEKLY_MADE = "weekly_schedule_made"


def start_weekly(hub: Hub) -> None:
    """Once in a store's life, so that removing it lasts."""
    schedules = Schedules(hub.control)
    if not setting(hub.control, _WEEKLY_MADE):
        weekly = Schedule(
            name="weekly", cron="0 3 * * sun", plan=Plan(profile="standard", repeat=1)
        )
        weekly.time_zone, weekly.spread_s = get_localzone_name() or "UTC", 2 * 3600
        if all(schedule.name != weekly.name for schedule, _ in schedules.all()):
            schedules.add(weekly, time.time())
        set_setting(hub.control, _WEEKLY_MADE, "yes")
    for schedule, _ in schedules.all():
        name = schedule.name
        log.info(
            "schedule %s: %s, %s; `collector schedule remove %s` ends it",
            name,
            schedule.cron,
            schedule.time_zone,
            name,
        )


async def tick(hub: Hub) -> None:
    schedules, now = Schedules(hub.control), time.time()
    hub.jobs.expire(hub.sessions)
    for schedule, due in schedules.all():
        if due > now:
            continue
        # From now and not from when it was due, so that all the times that were missed make one.
        following = next_due(schedule, now)
        tasks = await _tasks(hub, schedule)
        with hub.control:
            schedules.postpone(schedule.name, following)
            if tasks:
                # A host that stays offline has one such job waiting at any time.
                ttl_s = max(following - now, (next_due(schedule, following) - following) / 2)
                spread_s = min(schedule.spread_s, ttl_s / 2)
                dispatch.launch(
                    hub,
                    Terms(schedule.plan, ttl_s, "schedule", schedule.name, spread_s=spread_s),
                    tasks,
                )


async def _tasks(hub: Hub, schedule: Schedule) -> Tasks:
    behind = {
        task.member_id
        for task in hub.jobs.open_tasks()
        if task.subject == schedule.name and task.member_id in hub.sessions
    }
    agents = [agent for agent in hub.members.fleet() if agent.id not in behind]
    try:
        return await hub.read(partial(dispatch.choose, selector=schedule.selector, agents=agents))
    except BadInput as error:
        log.warning("schedule %s: %s", schedule.name, error)
        return {}
