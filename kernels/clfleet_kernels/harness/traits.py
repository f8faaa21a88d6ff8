"""What the harness and the benchmarks need to know about a device, and which of it to believe."""

from dataclasses import dataclass
from pathlib import Path

import pyopencl as cl

KIB, MIB, GIB = 2**10, 2**20, 2**30
# Rusticl 22 silently ends any loop at 65,535 rounds, so no kernel loops longer than this.
MAX_LOOP_ROUNDS = 2**15

# GPUs under-report their caches (the H100 says 4 MB of its 50). None so far has a cache above
# a hundredth of its memory, or above this.
_LARGEST_GPU_CACHE_BYTES = 256 * MIB


@dataclass(frozen=True)
class Surroundings:
    """What the operating system knows and OpenCL does not. 0 is unknown."""

    host_cache_bytes: int = 0
    host_free_bytes: int = 0
    device_free_bytes: int = 0
    # Belongs to this driver's fingerprint alone.
    cache_folder: Path | None = None


@dataclass(frozen=True)
class Traits:
    is_cpu: bool
    # A simulator such as Oclgrind checks kernels rather than times them: it gets tiny sizes.
    is_simulator: bool
    takes_ptx: bool
    units: int
    # The group size of ordinary kernels: 256 where the device allows it.
    group: int
    # No cache between the device and its memory is larger.
    cache_bound_bytes: int
    # Half of what is free, since others may need some too.
    budget_bytes: int
    max_buffer_bytes: int


def floor_power_of_two(number: float) -> int:
    return 1 << max(0, int(number).bit_length() - 1)


def ceil_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


def traits_of(device: cl.Device, surroundings: Surroundings, largest_group: int) -> Traits:
    is_cpu = device.type & ~cl.device_type.DEFAULT == cl.device_type.CPU
    if is_cpu or device.host_unified_memory:
        hidden_cache, free = surroundings.host_cache_bytes, surroundings.host_free_bytes
    else:
        hidden_cache = min(device.global_mem_size // 100, _LARGEST_GPU_CACHE_BYTES)
        free = surroundings.device_free_bytes
    budget = min(device.global_mem_size, free or device.global_mem_size) // 2
    return Traits(
        is_cpu=is_cpu,
        is_simulator=device.platform.name == "Oclgrind",
        takes_ptx=device.platform.name == "NVIDIA CUDA",
        units=device.max_compute_units,
        group=floor_power_of_two(min(256, largest_group)),
        cache_bound_bytes=max(device.global_mem_cache_size, hidden_cache),
        budget_bytes=budget,
        max_buffer_bytes=min(device.max_mem_alloc_size, budget),
    )
