"""`agent serve`: the link and the jobs, side by side until a signal or a refusal."""

import asyncio
import logging
import signal

from clfleet_agent.discovery import Discovery
from clfleet_agent.jobs import Jobs
from clfleet_agent.link import stay_linked
from clfleet_agent.spool import Spool
from clfleet_agent.state import State
from clfleet_proto.v1.fleet_pb2 import Membership

log = logging.getLogger(__name__)


async def serve(state: State, member: Membership, discovery: Discovery, *, once: bool) -> None:
    work = asyncio.create_task(_serve(state, member, discovery, once))
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, work.cancel)
    try:
        await work
    except asyncio.CancelledError:
        log.info("stopped")
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def _serve(state: State, member: Membership, discovery: Discovery, once: bool) -> None:
    spool = Spool(state.spool_folder)
    machine = await discovery.survey()
    log.info("serving as %s", member.name)
    for found in machine.found:
        log.info("found %s: %s", found.title, found.target.device.model)
    for problem in machine.problems:
        log.info("%s: %s; %s", problem.source, problem.cause, problem.cure)
    if not machine.found:
        log.info("no OpenCL device; staying up, and looking again before each job")
    jobs = Jobs(discovery, spool, machine)
    async with asyncio.TaskGroup() as group:
        worker = group.create_task(jobs.work())
        await stay_linked(member.access, spool, jobs, once=once)
        worker.cancel()
