"""The parts that `collector run --local` brings for its one job: a collector and an agent."""

import asyncio
import contextlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from clfleet_collector import client
from clfleet_collector.folder import DataFolder
from clfleet_collector.remote import Remote
from clfleet_proto import membership
from clfleet_proto.addresses import Address
from clfleet_proto.errors import Failure, Unreachable
from clfleet_proto.files import make_private_folder, try_lock
lazy from clfleet_collector.service import server

_AGENT_GRACE_S = 10
_POLL_S = 0.1


@contextlib.contextmanager
def collector(folder: DataFolder, on_wait: Callable[[], None]) -> Iterator[Remote]:
    """The folder's running collector, or else one on loopback that lasts as long as the block."""
    make_private_folder(folder.path)
    # Another local run's collector may vanish at any moment, so such runs take turns.
    while not (turn := try_lock(folder.path / "local.lock")):
        on_wait()
        time.sleep(_POLL_S)
    with turn, contextlib.ExitStack() as stack:
        if not (remote := client.running(folder)):
            stack.enter_context(_temporary_collector(folder))
            remote = client.running(folder)
        assert remote
        with contextlib.closing(remote):
            yield remote


@contextlib.contextmanager
def _temporary_collector(folder: DataFolder) -> Iterator[None]:
    options = server.Options(Address("127.0.0.1", 0), temporary=True)
    started: Future[Callable[[], object]] = Future()

    async def serve() -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        try:
            await server.serve(
                folder,
                options,
                stop,
                lambda: started.set_result(lambda: loop.call_soon_threadsafe(stop.set)),
            )
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    with server.hold(folder):
        thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
        thread.start()
        request_stop = started.result()
        try:
            yield
        finally:
            if thread.is_alive():
                request_stop()
            thread.join()


@dataclass(frozen=True)
class BorrowedAgent:
    member_id: str
    process: subprocess.Popen[bytes]

    def require_alive(self) -> None:
        if (code := self.process.poll()) is not None:
            raise Failure(f"the local agent ended with code {code}; `agent devices` may say why")


@contextlib.contextmanager
def agent(
    folder: DataFolder, remote: Remote, host: str, arguments: Sequence[str]
) -> Iterator[BorrowedAgent]:
    """An agent that reports as `host`. What it cannot deliver comes from its spool next time."""
    member = remote.borrow(host)
    state = folder.path / "local" / member.host_id
    make_private_folder(state)
    membership.save(member, state / membership.FILE_NAME)
    command = [sys.executable, "-P", "-m", "clfleet_agent", "serve", "--attached"]
    process = subprocess.Popen(
        [*command, f"--state={state}", *arguments],
        env={"CLFLEET_CACHE": str(folder.path / "local" / "cache"), **os.environ},
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield BorrowedAgent(member.member_id, process)
    finally:
        process.terminate()
        try:
            process.wait(_AGENT_GRACE_S)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        (state / membership.FILE_NAME).unlink()
        with contextlib.suppress(Unreachable):
            remote.release(member.member_id)
