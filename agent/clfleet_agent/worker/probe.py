"""Listing the devices of the one driver that this process has loaded."""

import ctypes
import struct
import uuid
from collections.abc import Iterator
from pathlib import Path

import pyopencl as cl

from clfleet_agent.linux import hardware, libraries
from clfleet_agent.worker.fingerprint import identify
from clfleet_proto.v1.results_pb2 import Driver, Problem
from clfleet_proto.v1.worker_pb2 import Sighting

# pyopencl has no constants for these.
_DEVICE_UUID_KHR, _DEVICE_PCI_BUS_INFO_KHR = 0x106A, 0x410F
_TYPES: dict[int, str] = {cl.device_type.GPU: "gpu", cl.device_type.CPU: "cpu"}


def sightings(main_library: Path, memo_folder: Path) -> Iterator[tuple[Sighting, cl.Device]]:
    listed = [(platform, _devices(platform)) for platform in _platforms()]
    if not any(devices for _, devices in listed):
        return
    files = sorted(libraries.driver_files(main_library))
    parts = {path.name: identify(path, memo_folder) for path in files}
    for platform_index, (platform, devices) in enumerate(listed):
        for device_index, device in enumerate(devices):
            driver = Driver(
                platform=platform.name.strip(),
                version=device.driver_version.strip(),
                parts={"platform_version": " ".join(platform.version.split()), **parts},
            )
            sighting = Sighting(
                driver=driver,
                platform_index=platform_index,
                device_index=device_index,
                type=_TYPES.get(device.type & ~cl.device_type.DEFAULT, "accelerator"),
                opencl_name=" ".join(device.name.split()),
                uuid=_uuid(device),
                pci_address=_pci_address(device),
                details=_details(device),
            )
            yield sighting, device


def why_no_device(main_library: Path) -> Problem:
    name, module = main_library.name, hardware.nvidia_module_version()
    if name.startswith("libnvidia") and module and not name.endswith(module):
        cause = f"{name} does not match the loaded kernel module, {module}"
        return Problem(cause=cause, cure="reboot, to finish the driver upgrade")
    if name.startswith("libRusticl"):
        return Problem(
            cause="lists no device", cure="set RUSTICL_ENABLE to use it", commonplace=True
        )
    cure = "if it should, check that this user is in the groups render and video"
    return Problem(cause="lists no device", cure=cure, commonplace=name.startswith("libMesa"))


def _platforms() -> list[cl.Platform]:
    try:
        return list(cl.get_platforms())
    except cl.LogicError:
        return []


def _devices(platform: cl.Platform) -> list[cl.Device]:
    try:
        return list(platform.get_devices())
    except cl.Error:
        return []


def _raw_info(device: cl.Device, extension: str, name: int) -> bytes | None:
    """A 16-byte answer, unless the driver has none or, as PoCL does, answers with zeros."""
    if extension not in device.extensions.split():
        return None
    answer = ctypes.create_string_buffer(16)
    get_info = ctypes.CDLL(cl._cl.__file__).clGetDeviceInfo
    status = get_info(ctypes.c_void_p(device.int_ptr), name, ctypes.c_size_t(16), answer, None)
    return answer.raw if status == 0 and any(answer.raw) else None


def _uuid(device: cl.Device) -> str:
    """Only NVIDIA's is known to be the card's own. Others derive theirs from its type or slot."""
    if device.platform.name != "NVIDIA CUDA":
        return ""
    raw = _raw_info(device, "cl_khr_device_uuid", _DEVICE_UUID_KHR)
    return f"GPU-{uuid.UUID(bytes=raw)}" if raw else ""


def _pci_address(device: cl.Device) -> str:
    if raw := _raw_info(device, "cl_khr_pci_bus_info", _DEVICE_PCI_BUS_INFO_KHR):
        return "{:04x}:{:02x}:{:02x}.{:x}".format(*struct.unpack("4I", raw))
    if _is_amd_gpu(device):
        place = device.topology_amd
        return f"0000:{place.bus & 0xFF:02x}:{place.device:02x}.{place.function:x}"
    return ""


def _is_amd_gpu(device: cl.Device) -> bool:
    return (
        "cl_amd_device_attribute_query" in device.extensions and device.type == cl.device_type.GPU
    )


def _details(device: cl.Device) -> dict[str, str]:
    details = {
        "opencl_name": device.name,
        "opencl_version": device.version,
        "vendor": device.vendor,
        "compute_units": device.max_compute_units,
        "clock_mhz": device.max_clock_frequency,
        "memory_mib": device.global_mem_size // 2**20,
        "board_name": device.board_name_amd if _is_amd_gpu(device) else "",
    }
    return {key: str(value).strip() for key, value in details.items() if value}
