"""Signs that a driver is changing, read from files alone: listing devices can reset a GPU."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from clfleet_agent.linux import hardware, registry

_LINKER_CACHE = Path("/etc/ld.so.cache")
_PACKAGE_LOCKS = ("var/lib/dpkg/lock", "var/lib/rpm/.rpm.lock", "usr/lib/sysimage/rpm/.rpm.lock")


def _stamp(file: Path) -> tuple[int, ...]:
    try:
        stat = file.stat()
    except OSError:
        return ()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns


def signature(icds: Sequence[Path], files: Iterable[Path]) -> object:
    """Differs when the registrations, the drivers' `files` or NVIDIA's kernel module do."""
    registered, watched = registry.registrations(icds, os.environ), set(files)
    names = {file.name for file in watched}
    for library in (entry.library for entry in registered):
        if "/" in library:
            watched.add(Path(library))
        elif library not in names:
            # It did not load, so no one knows where it will turn up.
            watched.add(_LINKER_CACHE)
    return registered, {file: _stamp(file) for file in watched}, hardware.nvidia_module_version()


def packages_are_changing(root: Path = hardware.ROOT) -> bool:
    held = {field for field in hardware.read(root / "proc/locks").split() if field.count(":") == 2}
    for name in _PACKAGE_LOCKS:
        with contextlib.suppress(OSError):
            stat = (root / name).stat()
            if f"{os.major(stat.st_dev):02x}:{os.minor(stat.st_dev):02x}:{stat.st_ino}" in held:
                return True
    return False
