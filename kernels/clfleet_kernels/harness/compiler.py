"""Building kernels, each program once."""

import contextlib
import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyopencl as cl

from clfleet_kernels.harness.outcomes import BuildFailed

# What a device advertises does not tell which of these has a built-in: NVIDIA has the collectives
# under 2.0 while claiming 1.2, and PoCL 6 under 3.0 but not 2.0.
ANY_STANDARD = ("-cl-std=CL2.0", "-cl-std=CL3.0", "")
# Clang's complaints about the code itself, as against a full disk or a missing linker.
_LACKS_FEATURE = re.compile(r"undeclared|implicit declaration|no matching|ambiguous|type '.*half")
_PRELUDE = Path(__file__).with_name("prelude.cl").read_text()


class Compiler:
    def __init__(self, context: cl.Context, cache_folder: Path | None) -> None:
        self._context = context
        self._cache_folder = cache_folder
        self._programs: dict[tuple[Path, str], cl.Program | str] = {}

    def kernel(
        self,
        source: Path,
        name: str,
        defines: Mapping[str, object],
        standards: Sequence[str] = ("",),
    ) -> cl.Kernel:
        """Build under the first standard that takes the code, or raise BuildFailed with the log."""
        macros = " ".join(f"-D{key}={value}" for key, value in sorted(defines.items()))
        logs = []
        for standard in standards:
            key = (source, f"{standard} {macros}".strip())
            if key not in self._programs:
                self._programs[key] = self._build(*key, optional=standards == ANY_STANDARD)
            if isinstance(program := self._programs[key], str):
                logs.append(program)
            else:
                return cl.Kernel(program, name)
        raise BuildFailed(logs[0])

    def _build(self, source: Path, options: str, *, optional: bool) -> cl.Program | str:
        code = _PRELUDE + source.read_text()
        refusal = self._refusal_file(code, options) if optional else None
        if refusal and refusal.exists():
            return f"{source.name} does not build"
        try:
            program = cl.Program(self._context, code)
            program.build(options)
        except cl.RuntimeError as error:
            lines = [line.strip() for line in str(error).splitlines()]
            causes = [line for line in lines if "error" in line.lower()] or lines
            if refusal and _LACKS_FEATURE.search(str(error)):
                with contextlib.suppress(OSError):
                    refusal.touch()
            return f"{source.name} does not build: " + "\n".join(dict.fromkeys(causes))
        return program

    def _refusal_file(self, code: str, options: str) -> Path | None:
        """No driver caches a failed build, and finding a feature missing takes PoCL a second."""
        device = self._context.devices[0]
        key = hashlib.sha256(repr((device.name, device.extensions, options, code)).encode())
        return self._cache_folder and self._cache_folder / f"{key.hexdigest()[:32]}.refused"
