"""A run's results, checked and in columns: several times quicker than taking them one by one."""

import struct
from functools import lru_cache
from typing import NamedTuple

from clfleet_proto import models
from clfleet_proto.errors import BadInput
from clfleet_proto.v1.columns_pb2 import RunKinds, RunParts, RunSamples
from clfleet_proto.v1.results_pb2 import STATUS_OK, Run


class Columns(NamedTuple):
    kinds: list[models.ResultKind]
    numbers: models.ResultNumbers
    # Those of all results, end to end, as little-endian 32-bit floats.
    samples: bytes


@lru_cache(4096)
def _kind(wire: bytes) -> models.ResultKind:
    return models.ResultKind.check(RunKinds.Kind.FromString(wire))


def columns_of(run: Run) -> Columns:
    """Raises BadInput if a result is out of bounds."""
    results, wire = run.results[:], run.SerializeToString()
    numbers = models.ResultNumbers.check(
        {
            "value": [r.value if r.HasField("value") else None for r in results],
            "ci_low": [r.ci_low if r.HasField("ci_low") else None for r in results],
            "ci_high": [r.ci_high if r.HasField("ci_high") else None for r in results],
            "sample_counts": [len(r.samples) for r in results],
        }
    )
    (bare := RunKinds.FromString(wire)).DiscardUnknownFields()
    kinds = list(map(_kind, RunParts.FromString(bare.SerializeToString()).results[:]))
    if [kind.status == STATUS_OK for kind in kinds] != [
        value is not None for value in numbers.value
    ]:
        raise BadInput("a result has a value if, and only if, its status is ok")
    if len({kind.metric for kind in kinds}) != len(kinds):
        raise BadInput("a metric appears twice")
    return Columns(kinds, numbers, _samples(wire))


def _samples(wire: bytes) -> bytes:
    packed = b"".join(RunSamples.FromString(wire).results.samples[:])
    # A float's last byte has its sign and the top of its exponent, and settles nearly all cases.
    if not (tops := packed[3::4]).isascii() or b"\x7f" in tops:
        models.Samples.check({"samples": struct.unpack(f"<{len(tops)}f", packed)})
    return packed
