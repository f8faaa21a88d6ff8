import struct

import pytest

from clfleet_proto import models
from clfleet_proto.columns import columns_of
from clfleet_proto.errors import BadInput
from clfleet_proto.v1.columns_pb2 import RunKinds, RunSamples
from clfleet_proto.v1.results_pb2 import STATUS_WRONG, Result, Run
from tests.support.stores import result, run


def test_an_ordinary_run_passes():
    made = run({"memory.latency/4MiB": 1.5, "a.b": "wrong", "c": 2e38}, tags={"k": "=1"})
    models.Run.check(made)
    results = columns_of(made)
    assert (results.numbers.value, results.numbers.sample_counts) == ([1.5, None, 2e38], [3, 0, 3])
    assert results.samples == struct.pack("<6f", *[1.5] * 3, *[2e38] * 3)


@pytest.mark.parametrize(
    ("spoil", "field"),
    [
        (lambda r: setattr(r.results[0], "value", float("nan")), "value.0"),
        (lambda r: setattr(r.results[0], "value", float("inf")), "value.0"),
        (lambda r: setattr(r.results[0], "ci_low", -1), "ci_low.0"),
        (lambda r: r.results[0].samples.append(float("nan")), "samples.3"),
        (lambda r: r.results[0].samples.extend([1] * 10_000), "sample_counts.0"),
        (lambda r: setattr(r.results[0], "status", STATUS_WRONG), "only if"),
        (lambda r: r.results[0].ClearField("value"), "only if"),
        (lambda r: setattr(r.results[0], "metric", "a b"), "metric"),
        (lambda r: r.results.append(result("memory.read", 1)), "twice"),
        (lambda r: r.ClearField("results"), "at least 1"),
        (lambda r: r.results[0].samples.append(-1), "samples.3"),
        (lambda r: r.results[0].flags.append("a b"), "flags.0"),
        (lambda r: setattr(r, "id", "../x"), "id"),
        (lambda r: setattr(r.started, "unix_ms", 2**62), "started.unix_ms"),
        (lambda r: r.tags.update({"k": "x" * 5000}), "tags.k"),
    ],
)
def test_a_run_out_of_bounds_is_refused_by_name(spoil, field):
    spoiled = run()
    spoil(spoiled)
    with pytest.raises(BadInput, match=field):
        models.Run.check(spoiled)
        columns_of(spoiled)


def test_the_columns_cover_every_field_of_a_result():
    def numbers(message):
        return {field.name: field.number for field in message.DESCRIPTOR.fields}

    apart = {"value": 6, "ci_low": 7, "ci_high": 8} | numbers(RunSamples.Merged)
    assert numbers(RunKinds.Kind) | apart == numbers(Result)
    assert set(numbers(RunKinds.Kind)) == set(models.ResultKind.model_fields)


def test_samples_may_come_unpacked_or_in_pieces():
    one, two = (struct.pack("<f", x) for x in (1, 2))
    wire = result("a.b", 5).SerializeToString() + b"\x6d" + one + b"\x6a\x04" + two
    columns = columns_of(Run(results=[Result.FromString(wire), result("c", 7)]))
    assert columns.numbers.sample_counts == [5, 3]
    assert columns.samples == struct.pack("<8f", 5, 5, 5, 1, 2, 7, 7, 7)
