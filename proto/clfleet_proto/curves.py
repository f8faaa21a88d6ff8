"""Reading a device's memory hierarchy off its sweeps."""

import statistics
from collections.abc import Mapping
from typing import NamedTuple

from clfleet_proto.sizes import size_of

# Size in bytes and value, by size.
type Curve = list[tuple[int, float]]

# Within a level, latency creeps up by less than this from one size to the next; the next level is
# at least that much slower.
_FLAT_STEP, _NEW_LEVEL = 1.3, 1.8


class Level(NamedTuple):
    # The largest size measured that it holds.
    size_bytes: int
    latency_ns: float


def curve(values: Mapping[str, float], sweep: str) -> Curve:
    points = ((name.partition("/"), value) for name, value in values.items())
    found = ((size_of(size), value) for (stem, _, size), value in points if stem == sweep)
    return sorted((size, value) for size, value in found if size)


def levels(latency: Curve) -> list[Level]:
    """The plateaus, of which the last is as far as the sweep reaches. Slopes are left out."""
    stretches: list[Curve] = []
    for size, value in latency:
        if stretches and value <= _FLAT_STEP * stretches[-1][-1][1]:
            stretches[-1].append((size, value))
        else:
            stretches.append([(size, value)])
    found: list[Level] = []
    for stretch in stretches:
        # A plateau spans a doubling at least, however dense the sweep.
        if stretch[-1][0] < 2 * stretch[0][0]:
            continue
        level = Level(stretch[-1][0], statistics.median(value for _, value in stretch))
        if found and level.latency_ns < _NEW_LEVEL * found[-1].latency_ns:
            found[-1] = found[-1]._replace(size_bytes=level.size_bytes)
        else:
            found.append(level)
    return found
