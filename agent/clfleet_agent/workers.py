"""Starting a worker process, reading its events, and making sure that it ends."""

import asyncio
import contextlib
import os
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from clfleet_agent.linux import processes, registry
from clfleet_proto.files import make_private_folder
from clfleet_proto.v1.worker_pb2 import WorkerEvent, WorkerRequest

# One step builds, tunes and samples one metric; eight idle GPUs can take half of this to wake.
STEP_TIMEOUT_S = 60.0
# A process that is stuck in a driver may outlive SIGKILL.
_REAP_TIMEOUT_S = 5
_THAW_S = 0.2
_LAST_WORDS_BYTES = 600
_CACHE_KEEP_S = 30 * 86400
_CACHE_MAX_BYTES = 2**29
# PoCL leaves a file behind at each start, and pyopencl at each failed build.
_LITTER = ("tempfile_*", "tmp*.cl")


class WorkerDied(Exception):
    """It crashed, or exited with an error."""


class WorkerHung(WorkerDied):
    """It fell silent, and was killed."""


@dataclass(frozen=True)
class Workers:
    # Holds a kernel cache per driver fingerprint, so that no cache outlives its driver.
    cache_folder: Path
    step_timeout_s: float = STEP_TIMEOUT_S

    async def ask(
        self,
        request: WorkerRequest,
        on_event: Callable[[WorkerEvent], None],
        library: str = "",
        cache_name: str = "discovery",
    ) -> None:
        cache, memo = self.cache_folder / cache_name, self.cache_folder / "discovery"
        for folder in (cache, memo):
            make_private_folder(folder)
            os.utime(folder)
        with tempfile.TemporaryFile(dir=cache) as log:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-Wignore", "-m", "clfleet_agent.worker", memo),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                env=registry.environment(library, cache),
                start_new_session=True,
            )
            try:
                code = await self._converse(process, request, on_event)
            except TimeoutError:
                raise WorkerHung(f"no answer for {self.step_timeout_s:g} s") from None
            finally:
                processes.kill_group(process.pid)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(process.communicate(), _REAP_TIMEOUT_S)
            if code:
                how = f"exit code {code}" if code > 0 else signal.strsignal(-code)
                raise WorkerDied(f"the worker died ({how}){_last_words(log)}")

    async def _converse(
        self,
        process: asyncio.subprocess.Process,
        request: WorkerRequest,
        on_event: Callable[[WorkerEvent], None],
    ) -> int:
        assert process.stdin and process.stdout
        process.stdin.write(request.SerializeToString())
        process.stdin.close()
        while True:
            try:
                length = int.from_bytes(await self._read(process.stdout, 4), "big")
                body = await self._read(process.stdout, length)
            except asyncio.IncompleteReadError:
                return await asyncio.wait_for(process.wait(), self.step_timeout_s)
            on_event(WorkerEvent.FromString(body))

    async def _read(self, pipe: asyncio.StreamReader, size: int) -> bytes:
        try:
            async with asyncio.timeout(self.step_timeout_s):
                return await pipe.readexactly(size)
        except TimeoutError:
            # It may be this process that was frozen, with the answer waiting.
            async with asyncio.timeout(_THAW_S):
                return await pipe.readexactly(size)

    def prune_caches(self) -> None:
        """Drop litter, the caches of drivers long gone, and any that has grown out of bounds."""
        for file in [*self.cache_folder.glob(f"*/{kind}") for kind in _LITTER]:
            # A younger one may be another worker's, in use.
            with contextlib.suppress(OSError):
                if time.time() - file.stat().st_mtime > self.step_timeout_s:
                    file.unlink()
        for cache in self.cache_folder.glob("[0-9a-f]" * 16):
            with contextlib.suppress(FileNotFoundError):
                size = sum(file.lstat().st_size for file in cache.rglob("*"))
                if size > _CACHE_MAX_BYTES or time.time() - cache.stat().st_mtime > _CACHE_KEEP_S:
                    shutil.rmtree(cache, ignore_errors=True)


def _last_words(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES))
    lines = log.read().decode(errors="replace").strip().splitlines()
    return f" after printing: {lines[-1].strip()}" if lines else ""
