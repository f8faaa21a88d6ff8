"""One computation on a 3-D cube, in the layout that suits a GPU and the one that suits a CPU."""

from functools import partial
from pathlib import Path

import numpy as np

from clfleet_kernels.benchmark import GB_S, About, probe
from clfleet_kernels.harness.arrays import Input, dot_products, random_floats
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
CHANNELS = 64
PERIOD = 4093


def moments(name: str, rig: Rig) -> Trial:
    spectra, table = rig.size(gpu=2**22, cpu=2**16, least=256), random_floats()[:PERIOD]
    channel, spectrum = np.arange(CHANNELS), np.arange(PERIOD)[:, None]
    index = spectrum * CHANNELS + channel if name == "spectra" else channel * spectra + spectrum
    values, cube = table[index % PERIOD], Input(table, spectra * CHANNELS)
    outputs = [dot_products(values, channel**power, spectra) for power in range(3)]
    items = spectra // (16 if name == "planes_x16" else 1)
    kernel = rig.kernel(SOURCE, name, CHANNELS=CHANNELS)
    launch = Launch(kernel, items, min(rig.traits.group, items), cube, *outputs)
    return rig.trial(launch, work=cube.nbytes, size_bytes=cube.nbytes)


LAYOUTS = {
    "planes_x1": "plane by plane, one spectrum per work-item",
    "planes_x16": "plane by plane, 16 spectra per work-item",
    "spectra": "spectrum by spectrum",
}
BENCHMARKS = [
    probe(
        f"layout.{name}",
        GB_S,
        About(
            f"Three moments of each spectrum of a cube stored {how}",
            "bytes of the cube",
            "every moment, within the bound of its rounding errors",
        ),
        partial(moments, name),
    )
    for name, how in LAYOUTS.items()
]
