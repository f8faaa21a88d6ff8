"""Settling which of the drivers' sightings are the same piece of hardware, and what it is."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from clfleet_agent.linux import hardware
from clfleet_proto.identity import driver_id
from clfleet_proto.v1.results_pb2 import Device
from clfleet_proto.v1.worker_pb2 import Sighting

# Mesa's "(radeonsi, DRM 3.64, 7.0.5)", trademark signs, and ROCm's ":sramecc+:xnack-".
_UNSTABLE = re.compile(r"\s*\([^()]*(DRM|LLVM)[^()]*\)|\((R|TM)\)|(?<=gfx\w{3})[:+].*|^Mesa ")


def identify(sightings: Sequence[Sighting], root: Path = hardware.ROOT) -> list[Device]:
    """Return each sighting's device. Sightings of one piece of hardware get equal devices."""
    ordinals: Counter[tuple[str, str]] = Counter()
    devices = []
    for sighting in sightings:
        device = _describe(_best_witness(sighting, sightings), root)
        if not device.locator:
            kind = (driver_id(sighting.driver), device.model)
            device.locator = f"{device.type}:{ordinals[kind]}:{device.model}"
            ordinals[kind] += 1
        devices.append(device)
    # Numbered in PCI order, as the vendors' tools do.
    numbered: dict[str, list[str]] = {}
    for _, device in sorted(zip(sightings, devices, strict=True), key=lambda p: p[0].pci_address):
        locators = numbered.setdefault(device.type, [])
        if device.locator not in locators:
            locators.append(device.locator)
        device.name = f"{device.type}{locators.index(device.locator)}"
    return devices


def _best_witness(sighting: Sighting, sightings: Sequence[Sighting]) -> Sighting:
    """Another driver may know the UUID of the card in this slot, unless MIG puts several there."""
    if sighting.uuid or not sighting.pci_address:
        return sighting
    known = {s.uuid: s for s in sightings if s.uuid and s.pci_address == sighting.pci_address}
    return next(iter(known.values())) if len(known) == 1 else sighting


def _describe(sighting: Sighting, root: Path) -> Device:
    if sighting.type == "cpu":
        return Device(type="cpu", model=hardware.cpu_model(root))
    name = _UNSTABLE.sub("", sighting.details.get("board_name") or sighting.opencl_name).strip()
    device = Device(type=sighting.type, model=name)
    if sighting.uuid:
        device.locator = f"uuid:{sighting.uuid}"
        # Drivers before 465 leave the maker out.
        device.model = f"NVIDIA {name.removeprefix('NVIDIA ')}"
    elif sighting.pci_address:
        device.model_id = hardware.pci_ids(sighting.pci_address, root)
        device.locator = f"pci:{sighting.pci_address}:{device.model_id or name}"
        if device.model_id:
            device.model = f"{name} ({device.model_id})"
    return device
