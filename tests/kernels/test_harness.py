"""The harness in this process, on PoCL."""

import itertools
import time
from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest

from clfleet_kernels import suite
from clfleet_kernels.benchmark import GB_S, US, About, endurance, peak, probe
from clfleet_kernels.families.main_memory import main_memory_bytes
from clfleet_kernels.harness import rounds
from clfleet_kernels.harness.arrays import Input, Output, random_floats
from clfleet_kernels.harness.endurance import Endurance
from clfleet_kernels.harness.outcomes import Unsupported, Wrong
from clfleet_kernels.harness.rig import Launch, Rig
from clfleet_kernels.harness.timing import Timing
from clfleet_kernels.harness.traits import MIB, Surroundings
from clfleet_kernels.harness.trial import Trial
from tests.support.drivers import statuses

ABOUT = About("", "", "")


def make_rig(**surroundings):
    return Rig(cl.get_platforms()[0].get_devices()[0], Surroundings(**surroundings))


@pytest.fixture
def rig():
    return make_rig()


def finals(rig, benchmarks, resume=()):
    events = rounds.measure(rig, benchmarks, "standard", resume)
    return {event.final.metric: event.final for event in events if event.HasField("final")}


@pytest.mark.parametrize("tolerance", [None, 1e-3])
@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ("", None),
        ("return", "was never written"),
        ("x += 0.01f", "should be"),
        ("x = NAN", "is nan"),
    ],
)
def test_one_bad_element_among_a_million_is_found(rig, tmp_path, tolerance, fault, complaint):
    source = tmp_path / "copy.cl"
    source.write_text(f"""kernel void copy(global const float *in, global float *out, uint bad) {{
        float x = in[get_global_id(0)];
        if (get_global_id(0) == bad) {{ {fault}; }}
        out[get_global_id(0)] = x; }}""")
    count = 2**20 + 3
    for bad in (0, 333_333, count - 1):
        arrays = Input(random_floats(), count), Output(random_floats(), count, tolerance)
        trial = rig.trial(Launch(rig.kernel(source, "copy"), count, 1, *arrays, bad), work=1)
        trial.prepare()
        trial.run()
        if complaint:
            with pytest.raises(Wrong, match=f"element {bad:,} .*{complaint}"):
                trial.check()
        else:
            trial.check()


def test_a_kernel_that_does_not_build_fails_with_its_log(rig, tmp_path):
    (tmp_path / "bad.cl").write_text("\nkernel void k(void) { no_such_name = 1; }")
    benchmark = probe("a.b", GB_S, ABOUT, lambda rig: rig.kernel(tmp_path / "bad.cl", "k"))
    results = finals(rig, [benchmark])
    assert statuses(results) == {"a.b": "failed"}
    assert ":2:" in results["a.b"].reason
    assert "no_such_name" in results["a.b"].reason


class ScriptedTimer:
    """A trial's `run` returns its own timing, so that no test depends on this machine's speed."""

    def time(self, run, batch=1):
        return run()


def scripted(seconds, calls=None, name="", device=True):
    def setup(_):
        def run():
            if calls is not None:
                calls.append(name)
            second = next(seconds)
            return Timing(second * 2, second if device else None, has_events=True)

        return Trial(lambda: None, run, lambda: None, work=1)

    return setup


@pytest.fixture
def scripted_rig(rig, monkeypatch):
    rig.timer = ScriptedTimer()
    # Each round takes a millisecond of its budget.
    monkeypatch.setattr(time, "perf_counter", (n / 1000 for n in itertools.count()).__next__)
    return rig


def test_sampling_stops_at_ten_when_tight_and_at_the_budget_when_not(scripted_rig):
    steady = probe("a.steady", US, ABOUT, scripted(itertools.repeat(0.01)))
    noisy = probe("a.noisy", US, ABOUT, scripted(itertools.cycle([0.01, 0.02])))
    results = finals(scripted_rig, [steady, noisy])
    assert (len(results["a.steady"].samples), results["a.steady"].value) == (10, 10_000)
    assert not results["a.steady"].flags
    assert 50 < len(results["a.noisy"].samples) < 70
    assert results["a.noisy"].flags == ["noisy"]


def test_samples_are_spread_over_rounds_and_hot_loads_come_last(scripted_rig):
    calls = []
    hot, a, b = (probe(n, US, ABOUT, scripted(itertools.repeat(0.01), calls, n)) for n in "hab")
    finals(scripted_rig, [replace(hot, hot=True), a, b])
    assert "".join(name for name, _ in itertools.groupby(calls)) == "abababh"


def test_a_peak_takes_its_fastest_shape_and_passes_over_the_impossible(scripted_rig):
    def impossible(_):
        raise Unsupported("no")

    shapes = {
        "slow": scripted(itertools.repeat(0.02)),
        "no": impossible,
        "fast": scripted(itertools.repeat(0.01)),
    }
    (result,) = finals(scripted_rig, [peak("a.b", US, ABOUT, lambda _: shapes)]).values()
    assert (result.variant, result.value) == ("fast", 10_000)


def test_the_host_clock_takes_over_and_says_so(scripted_rig):
    benchmark = probe("a.b", US, ABOUT, scripted(itertools.repeat(0.01), device=False))
    (result,) = finals(scripted_rig, [benchmark]).values()
    assert (result.value, result.flags) == (20_000, ["host_timer"])


def test_a_fresh_worker_keeps_the_samples_of_a_dead_one(scripted_rig):
    def timed(second):
        return probe("a.b", US, ABOUT, scripted(itertools.repeat(second)))

    events = rounds.measure(scripted_rig, [timed(0.010)], "standard")
    partial = next(event.partial for event in events if event.HasField("partial"))
    (result,) = finals(scripted_rig, [timed(0.01001)], [partial]).values()
    assert np.allclose(result.samples, [10_000] * 4 + [10_010] * 6)


def test_endurance_compares_the_last_spells_with_the_first(scripted_rig):
    speeds = iter([0.01] * 5 + [0.0125] * 25)
    now = []
    trial = Trial(
        lambda: now.append(next(speeds)), lambda: Timing(1, now[-1], True), lambda: None, 1
    )
    result = Endurance(
        endurance("a.b", ABOUT, lambda _: trial), scripted_rig, spell_s=0
    ).take_round()
    assert (result.value, result.flags) == (80, ["throttled"])


def test_endurance_runs_on_a_real_device(rig):
    result = Endurance(suite.built_in()["sustained.retained"], rig, spell_s=0).take_round()
    assert len(result.samples) == 10
    assert result.value > 0


def test_a_cache_is_never_measured_under_the_name_of_main_memory():
    small = make_rig(host_free_bytes=256 * MIB, host_cache_bytes=32 * MIB)
    names = (
        "memory.read",
        "memory.strided/2",
        "compute.roofline/1",
        "memory.latency/256MiB",
        "code.hash",
    )
    results = finals(small, [suite.built_in()[name] for name in names])
    assert list(statuses(results).values()) == ["unsupported"] * 4 + ["ok"]
    assert "not enough to get past its caches" in results["memory.read"].reason


def test_less_memory_gives_a_smaller_size_that_is_still_past_the_cache(monkeypatch):
    monkeypatch.setattr("clfleet_kernels.families.main_memory._is_flat", lambda *_: True)
    small = make_rig(host_free_bytes=256 * MIB)
    small.traits = replace(small.traits, cache_bound_bytes=4 * MIB)
    assert main_memory_bytes(small) == 32 * MIB
    names = (
        "memory.triad",
        "memory.random",
        "transfer.both_pinned",
        "layout.spectra",
        "image.read",
    )
    results = finals(small, [suite.built_in()[name] for name in names])
    assert set(statuses(results).values()) == {"ok"}
    assert results["memory.triad"].size_bytes == 96 * MIB


def test_a_curve_that_still_falls_gets_a_larger_size(rig, monkeypatch):
    monkeypatch.setattr(
        "clfleet_kernels.families.main_memory._is_flat", lambda _, n: n >= 1024 * MIB
    )
    rig.traits = replace(
        rig.traits, cache_bound_bytes=MIB, budget_bytes=2**33, max_buffer_bytes=2**33
    )
    assert main_memory_bytes(rig) == 1024 * MIB


def test_only_a_missing_feature_is_remembered(tmp_path):
    device = cl.get_platforms()[0].get_devices()[0]
    source = tmp_path / "wish.cl"

    def wish(code):
        source.write_text(code)
        with pytest.raises(Unsupported):
            Rig(device, Surroundings(cache_folder=tmp_path)).optional_kernel(source, "k", "wish")
        return len(list(tmp_path.glob("*.refused")))

    assert wish("#error the disk is full") == 0
    assert wish("kernel void k(global int *x) { *x = no_such_thing; }") == 3
    source.write_text("kernel void k(global int *x) { *x = 1; }")
    assert Rig(device, Surroundings(cache_folder=tmp_path)).optional_kernel(source, "k", "wish")
