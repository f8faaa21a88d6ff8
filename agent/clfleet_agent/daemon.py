"""`agent serve`: the link, the jobs and the lookout, side by side until a signal or a refusal."""

import asyncio
import logging
import signal
from typing import NamedTuple

from clfleet_agent import lineage, lookout
from clfleet_agent.discovery import Discovery
from clfleet_agent.jobs import Jobs
from clfleet_agent.link import Link
from clfleet_agent.neighbours import Neighbours
from clfleet_agent.spool import Spool
from clfleet_agent.state import State
from clfleet_proto.v1.fleet_pb2 import Membership

log = logging.getLogger(__name__)


class Options(NamedTuple):
    once: bool
    busy_command: str
    settle_s: float


async def serve(state: State, member: Membership, discovery: Discovery, options: Options) -> None:
    work = asyncio.create_task(_serve(state, member, discovery, options))
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, work.cancel)
    try:
        await work
    except asyncio.CancelledError:
        log.info("stopped")
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def _serve(state: State, member: Membership, discovery: Discovery, options: Options) -> None:
    spool = Spool(state.spool_folder)
    machine = await discovery.survey()
    log.info("serving as %s", member.name)
    lookout.describe(machine)
    neighbours = Neighbours(state, discovery.workers, options.busy_command)
    watcher = lookout.Lookout(discovery, neighbours, machine, options.settle_s)
    jobs = Jobs(watcher, spool, once=options.once)
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(jobs.work()), group.create_task(watcher.watch())]
        await Link(state, member, lineage.advance(state), spool, jobs, options.once).keep()
        for task in tasks:
            task.cancel()
