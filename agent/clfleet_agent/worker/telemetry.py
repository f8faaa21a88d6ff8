"""The circumstances of a run: whatever besides the driver could explain a change."""

import os
import platform
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path

import pyopencl as cl

from clfleet_agent.linux import hardware
from clfleet_agent.worker.sensors import Sensors
from clfleet_kernels.harness.traits import Surroundings
from clfleet_proto.v1.worker_pb2 import Sighting, WorkerEvent
from clfleet_proto.vocabulary import MAX_NAME_CHARS

_DRIVER_VARIABLES = (
    *("POCL_", "CL_CONFIG_", "DPCPP_CPU_", "RUSTICL_", "LP_", "OCLGRIND_", "IGC_", "NEO_"),
    *("CUDA_", "AMD_OCL_", "GPU_", "HSA_", "ROCR_", "PYOPENCL_"),
)
# Paths of this agent's own, and anything that may be a secret, stay on the machine.
_UNRECORDED = (
    "CACHE_DIR",
    "CACHE_PATH",
    "HOME",
    "KEY",
    "TOKEN",
    "SECRET",
    "PASS",
    "AUTH",
    "CREDENTIAL",
)
_MAX_VARIABLES = 64
_SHARING_INTERVAL_S = 0.5


class Telemetry:
    def __init__(self, sighting: Sighting) -> None:
        self._sighting = sighting
        self._sensors = Sensors(sighting)

    def surroundings(self) -> Surroundings:
        return Surroundings(
            host_cache_bytes=hardware.last_cache_bytes(),
            host_free_bytes=hardware.free_memory_bytes(),
            device_free_bytes=self._sensors.free_bytes(),
            cache_folder=Path(os.environ["XDG_CACHE_HOME"]),
        )

    def flagged(self, events: Iterable[WorkerEvent]) -> Iterator[WorkerEvent]:
        """Marks metrics in any of whose rounds the device throttled or was shared."""
        flags: defaultdict[str, set[str]] = defaultdict(set)
        shared, asked_at = False, 0.0
        for event in events:
            result = event.final if event.HasField("final") else event.partial
            if result.metric:
                if time.monotonic() - asked_at > _SHARING_INTERVAL_S:
                    shared, asked_at = self._sensors.is_shared(), time.monotonic()
                flags[result.metric] |= {
                    *["busy"] * shared,
                    *["throttled"] * self._sensors.throttles(),
                }
                result.flags.extend(sorted(flags[result.metric]))
            yield event

    def before(self) -> dict[str, str]:
        variables = sorted(
            key
            for key in os.environ
            if key.startswith(_DRIVER_VARIABLES)
            and key.isidentifier()
            and not any(word in key for word in _UNRECORDED)
        )
        return _known(
            agent=version("clfleet"),
            pyopencl=cl.VERSION_TEXT,
            os_kernel=platform.release(),
            kernel_module=hardware.kernel_module(self._sighting.pci_address),
            cpu_governor=hardware.cpu_governor(),
            load=f"{os.getloadavg()[0]:.2f}",
            **{
                f"env.{key[:80]}": ascii(os.environ[key])[1:-1]
                for key in variables[:_MAX_VARIABLES]
            },
        )

    def after(self) -> dict[str, str]:
        """Read while the device is still warm: an idle one lowers its clocks and its link."""
        return _known(**self._sensors.readings())


def _known(**values: str) -> dict[str, str]:
    return {key: value[:MAX_NAME_CHARS] for key, value in values.items() if value}
