"""Reading through the texture path."""

from pathlib import Path
from typing import Any

import pyopencl as cl

from clfleet_kernels.benchmark import GB_S, About, probe
from clfleet_kernels.harness.arrays import Input, partial_sums, random_words, word_sum
from clfleet_kernels.harness.outcomes import Unsupported
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.traits import floor_power_of_two
from clfleet_kernels.harness.trial import Trial

SOURCE = Path(__file__).with_suffix(".cl")
COUNT = 16
TEXEL_BYTES = 16


def sample(rig: Rig) -> Trial:
    device = rig.device
    if not device.image_support:
        raise Unsupported("the driver has no images")
    # An image lives outside the pool of buffers, so it takes only a small part of the budget.
    texels = min(
        rig.size(gpu=2**25, cpu=2**17, least=1024), rig.traits.budget_bytes // 8 // TEXEL_BYTES
    )
    width, height = (
        floor_power_of_two(min(texels**0.5, limit))
        for limit in (device.image2d_max_width, device.image2d_max_height)
    )
    layout = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
    image = cl.create_image(rig.context, cl.mem_flags.READ_ONLY, layout, (width, height))
    pixels = Input(random_words(), width * height * 4)
    rig.memory.stage([pixels])
    whole: Any = {"offset": 0, "origin": (0, 0), "region": (width, height)}
    cl.enqueue_copy(rig.queue, image, rig.memory.buffer(pixels), **whole).wait()
    sums = partial_sums(width * height // COUNT, word_sum(pixels.table, pixels.count))
    kernel, group = rig.kernel(SOURCE, "sample", COUNT=COUNT), min(rig.traits.group, width)
    launch = Launch(kernel, (width, height // COUNT), (group, 1), image, sums)
    return rig.trial(launch, work=pixels.nbytes, size_bytes=pixels.nbytes)


BENCHMARKS = [
    probe(
        "image.read",
        GB_S,
        About(
            "Reading a 2-D RGBA float image, unfiltered",
            "bytes read",
            "the sum of all texels' bits",
        ),
        sample,
    )
]
