"""The analysis alone, on seeded simulations. tests/perf/verdicts.py runs many more."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from clfleet_collector.analysis import robust
from clfleet_collector.analysis.contrasts import pair_runs
from clfleet_collector.analysis.verdicts import discoveries
from tests.support.rollouts import SCENARIOS, Scenario


@given(st.lists(st.floats(-9, 9), min_size=2, max_size=20), st.integers(0, 5))
def test_summaries_agree_with_scipy_whatever_is_missing(values, missing):
    padded = np.array([*[np.nan] * missing, *values])
    assert robust.trimmed(padded).mean == pytest.approx(stats.trim_mean(values, 0.2), abs=1e-9)
    assert robust.median(padded) == pytest.approx(np.median(values))


@given(st.lists(st.floats(0, 0.05), min_size=1, max_size=30))
def test_discoveries_are_benjamini_and_hochbergs(p_values):
    adjusted = stats.false_discovery_control(p_values)
    found = discoveries(np.array([*p_values, np.nan]), 0.0213)
    assert found.tolist() == [*(adjusted <= 0.0213), False]


@pytest.mark.parametrize(
    ("turns", "pairs"), [("bnnbbn", 3), ("bbbbnnnn", 0), ("bbbnnnbbbnnn", 0), ("bbbbbbnnb", 2)]
)
def test_runs_pair_only_where_the_drivers_took_turns(turns, pairs):
    base, new = (np.flatnonzero(np.array(list(turns)) == side) for side in "bn")
    assert len(pair_runs(base, new, np.full(len(turns), -1))) == pairs


@pytest.mark.parametrize("name", [name for name in SCENARIOS if "looks" not in name])
def test_slowdowns_are_found_and_no_wolf_is_cried(name):
    score = SCENARIOS[name].score(8)
    assert score["found"] is None or score["found"] >= 95
    assert (score["false findings"] or 0) <= 10
    assert (score["rollouts alarmed"] or 0) <= 13
    assert score["covered"] >= 88


def test_intervals_are_no_wider_than_they_need_be():
    score = SCENARIOS["nothing changed"].score(10)
    assert score["covered"] <= 99
    assert score["unchanged"] >= 90


def test_a_verdict_comes_to_rest_and_is_the_same_each_time():
    scenario = Scenario(metrics=5, after=20, noise_sd=0.02, nightly=True)
    looks = list(scenario.looks(np.random.default_rng(1)))
    assert looks[0] != looks[5]
    assert all(look == looks[-1] for look in looks[11:])
    assert looks == list(scenario.looks(np.random.default_rng(1)))
