"""A run's results, checked and in columns: several times quicker than taking them one by one."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from clfleet_proto import models
from clfleet_proto.errors import BadInput
from clfleet_proto.v1.columns_pb2 import Numbers, PackedNumbers, RunKinds, RunParts
from clfleet_proto.v1.results_pb2 import STATUS_OK, Result, Run

_MOST_RESULTS = _MOST_SAMPLES = 10_000
# Raw samples are 32-bit floats, so no value may exceed one.
_LARGEST = 3e38
# Put between results, it shows in each column where one ends. No result may have a NaN of its own.
_FENCE = Result(value=np.nan, ci_low=np.nan, ci_high=np.nan, samples=[np.nan]).SerializeToString()


class Columns(NamedTuple):
    kinds: list[models.ResultKind]
    # NaN where a result has none.
    value: NDArray[np.float64]
    ci_low: NDArray[np.float64]
    ci_high: NDArray[np.float64]
    sample_counts: NDArray[np.intp]
    # Those of all results, end to end.
    samples: NDArray[np.float32]


def columns_of(run: Run) -> Columns:
    """Raises BadInput if a result is out of bounds."""
    if not 1 <= (count := len(run.results)) <= _MOST_RESULTS:
        raise BadInput(f"a run has at least 1 result, and at most {_MOST_RESULTS:,}")
    wire = run.SerializeToString()
    (bare := RunKinds.FromString(wire)).DiscardUnknownFields()
    kinds = list(map(_kind, _parts(bare.SerializeToString())))
    if len({kind.metric for kind in kinds}) != count:
        raise BadInput("a metric appears twice")

    try:
        numbers = Numbers.FromString(_FENCE.join([b"", *_parts(wire), b""]))
    except DecodeError:
        raise BadInput("a result has a number of the wrong wire type") from None
    packed = PackedNumbers.FromString(numbers.SerializeToString())

    def single(name: str) -> NDArray[np.float64]:
        """After each fence stands the result's number, or else the next fence."""
        column = np.frombuffer(getattr(packed, name), "<f8")
        values: NDArray[np.float64] = column[_fences(column, name, run)[:-1] + 1]
        return values

    value, ci_low, ci_high = map(single, ("value", "ci_low", "ci_high"))
    if [kind.status != STATUS_OK for kind in kinds] != np.isnan(value).tolist():
        raise BadInput("a result has a value if, and only if, its status is ok")
    samples = np.frombuffer(packed.samples, "<f4")
    fences = _fences(samples, "samples", run)
    if (sample_counts := fences[1:] - fences[:-1] - 1).max() > _MOST_SAMPLES:
        place = sample_counts.argmax()
        raise BadInput(f"sample_counts.{place}: a result may have {_MOST_SAMPLES:,} samples")
    return Columns(kinds, value, ci_low, ci_high, sample_counts, samples[samples == samples])


@lru_cache(4096)
def _kind(wire: bytes) -> models.ResultKind:
    return models.ResultKind.check(RunKinds.Kind.FromString(wire))


def _parts(wire: bytes) -> list[bytes]:
    return RunParts.FromString(wire).results[:]


def _out_of_bounds(numbers: NDArray[Any]) -> NDArray[np.intp]:
    return np.flatnonzero(~((numbers >= 0) & (numbers <= _LARGEST)))


def _fences(column: NDArray[Any], name: str, run: Run) -> NDArray[np.intp]:
    """Their places, if all else is within bounds."""
    if len(places := _out_of_bounds(column)) == len(run.results) + 1:
        return places
    # A NaN looks like a fence, so only the results themselves tell which number it is.
    own = np.hstack([getattr(result, name) for result in run.results])
    field = ".".join(map(str, [name, *_out_of_bounds(own)[:1]]))
    raise BadInput(f"{field}: must be a number from 0 to {_LARGEST:g}")
