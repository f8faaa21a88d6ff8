import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clfleet_kernels.harness.summary import summarise


@given(st.lists(st.floats(1e-9, 1e9), min_size=1, max_size=200))
def test_the_interval_holds_the_median(samples):
    median, low, high = summarise(samples)
    assert min(samples) <= low <= median <= high <= max(samples)


@pytest.mark.parametrize("count", [10, 14, 50, 200])
def test_the_interval_covers_the_truth_even_with_heavy_tails(count):
    draws = np.random.default_rng(count).standard_cauchy((4000, count))
    covered = np.mean([low <= 0 <= high for _, low, high in map(summarise, draws.tolist())])
    assert 0.945 <= covered <= 0.995


def test_ten_samples_give_the_textbook_interval():
    assert summarise([10, 1, 9, 2, 8, 3, 7, 4, 6, 5]) == (5.5, 2, 9)
