"""Timing some work, once or several times."""

import time
from statistics import median


def timed(work, *arguments, **options):
    """Its outcome, and the seconds that it took."""
    began = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - began


def typical(work, *arguments, **options):
    """The median of up to three times after the first; and that in brackets, if it stands out."""
    first, later = timed(work, *arguments, **options)[1], []
    while len(later) < 3 and sum(later) < 10:
        later.append(timed(work, *arguments, **options)[1])
    return f"{median(later):.2f}" + f" ({first:.1f})" * (first > max(2 * max(later), 0.1))
