import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clfleet_collector.store.columns import columns_of
from clfleet_proto import models
from clfleet_proto.errors import BadInput
from clfleet_proto.v1.columns_pb2 import Numbers, PackedNumbers, RunKinds
from clfleet_proto.v1.results_pb2 import STATUS_WRONG, Result, Run
from tests.support.stores import result, run


def test_an_ordinary_run_passes():
    made = run({"memory.latency/4MiB": 1.5, "a.b": "wrong", "c": 2e38}, tags={"k": "=1"})
    models.Run.check(made)
    results = columns_of(made)
    np.testing.assert_equal(results.value, [1.5, np.nan, 2e38])
    assert results.sample_counts.tolist() == [3, 0, 3]
    assert results.samples.tobytes() == struct.pack("<6f", *[1.5] * 3, *[2e38] * 3)


amounts = st.floats(0, 2.0**100, width=32)


@given(
    st.lists(
        st.tuples(amounts | st.none(), amounts | st.none(), amounts | st.none(), st.lists(amounts)),
        min_size=1,
    )
)
def test_the_columns_hold_each_results_own_numbers_whichever_it_lacks(rows):
    made = Run()
    for number, (value, low, high, samples) in enumerate(rows):
        own = made.results.add(metric=f"m{number}", version=1, unit="s", better=1, samples=samples)
        own.MergeFrom(Result(value=value, ci_low=low, ci_high=high, status=1 + (value is None)))
    _, *numbers, counts, samples = columns_of(made)
    np.testing.assert_equal(np.transpose(numbers), np.array([row[:3] for row in rows], float))
    found = np.split(samples, np.cumsum(counts)[:-1])
    assert [own.tolist() for own in found] == [row[3] for row in rows]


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

    assert numbers(Numbers) == numbers(PackedNumbers)
    assert numbers(RunKinds.Kind) | numbers(Numbers) == numbers(Result)
    assert set(numbers(RunKinds.Kind)) == set(models.ResultKind.model_fields)


def test_samples_may_come_unpacked_or_in_pieces():
    one, two = (struct.pack("<f", x) for x in (1, 2))
    wire = result("a.b", 5).SerializeToString() + b"\x6d" + one + b"\x6a\x04" + two
    columns = columns_of(Run(results=[Result.FromString(wire), result("c", 7)]))
    assert columns.sample_counts.tolist() == [5, 3]
    assert columns.samples.tobytes() == struct.pack("<8f", 5, 5, 5, 1, 2, 7, 7, 7)


def test_a_number_of_the_wrong_wire_type_is_refused():
    wire = result("a.b", 5).SerializeToString() + b"\x32\x03abc"
    with pytest.raises(BadInput, match="wire type"):
        columns_of(Run(results=[Result.FromString(wire)]))
