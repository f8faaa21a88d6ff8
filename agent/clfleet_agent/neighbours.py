"""Whether someone else needs the machine."""

import asyncio
import contextlib
import time
from dataclasses import dataclass

from clfleet_agent.discovery import Found
from clfleet_agent.linux import hardware, load, processes
from clfleet_agent.state import State
from clfleet_agent.workers import WorkerDied, Workers
from clfleet_proto.files import write_durably
from clfleet_proto.table import iso_time
from clfleet_proto.v1.worker_pb2 import WorkerEvent, WorkerRequest
from clfleet_proto.vocabulary import MAX_NAME_CHARS

_COMMAND_TIMEOUT_S = 20
_LOAD_SAMPLE_S = 0.3


def pause(state: State, why: str, duration_s: int) -> str:
    """The file has the end in Unix seconds, or 0, and then the words. Returns the words."""
    until = int(time.time()) + duration_s if duration_s else 0
    words = "paused by its owner" + f" until {iso_time(until * 1000)[:16]}Z" * bool(until)
    words += f": {why[:MAX_NAME_CHARS]}" * bool(why)
    # Not private, since root may write it for the agent's user to read.
    write_durably(state.pause_file, f"{until} {words}".encode(), private=False)
    state.pause_file.chmod(0o644)
    return words


@dataclass(frozen=True)
class Neighbours:
    """Each question is answered with the reason to wait, or with nothing."""

    state: State
    workers: Workers
    busy_command: str = ""

    def paused(self) -> str:
        if not self.state.pause_file.exists():
            return ""
        until, _, words = hardware.read(self.state.pause_file).partition(" ")
        over = until.isdecimal() and 0 < int(until) <= time.time()
        return "" if over else words or "paused by its owner"

    async def machine_in_use(self) -> str:
        """A command that cannot tell is taken to say yes."""
        if not self.busy_command:
            return ""
        nowhere = asyncio.subprocess.DEVNULL
        process = await asyncio.create_subprocess_shell(
            self.busy_command, stdin=nowhere, stdout=nowhere, start_new_session=True
        )
        try:
            code = await asyncio.wait_for(process.wait(), _COMMAND_TIMEOUT_S)
        except TimeoutError:
            return f"--busy-command gave no answer in {_COMMAND_TIMEOUT_S} s"
        finally:
            processes.kill_group(process.pid)
            await process.wait()
        answers = {0: "--busy-command says that the machine is in use", 1: ""}
        return answers.get(code, f"--busy-command failed with exit code {code}")

    async def device_in_use(self, found: Found) -> str:
        if not (found.sighting.uuid or found.sighting.pci_address):
            return ""
        events: list[WorkerEvent] = []
        with contextlib.suppress(WorkerDied):
            await self.workers.ask(WorkerRequest(glance=found.sighting), events.append)
        return f"{found.target.device.name} {events[0].problem.cause}" if events else ""

    async def in_the_way(self, found: Found) -> str:
        meter = load.Meter()
        await asyncio.sleep(_LOAD_SAMPLE_S)
        if load.is_in_the_way(meter.others_cores(), found.target.device.type):
            return "others are using the CPU"
        return await self.machine_in_use() or await self.device_in_use(found)
