"""Real workers that crash, hang and lie."""

import psutil

from tests.support.drivers import POCL, measure, statuses


def test_each_fault_is_one_metrics_status_and_the_run_goes_on(faulty):
    names = ("fine", "crash", "exit", "wrong", "error", "bug", "last")
    results = measure(POCL, *(f"faulty.{name}" for name in names))
    assert list(statuses(results).values()) == [
        "ok",
        "crashed",
        "crashed",
        "wrong",
        "failed",
        "failed",
        "ok",
    ]
    assert "Segmentation fault" in results["faulty.crash"].reason
    assert "INVALID_BUFFER_SIZE" in results["faulty.error"].reason
    assert "ZeroDivisionError" in results["faulty.bug"].reason
    for name in ("faulty.crash", "faulty.wrong"):
        # Both had a good first round, which earns them no number.
        assert not results[name].HasField("value")
        assert not results[name].samples
    assert len(results["faulty.fine"].samples) >= 10


def test_a_kernel_that_never_ends_times_out_and_its_worker_is_gone(faulty):
    results = measure(POCL, "faulty.hang", "faulty.last", timeout_s=20)
    assert statuses(results) == {"faulty.hang": "timeout", "faulty.last": "ok"}
    (hung,) = faulty.glob("hung-*")
    assert not psutil.pid_exists(int(hung.name.removeprefix("hung-")))
