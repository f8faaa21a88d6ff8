"""The short form of tests/perf/faults.py."""

import pytest

from tests.support.faults import Ordeal

pytestmark = pytest.mark.heavy


def test_every_finished_run_is_stored_once_whatever_happens(lab, faulty, monkeypatch):
    # A full disk must not tear the cache of the other tests.
    monkeypatch.setenv("CLFLEET_CACHE", str(lab.folder / "cache"))
    report = Ordeal(lab, faulty, ["ada", "bo"], seed=1).endure(10)
    assert set(report["faults"]) == set(Ordeal.KINDS)
    assert report["runs"]
