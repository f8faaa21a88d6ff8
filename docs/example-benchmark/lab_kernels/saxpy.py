from pathlib import Path

from clfleet_kernels.benchmark import GB_S, About, probe
from clfleet_kernels.harness.arrays import Input, Output, random_floats
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.trial import Trial


def saxpy(rig: Rig) -> Trial:
    n = rig.size(gpu=2**26, cpu=2**22, least=256)
    x, y = random_floats(0), random_floats(1)
    z = Output(3 * x + y, n, tolerance=1e-6)
    kernel = rig.kernel(Path(__file__).with_suffix(".cl"), "saxpy")
    launch = Launch(kernel, n, rig.traits.group, 3.0, Input(x, n), Input(y, n), z)
    return rig.trial(launch, work=12 * n, size_bytes=12 * n)


about = About("z = a * x + y", "12 bytes per element", "every element, within 1e-6")
BENCHMARKS = [probe("lab.saxpy", GB_S, about, saxpy)]
