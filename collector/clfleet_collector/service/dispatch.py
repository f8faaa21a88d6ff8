"""Deciding who does a job, handing it out, and following it."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence

from clfleet_collector.queries.selection import names_devices, names_drivers, resolve
from clfleet_collector.service.hub import Hub
from clfleet_collector.store.jobs import TaskRow, Tasks, Terms
from clfleet_collector.store.members import Member
from clfleet_collector.store.results import Connection
from clfleet_collector.store.tables import host_names
from clfleet_proto import globs, models
from clfleet_proto.console.text import some_of
from clfleet_proto.errors import BadInput
from clfleet_proto.plans import planned_metrics
from clfleet_proto.v1.admin_pb2 import JobRequest, JobUpdate, Selector, Submitted, Task
from clfleet_proto.v1.fleet_pb2 import CollectorMessage, Job
from clfleet_proto.v1.results_pb2 import Catalog, Plan
from clfleet_proto.vocabulary import OPEN_TASK_STATES

_POLL_S = 0.05
# Watching a larger job looks less often, so that it costs the same.
_POLL_S_PER_TASK = 2e-4
_SIGN_OF_LIFE_S = 0.5
_METRICS_NAMED = 12


async def submit(hub: Hub, request: JobRequest) -> Submitted:
    models.JobRequest.check(request)
    if request.member_id:
        while request.member_id not in hub.sessions:
            await asyncio.sleep(_POLL_S / 5)
        agents = [hub.sessions[request.member_id].member]
    elif not (agents := hub.members.fleet()):
        raise BadInput("no agent has joined; run `collector invite`, or `collector run --local`")
    tasks = await hub.read(lambda connection: choose(connection, request.selector, agents))
    if not tasks:
        raise BadInput(
            "no agent has a device that fits all selectors; see `collector query devices`"
        )
    require_known(request.plan, hub.members.catalogs({agent.id for agent in tasks}))
    job_id = launch(hub, Terms(request.plan, request.ttl_s, force=request.force), tasks)
    return Submitted(job_id=job_id, hosts=len(tasks))


def launch(hub: Hub, terms: Terms, tasks: Tasks) -> str:
    job_id = hub.jobs.create(terms, tasks)
    for agent in tasks:
        if session := hub.sessions.get(agent.id):
            for job in hub.jobs.open_for(agent.id):
                if job.id == job_id:
                    session.outbox.put_nowait(CollectorMessage(job=job))
    return job_id


def cancel(hub: Hub, tasks: Sequence[TaskRow]) -> None:
    """An agent that is offline learns of it from its next welcome."""
    hub.jobs.end([(task.job_id, task.member_id) for task in tasks], "cancelled")
    for task in tasks:
        if session := hub.sessions.get(task.member_id):
            session.outbox.put_nowait(CollectorMessage(cancel=task.job_id))


def lacking(hub: Hub, job_id: str, member_id: str) -> str:
    """Words on the job's metrics that other agents have and this one has not."""
    catalogs, plan = hub.members.catalogs(None), hub.jobs.plan_of(job_id)
    if len(catalogs) < 2 or not plan.profile or not (own := hub.members.catalogs([member_id])):
        return ""
    wanted = {metric.name for catalog in catalogs for metric in planned_metrics(plan, catalog)}
    names = sorted(wanted - {metric.name for metric in own[0].metrics})
    return f"its suite, version {own[0].suite}, lacks {some_of(names, _METRICS_NAMED)}" * bool(
        names
    )


def choose(
    connection: Connection, selector: Selector, agents: Sequence[Member]
) -> dict[Member, list[Job.Choice]]:
    selection = resolve(connection, selector)
    if not names_devices(selector):
        return {agent: [] for agent in agents if selection.has_host(agent.host_id)}
    rows = connection.execute(
        "SELECT i.host_id, locator, driver_id FROM store.inventory i"
        " JOIN store.devices USING (device_key) JOIN store.drivers USING (driver_key)"
        f" WHERE {selection.devices()}"
    ).fetchall()
    choices = defaultdict(list)
    for host_id, locator, driver_id in rows:
        driver_id = driver_id if names_drivers(selector) else ""
        choices[host_id].append(Job.Choice(locator=locator, driver_id=driver_id))
    return {agent: choices[agent.host_id] for agent in agents if agent.host_id in choices}


def require_known(plan: Plan, catalogs: Sequence[Catalog]) -> None:
    if not catalogs:
        return
    names = {metric.name for catalog in catalogs for metric in catalog.metrics}
    globs.choose("metric", plan.metrics, names, "agent bench --list")
    suites = sorted({catalog.suite for catalog in catalogs})
    if plan.suite not in ("", *suites):
        raise BadInput(f"no agent has suite {plan.suite!r}; choose {' or '.join(suites)}")


async def watch(hub: Hub, job_id: str) -> AsyncIterator[JobUpdate]:
    """Yield changes until no task is open."""
    names, told, quiet_s = await hub.read(host_names), dict[str, Task](), 0.0
    while True:
        tasks = {}
        for row in hub.jobs.tasks(job_id):
            session = hub.sessions.get(row.member_id)
            task = tasks[row.member_id] = Task(
                host=names.get(row.host_id, row.host_id),
                state=row.state,
                note=row.note,
                online=session is not None,
            )
            if session and session.progress.job_id == job_id and not session.progress.deferred:
                task.fraction, task.activity = session.progress.fraction, session.progress.activity
        if not tasks:
            raise BadInput(f"there is no job {job_id!r}; see `collector query jobs`")
        changed = [task for member_id, task in tasks.items() if told.get(member_id) != task]
        if changed or quiet_s >= _SIGN_OF_LIFE_S:
            yield JobUpdate(tasks=changed)
            told, quiet_s = tasks, 0
        if not any(task.state in OPEN_TASK_STATES for task in tasks.values()):
            return
        pause_s = max(_POLL_S, len(tasks) * _POLL_S_PER_TASK)
        quiet_s += pause_s
        await asyncio.sleep(pause_s)
