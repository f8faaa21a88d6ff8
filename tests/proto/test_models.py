import pytest

from clfleet_proto import models
from clfleet_proto.errors import BadInput
from clfleet_proto.v1.results_pb2 import STATUS_WRONG
from tests.support.stores import result, run


def test_an_ordinary_run_passes():
    assert (
        models.Run.check(run({"memory.latency/4MiB": 1.5, "a.b": "wrong"}, tags={"k": "=1"}))
        is None
    )


@pytest.mark.parametrize(
    ("spoil", "field"),
    [
        (lambda r: setattr(r.results[0], "value", float("nan")), "results.0.value"),
        (lambda r: setattr(r.results[0], "value", float("inf")), "results.0.value"),
        (lambda r: setattr(r.results[0], "ci_low", -1), "results.0.ci_low"),
        (lambda r: r.results[0].samples.append(float("nan")), "results.0.samples"),
        (lambda r: r.results[0].samples.extend([1] * 10_000), "results.0.samples"),
        (lambda r: setattr(r.results[0], "status", STATUS_WRONG), "only if"),
        (lambda r: r.results[0].ClearField("value"), "only if"),
        (lambda r: setattr(r.results[0], "metric", "a b"), "results.0.metric"),
        (lambda r: r.results.append(result("memory.read", 1)), "twice"),
        (lambda r: r.ClearField("results"), "results"),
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
