"""What a device says of itself outside OpenCL: through NVML where that knows it, else sysfs."""

import contextlib
from collections.abc import Callable
from typing import Any

lazy import pynvml

from clfleet_agent.linux import hardware
from clfleet_proto.v1.worker_pb2 import Sighting

# A desktop's compositor stays below this.
_BUSY_PCT = 15
# NVML's reasons: the power cap, hardware slowdown, both thermal slowdowns, and the power brake.
_THROTTLE_REASONS = 0x4 | 0x8 | 0x20 | 0x40 | 0x80


class Sensors:
    def __init__(self, sighting: Sighting) -> None:
        self._sighting = sighting
        self._throttle_count = hardware.cpu_throttle_count()
        self._card: Any = None
        if sighting.uuid:
            with contextlib.suppress(pynvml.NVMLError):
                pynvml.nvmlInit()
                self._card = pynvml.nvmlDeviceGetHandleByUUID(sighting.uuid)

    def others_use(self) -> str:
        """Asked while nothing of the agent's is on the device."""
        if self._programs():
            return "has another program on it"
        # NVML's own figure lags by up to a second, and would show the agent's last run.
        busy_pct = self._pci("gpu_busy_percent")
        if self._ask(lambda card: pynvml.nvmlDeviceGetGraphicsRunningProcesses(card)):
            busy_pct = str(self._ask(lambda card: pynvml.nvmlDeviceGetUtilizationRates(card).gpu))
        return "is busy" if busy_pct.isdigit() and int(busy_pct) > _BUSY_PCT else ""

    def is_shared(self) -> bool:
        """Asked by a worker that is on the device itself."""
        return self._programs() > 1

    def throttles(self) -> bool:
        """Now, or since this was last asked."""
        if self._sighting.type == "cpu":
            before, self._throttle_count = self._throttle_count, hardware.cpu_throttle_count()
            return before != self._throttle_count
        reasons = self._ask(lambda card: pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(card))
        return bool((reasons or 0) & _THROTTLE_REASONS)

    def free_bytes(self) -> int:
        """0 is unknown."""
        free = self._ask(lambda card: pynvml.nvmlDeviceGetMemoryInfo(card).free)
        total, used = (self._pci(f"mem_info_vram_{name}") for name in ("total", "used"))
        if free is None and total and used:
            free = int(total) - int(used)
        return 0 if free is None else max(int(free), 1)

    def readings(self) -> dict[str, str]:
        sighting, ask = self._sighting, self._ask
        by_nvml = {
            "clock_mhz": ask(
                lambda card: pynvml.nvmlDeviceGetClockInfo(card, pynvml.NVML_CLOCK_SM)
            ),
            "memory_clock_mhz": ask(
                lambda card: pynvml.nvmlDeviceGetClockInfo(card, pynvml.NVML_CLOCK_MEM)
            ),
            "temperature_c": ask(lambda card: pynvml.nvmlDeviceGetTemperature(card, 0)),
            "power_limit_w": ask(lambda card: pynvml.nvmlDeviceGetEnforcedPowerLimit(card) // 1000),
            "memory_errors": ask(lambda card: pynvml.nvmlDeviceGetTotalEccErrors(card, 1, 0)),
            "pcie_width": ask(lambda card: pynvml.nvmlDeviceGetCurrPcieLinkWidth(card)),
        }
        known = sighting.pci_address or sighting.type == "cpu"
        by_sysfs = hardware.sensors(sighting.pci_address) if known else {}
        return by_sysfs | {key: str(value) for key, value in by_nvml.items() if value is not None}

    def _programs(self) -> int:
        # Counted, since process ids mean nothing across containers.
        return len(self._ask(lambda card: pynvml.nvmlDeviceGetComputeRunningProcesses(card)) or ())

    def _pci(self, name: str) -> str:
        return hardware.pci_attribute(self._sighting.pci_address, name)

    def _ask(self, question: Callable[[Any], Any]) -> Any:
        if self._card is not None:
            with contextlib.suppress(pynvml.NVMLError):
                return question(self._card)
        return None
