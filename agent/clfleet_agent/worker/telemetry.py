"""The circumstances of a run: whatever besides the driver could explain a change."""

import contextlib
import os
import platform
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyopencl as cl

from clfleet_agent.linux import hardware
from clfleet_kernels.harness.traits import Surroundings
from clfleet_proto.v1.worker_pb2 import Sighting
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


class Telemetry:
    def __init__(self, sighting: Sighting) -> None:
        self._sighting = sighting
        self._card: Any = None
        if sighting.uuid:
            import pynvml

            self._nvml = pynvml
            with contextlib.suppress(pynvml.NVMLError):
                pynvml.nvmlInit()
                self._card = pynvml.nvmlDeviceGetHandleByUUID(sighting.uuid)

    def surroundings(self) -> Surroundings:
        free = self._ask(lambda nvml, card: nvml.nvmlDeviceGetMemoryInfo(card).free)
        total, used = (self._pci(f"mem_info_vram_{name}") for name in ("total", "used"))
        if not free and total and used:
            free = str(int(total) - int(used))
        return Surroundings(
            host_cache_bytes=hardware.last_cache_bytes(),
            host_free_bytes=hardware.free_memory_bytes(),
            device_free_bytes=max(int(free), 1) if free else 0,
            cache_folder=Path(os.environ["XDG_CACHE_HOME"]),
        )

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
        ask = self._ask
        return _known(
            clock_mhz=ask(lambda n, card: n.nvmlDeviceGetClockInfo(card, n.NVML_CLOCK_SM)),
            memory_clock_mhz=ask(lambda n, card: n.nvmlDeviceGetClockInfo(card, n.NVML_CLOCK_MEM)),
            temperature_c=ask(lambda n, card: n.nvmlDeviceGetTemperature(card, 0)),
            power_limit_w=ask(lambda n, card: n.nvmlDeviceGetEnforcedPowerLimit(card) // 1000),
            memory_errors=ask(lambda n, card: n.nvmlDeviceGetTotalEccErrors(card, 1, 0)),
            pcie_speed=self._pci("current_link_speed"),
            pcie_width=self._pci("current_link_width"),
        )

    def _pci(self, name: str) -> str:
        return hardware.pci_attribute(self._sighting.pci_address, name)

    def _ask(self, question: Callable[[Any, Any], object]) -> str:
        if self._card is not None:
            with contextlib.suppress(self._nvml.NVMLError):
                return str(question(self._nvml, self._card))
        return ""


def _known(**values: str) -> dict[str, str]:
    return {key: value[:MAX_NAME_CHARS] for key, value in values.items() if value}
