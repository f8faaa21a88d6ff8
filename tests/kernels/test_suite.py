"""The whole suite through real workers, on each real driver."""

import shutil
from collections import defaultdict
from pathlib import Path

import pytest

import clfleet_kernels
from clfleet_collector.store.columns import columns_of
from clfleet_kernels import suite
from clfleet_proto.v1.results_pb2 import Run
from tests.support.drivers import POCL, installed, measure, statuses

NVIDIA_ONLY = {"compute.clock", *(f"compute.matrix_{k}" for k in ("fp16", "bf16", "tf32", "int8"))}
OPTIONAL = {"compute.fp16", "compute.int8_dot", "reduce.work_group", "reduce.sub_group"}


def exceptions(results):
    """All that is not ok, less what this machine has too little memory for."""
    for result in results.values():
        columns_of(Run(results=[result]))
        assert (len(result.samples) >= 10 and result.value > 0) or result.reason
    cramped = {name for name, r in results.items() if "MiB" in r.reason}
    return {
        n: s for n, s in statuses(results).items() if s != "ok" and n not in NVIDIA_ONLY | cramped
    }


def each_kernel():
    """`standard`, less the later points of its long sweeps, which run one kernel at other sizes."""
    sweeps = defaultdict(list)
    for name, benchmark in suite.built_in().items():
        if benchmark.profile != "full":
            sweeps[name.partition("/")[0]].append(name)
    return [name for names in sweeps.values() for name in (names[:1] if names[3:] else names)]


def test_all_of_it_is_right_on_the_distributions_pocl():
    results = measure(POCL)
    assert {
        n: s for n, s in exceptions(results).items() if n not in OPTIONAL or s != "unsupported"
    } == {}
    assert list(statuses(results).values()).count("ok") >= 120


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["pocl-6.0", "pocl-7.1", "intel-2026.2.1"])
def test_all_of_it_is_right_on_other_drivers(name):
    found = exceptions(measure(installed(name), *each_kernel()))
    assert set(found) <= {"compute.fp16", "compute.int8_dot"}
    assert set(found.values()) <= {"unsupported"}


@pytest.mark.heavy
def test_rusticls_timestamps_and_wrong_sums_give_no_false_number(monkeypatch):
    monkeypatch.setenv("RUSTICL_ENABLE", "llvmpipe")
    # The peaks of other types, and the on-chip reads at other widths, take it a minute to compile.
    dear = ("compute.int", "local.", "l1.", "constant.", "memory.scale", "memory.add", "memory.dot")
    results = measure(installed("rusticl"), *(n for n in each_kernel() if not n.startswith(dear)))
    found = exceptions(results)
    assert found.pop("reduce.work_group") == "wrong"
    assert set(found.values()) == {"unsupported"}
    assert set(found) <= OPTIONAL | {"compute.fp64", "handover.svm"}
    # By its own clock, every launch takes a nanosecond.
    assert "host_timer" in results["compute.fp32"].flags
    assert results["memory.read"].value < 10_000


def under_oclgrind(monkeypatch, tmp_path, *metrics):
    monkeypatch.setenv("OCLGRIND_DATA_RACES", "1")
    monkeypatch.setenv("OCLGRIND_LOG", str(tmp_path / "log"))
    return measure(installed("oclgrind"), *metrics), (tmp_path / "log").read_text()


@pytest.mark.heavy
def test_every_kernel_is_clean_under_oclgrind(monkeypatch, tmp_path):
    # A new context empties the log, and Oclgrind logs the built-ins that it lacks.
    left_out = OPTIONAL | {"context.create", "handover.svm"}
    names = [name for name in each_kernel() if name not in left_out]
    results, log = under_oclgrind(monkeypatch, tmp_path, *names)
    assert exceptions(results) == {}
    assert log == ""


BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
# File: what to break, into what, and the metrics that must notice.
SABOTAGE = {
    "access.cl": ("k < COUNT;", "k < COUNT / 2;", "memory.linear/4 memory.strided/8 memory.random"),
    "atomics.cl": ("k < COUNT;", "k < COUNT / 2;", "atomic.local_spread atomic.global_contended"),
    "compute.cl": (
        "round < rounds;",
        "round < rounds / 2;",
        "compute.fp32 compute.fp64 compute.int8 compute.int32",
    ),
    "grid.cl": ("k < ELEMENTS;", "k < ELEMENTS / 2;", "memory.matrix_x4/512"),
    "handover.cl": ("k < COUNT;", "k < COUNT / 2;", "handover.mapped"),
    "images.cl": ("k < COUNT;", "k < COUNT / 2;", "image.read"),
    "integers.cl": ("mul_hi(x, factor)", "mul_hi(x, factor + 1)", "code.hash"),
    "latency.cl": ("k < HOPS;", "k < HOPS / 2;", "memory.latency/8KiB memory.latency/4MiB"),
    "layout.cl": (
        "channel < CHANNELS;",
        "channel < CHANNELS - 1;",
        "layout.spectra layout.planes_x16",
    ),
    "maths.cl": ("sum += expression;", "sum += (expression) * 1.000003f;", "math.sin math.pow"),
    "numerics.cl": (BARRIER, "", "code.sgemm code.fft code.nbody"),
    "on_chip.cl": ("round < rounds;", "round < rounds / 2;", "local.read l1.linear/1"),
    "reductions.cl": (BARRIER, "", "reduce.local_tree reduce.local_atomic"),
    "roofline.cl": ("round < rounds;", "round < rounds / 2;", "compute.roofline/16"),
    "runtime.cl": ("+= STEP", "= STEP", "launch.roundtrip compile.warm"),
    "streams.cl": (
        "row < COUNT / STREAMS;",
        "row < COUNT / STREAMS / 2;",
        "memory.read memory.write memory.triad",
    ),
    "structs.cl": ("first + chunk;", "first + chunk / 2;", "structs.kernel"),
    "transfers.py": (
        "rig.memory.buffer(source))",
        "rig.memory.buffer(source)) if 0 else 0",
        "transfer.d2h_pinned",
    ),
    "working_set.cl": ("step < steps;", "step < steps - 1;", "memory.bandwidth/1MiB"),
}


@pytest.fixture
def sabotage(tmp_path, monkeypatch):
    """Workers import a copy of the suite, which this breaks."""
    copy = tmp_path / "clfleet_kernels"
    shutil.copytree(Path(clfleet_kernels.__file__).parent, copy)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    def apply(name):
        old, new, metrics = SABOTAGE[name]
        file = copy / "families" / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))
        return metrics.split()

    return apply


def test_a_broken_kernel_of_any_family_is_wrong_and_has_no_value(sabotage):
    broken = [metric for name in SABOTAGE for metric in sabotage(name)]
    results = measure(POCL, *broken, "code.copy_int")
    assert statuses(results) == dict.fromkeys(broken, "wrong") | {"code.copy_int": "ok"}
    assert not any(results[name].HasField("value") or results[name].samples for name in broken)


def test_no_family_escapes_the_sabotage():
    families = {Path(module.__file__).stem for module in suite.built_in_families()}
    # The first two run on NVIDIA alone, and the last runs compute.cl.
    assert families - {Path(name).stem for name in SABOTAGE} == {
        "clock",
        "matrix_units",
        "sustained",
    }


@pytest.mark.heavy
def test_oclgrind_would_see_a_race(sabotage, monkeypatch, tmp_path):
    _, log = under_oclgrind(monkeypatch, tmp_path, sabotage("reductions.cl")[0])
    assert "data race" in log
