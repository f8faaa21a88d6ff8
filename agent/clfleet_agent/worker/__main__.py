"""Reads one request from its input, and writes events, each after its length, to its output."""

import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from clfleet_agent.linux import hardware, libraries, processes
from clfleet_proto.v1.results_pb2 import Problem
from clfleet_proto.v1.worker_pb2 import WorkerEvent, WorkerRequest
lazy from clfleet_agent.worker import tasks
lazy from clfleet_agent.worker.sensors import Sensors


def _events(request: WorkerRequest, memo_folder: Path) -> Iterator[WorkerEvent]:
    if request.HasField("describe"):
        yield from tasks.describe()
        return
    if request.HasField("glance"):
        if use := Sensors(request.glance).others_use():
            yield WorkerEvent(problem=Problem(cause=use))
        return
    processes.keep_to(hardware.pci_local_cpus(request.measure.sighting.pci_address))
    try:
        # Before numpy, which would bring in a libstdc++ that may be too old for the driver.
        library = libraries.load(os.environ["OCL_ICD_VENDORS"])
    except OSError as error:
        cure = "reinstall the driver, or remove its registration"
        yield WorkerEvent(problem=Problem(cause=f"does not load: {error}", cure=cure))
        return
    if request.HasField("probe"):
        yield WorkerEvent(file=str(library))
        yield from tasks.list_devices(request.probe, library.resolve(), memo_folder)
        yield from (WorkerEvent(file=str(f)) for f in libraries.driver_files(library.resolve()))
    else:
        yield from tasks.measure(request.measure, library.resolve(), memo_folder)


def main() -> None:
    processes.die_with_parent(signal.SIGKILL)
    processes.forgo_core_dumps()
    # Drivers print where they like, so the events get the pipe to themselves.
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    request = WorkerRequest.FromString(sys.stdin.buffer.read())
    for event in _events(request, Path(sys.argv[1])):
        body = event.SerializeToString()
        pipe.write(len(body).to_bytes(4, "big") + body)
        pipe.flush()
    # Drivers crash and hang in their exit handlers.
    os._exit(0)


main()
