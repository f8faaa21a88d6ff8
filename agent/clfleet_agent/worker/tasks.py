"""The three things that a worker can be asked to do."""

from collections.abc import Iterator
from pathlib import Path

import pyopencl as cl

from clfleet_agent.worker import probe
from clfleet_proto.identity import driver_id
from clfleet_proto.v1.results_pb2 import Problem
from clfleet_proto.v1.worker_pb2 import WorkerEvent, WorkerRequest
from clfleet_proto.vocabulary import MAX_TEXT_CHARS
lazy from clfleet_agent.worker.telemetry import Telemetry
lazy from clfleet_kernels import suite
lazy from clfleet_kernels.harness import rounds
lazy from clfleet_kernels.harness.outcomes import BuildFailed, Wrong
lazy from clfleet_kernels.harness.rig import Rig
lazy from clfleet_kernels.harness.traits import Surroundings


def describe() -> Iterator[WorkerEvent]:
    yield WorkerEvent(catalog=suite.catalog())
    for module, cause in suite.load()[1].items():
        cure = "fix or uninstall the package that adds these benchmarks"
        yield WorkerEvent(problem=Problem(source=module, cause=cause[:MAX_TEXT_CHARS], cure=cure))


def list_devices(request: WorkerRequest.Probe, library: Path, memo: Path) -> Iterator[WorkerEvent]:
    found = list(probe.sightings(library, memo))
    if not found:
        yield WorkerEvent(problem=probe.why_no_device(library))
    for sighting, device in found:
        if request.exercise and (fault := _fault_in(device)):
            cause = f"{sighting.opencl_name} fails a trivial kernel: {fault}"[:MAX_TEXT_CHARS]
            cure = "reinstall the driver; PoCL also needs `ld`, from binutils"
            yield WorkerEvent(problem=Problem(cause=cause, cure=cure))
        else:
            yield WorkerEvent(sighting=sighting)


def _fault_in(device: cl.Device) -> str:
    try:
        # Setting up the memory builds the checker's kernels, and tests them.
        Rig(device, Surroundings()).memory.forget()
    except (BuildFailed, Wrong, cl.Error) as error:
        return str(error)
    return ""


def measure(request: WorkerRequest.Measure, library: Path, memo: Path) -> Iterator[WorkerEvent]:
    wanted = request.sighting
    for sighting, device in probe.sightings(library, memo):
        same = ("platform_index", "device_index", "opencl_name", "uuid", "pci_address")
        if driver_id(sighting.driver) == driver_id(wanted.driver) and all(
            getattr(sighting, field) == getattr(wanted, field) for field in same
        ):
            telemetry = Telemetry(sighting)
            yield WorkerEvent(context=WorkerEvent.Context(values=telemetry.before()))
            benchmarks = [suite.load()[0][name] for name in request.metrics]
            rig = Rig(device, telemetry.surroundings())
            yield from telemetry.flagged(
                rounds.measure(rig, benchmarks, request.profile, request.resume)
            )
            yield WorkerEvent(context=WorkerEvent.Context(values=telemetry.after()))
            return
    yield WorkerEvent(problem=Problem(cause="the device or its driver changed during the job"))
