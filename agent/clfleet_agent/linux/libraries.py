"""Loading a driver's library, and finding the runtime and compiler libraries that belong to it."""

import ctypes
import re
from pathlib import Path

from clfleet_agent.linux.hardware import read

_RTLD_DI_LINKMAP = 2

# The vendors' own libraries, as against the system's that they also map (libc, libxml2, libudev).
_VENDOR_LIBRARY = re.compile(
    r"lib(pocl|LLVM|clang|common_clang|opencl-clang|intelocl|igdrcl|igdgmm|igc\b|igdfcl|oclgrind"
    r"|amdocl|amd_comgr|hsa-runtime|cuda\b|nvidia-opencl|gallium|mali)|pipe_\w+\.so"
)
# Parts that are loaded only for a build, and then only if no cache has the answer. They are
# found beside the main library, so that the fingerprint does not depend on what has run.
_LATE_PARTS = {
    "libnvidia-opencl": ("libnvidia-nvvm.so.?", "libnvidia-ptxjitcompiler.so.1", "libcuda.so.1"),
    "libintelocl": ("libocl_svml_*.so",),
    "libigdrcl": ("../libigc.so.?", "../libigdfcl.so.?"),
    "libamdocl64": ("libamd_comgr.so.?",),
}


class _LinkMap(ctypes.Structure):
    _fields_ = (("address", ctypes.c_void_p), ("name", ctypes.c_char_p))


def load(library: str) -> Path:
    """Return the path that the name stands for. Raises OSError with the linker's complaint."""
    handle = ctypes.c_void_p(ctypes.CDLL(library)._handle)
    link = ctypes.POINTER(_LinkMap)()
    ctypes.CDLL("libdl.so.2").dlinfo(handle, _RTLD_DI_LINKMAP, ctypes.byref(link))
    return Path(link.contents.name.decode())


def driver_files(main: Path) -> set[Path]:
    """Call this once the driver has listed its devices."""
    lines = read(Path("/proc/self/maps")).splitlines()
    mapped = {Path(line[line.index("/") :]) for line in lines if "/" in line}
    files = {path for path in mapped if _VENDOR_LIBRARY.match(path.name)}
    for pattern in _LATE_PARTS.get(main.name.partition(".")[0], ()):
        files |= {path.resolve() for path in main.parent.glob(pattern)}
    return {path for path in files | {main} if path.is_file()}
