"""Building kernels, each program once."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pyopencl as cl

from clfleet_kernels.harness.outcomes import BuildFailed

# What a device advertises does not tell which of these has a built-in: NVIDIA has the collectives
# under 2.0 while claiming 1.2, and PoCL 6 under 3.0 but not 2.0.
ANY_STANDARD = ("-cl-std=CL2.0", "-cl-std=CL3.0", "")
_PRELUDE = Path(__file__).with_name("prelude.cl").read_text()


class Compiler:
    def __init__(self, context: cl.Context) -> None:
        self._context = context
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
                self._programs[key] = self._build(*key)
            if isinstance(program := self._programs[key], str):
                logs.append(program)
            else:
                return cl.Kernel(program, name)
        raise BuildFailed(logs[0])

    def _build(self, source: Path, options: str) -> cl.Program | str:
        try:
            program = cl.Program(self._context, _PRELUDE + source.read_text())
            program.build(options)
        except cl.RuntimeError as error:
            lines = [line.strip() for line in str(error).splitlines()]
            causes = [line for line in lines if "error" in line.lower()] or lines
            return f"{source.name} does not build: " + "\n".join(dict.fromkeys(causes))
        return program
