"""Which OpenCL drivers are registered, read the way the ICD loaders do and without loading any."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

_VENDORS_FOLDER = "/etc/OpenCL/vendors"
_MAX_ICD_BYTES = 4096

NO_DRIVER_CURE = "install your GPU vendor's driver, or PoCL for the CPU (pocl-opencl-icd on Debian)"


class Registration(NamedTuple):
    # Where it is registered, for messages.
    source: str
    library: str
    # Why `library` is empty.
    fault: str = ""


def registrations(chosen: Sequence[Path], environ: Mapping[str, str]) -> list[Registration]:
    """The `chosen` files if there are any, else all that the machine registers; each one once."""
    if chosen:
        found = [_from_file(path) for path in chosen]
    else:
        listed = filter(None, environ.get("OCL_ICD_FILENAMES", "").split(":"))
        found = [Registration(library, library) for library in listed] + _vendors(environ)
    return list({entry.library or entry.source: entry for entry in found}.values())


def _vendors(environ: Mapping[str, str]) -> list[Registration]:
    folder = Path(environ.get("OPENCL_VENDOR_PATH") or _VENDORS_FOLDER)
    named = environ.get("OCL_ICD_VENDORS") or str(folder)
    if Path(named).is_dir() or named == str(folder):
        return [_from_file(path) for path in sorted(Path(named).glob("*.icd"))]
    if named.endswith(".icd"):
        return [_from_file(Path(named) if Path(named).exists() else folder / named)]
    return [Registration(named, named)]


def _from_file(path: Path) -> Registration:
    """Unlike the loaders, this forgives a byte-order mark, CRLF and blank lines."""
    try:
        with path.open("rb") as file:
            head = file.read(_MAX_ICD_BYTES)
    except OSError as error:
        return Registration(str(path), "", f"cannot be read: {error.strerror}")
    if head.startswith(b"\x7fELF"):
        return Registration(str(path), str(path.absolute()))
    library = head.decode("utf-8-sig", "replace").strip().partition("\n")[0].strip()
    if not library or not library.isprintable():
        return Registration(str(path), "", "does not name a library in plain UTF-8 text")
    return Registration(str(path), library)


def environment(library: str, cache: Path) -> dict[str, str]:
    """For a worker that sees this one driver, and writes all its files to one folder."""
    environ = {key: value for key, value in os.environ.items() if key != "OCL_ICD_FILENAMES"}
    environ["OCL_ICD_VENDORS"] = library
    for key in ("XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH", "NEO_CACHE_DIR", "TMPDIR"):
        environ[key] = str(cache)
    # The host's reference arithmetic must not leave threads spinning beside a CPU benchmark.
    environ["OPENBLAS_NUM_THREADS"] = "1"
    # Unpinned, PoCL's threads often wake on one core, which halves a short launch's rate. PoCL
    # pins thread n to CPU n, so this is safe only where the agent may use all of them.
    if os.sched_getaffinity(0) == set(range(os.cpu_count() or 0)):
        environ.setdefault("POCL_AFFINITY", "1")
    return environ
