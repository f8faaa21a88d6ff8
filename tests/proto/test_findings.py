import pytest

from clfleet_proto.findings import findings
from clfleet_proto.sizes import size_name


def found(values):
    rows = [
        {
            "metric": m,
            "status": v if isinstance(v, str) else "ok",
            "value": None if isinstance(v, str) else v,
        }
        for m, v in values.items()
    ]
    return dict(findings(rows))


def sweep(name, first_bytes, values):
    return {f"{name}/{size_name(first_bytes << n)}": value for n, value in enumerate(values)}


# Measured on an H100 and on two cores of Zen 5.
GPU = {
    **sweep(
        "memory.latency",
        8192,
        [20, 20, 20, 21, 22, 128, 148, 148, 148, 148, 148, 148, 270, 350, 351, 350],
    ),
    **sweep("memory.bandwidth", 2**22, [8526, 8132, 8038, 7991, 3186, 3180, 3182]),
    "memory.read": 3214,
    "launch.roundtrip": 12.9,
}
CPU = {
    **sweep(
        "memory.latency",
        8192,
        [1.1, 1.1, 1.1, 3.3, 3.3, 3.4, 3.8, 7.8, 10.3, 11.9, 12.4, 17.5, 86, 145, 148, 152],
    ),
    **sweep("memory.bandwidth", 2**21, [321, 254, 231, 227, 161, 71, 56, 55]),
    "memory.read": 56,
    "launch.roundtrip": 20,
}


def test_cache_levels_are_the_plateaus():
    assert (
        found(GPU)["caches"] == "L1 to 128 KiB, 20 ns; L2 to 16 MiB, 148 ns; main memory, 350 ns."
    )
    assert found(CPU)["caches"] == (
        "L1 to 32 KiB, 1.1 ns; L2 to 512 KiB, 3.3 ns; L3 to 8 MiB, 12 ns; main memory, 148 ns."
    )


def test_a_sweep_that_ends_in_a_cache_does_not_call_it_main_memory():
    assert found(GPU | {"memory.read": 1000})["caches"].endswith("beyond, 350 ns.")
    assert "main memory" not in found(GPU | {"memory.read": 1000})["sizes"]


def test_what_bounds_each_size():
    assert found(GPU)["sizes"].endswith("by the launch up to 32 MiB, by main memory beyond.")
    assert found(CPU)["sizes"].endswith(
        "by the launch up to 4 MiB, by a cache up to 32 MiB, by main memory beyond."
    )


def handover(*times):
    ways = ("resident", "copied", "host_pointer", "mapped")
    return {f"handover.{way}": time for way, time in zip(ways, times, strict=True)}


@pytest.mark.parametrize(
    ("values", "topic", "ending"),
    [
        (
            handover(270, 860, 269, 302),
            "hand-over",
            "copying 2.2. Zero-copy: USE_HOST_PTR, mapping.",
        ),
        (handover(23, 2323, 1196, 736), "hand-over", "copying 100, USE_HOST_PTR 51, mapping 31."),
        (
            {"local.linear/4": 33210, "l1.linear/4": 33261, "memory.read": 3214},
            "local memory",
            "as fast as the L1 cache, and 10 times as fast as main memory.",
        ),
        (
            {"reduce.local_tree": 2, "reduce.work_group": 1, "reduce.sub_group": "unsupported"},
            "reductions",
            "work_group_reduce_add is 2.0 times slower than the hand-written tree.",
        ),
        (
            {"layout.planes_x1": 4, "layout.planes_x16": 6, "layout.spectra": 12},
            "layout",
            "spectrum by spectrum: 3.0 times as fast as planes, one spectrum per work-item.",
        ),
        (
            {"layout.planes_x1": 10, "layout.planes_x16": 11, "layout.spectra": 10},
            "layout",
            "no difference.",
        ),
        (
            {"structs.kernel": 100, "structs.transfer": 3900, "structs.host": 1000},
            "offload",
            "10 times as fast as the host's threads; "
            "with its transfers it is 4.0 times slower than them.",
        ),
        ({"sustained.retained": 88}, "throttling", "loses 12% in 30 s of load."),
        ({"sustained.retained": 100.2}, "throttling", "keeps its speed through 30 s of load."),
        ({"math.sin": "wrong", "math.exp": "wrong", "math.log": 1}, "wrong", "math.sin, math.exp."),
    ],
)
def test_each_finding_follows_its_numbers(values, topic, ending):
    assert list(found(values)) == [topic]
    assert found(values)[topic].endswith(ending)


def test_no_numbers_no_findings():
    assert found({"memory.read": 5, "memory.latency/odd": 1, "reduce.work_group": 3}) == {}


def test_memory_that_speeds_up_within_a_run_is_no_cache():
    moved = found(CPU | sweep("memory.bandwidth", 2**26, [71, 88, 86]))
    assert moved["sizes"].endswith("by a cache up to 32 MiB, by main memory beyond.")
    assert moved["caches"].endswith("main memory, 148 ns.")
