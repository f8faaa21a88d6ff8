"""Metrics that stopped working with a driver, or began to."""

import numpy as np
from scipy import special

from clfleet_collector.analysis.arrays import Floats, Ints, Mask
from clfleet_collector.analysis.contrasts import Contrasts
from clfleet_collector.analysis.history import OK, UNSUPPORTED, WINDOW_RUNS, History

# Even where no failure has been seen, one run in this many may fail for no reason of the driver's.
_LEAST_FAILURE_RATE = 1 / 2000
_FALSE_ALARM_RATE = 0.02
_REPEATED = 2


def began_to_fail(history: History, good: Ints, bad: Ints, elsewhere: Floats | float = 0) -> Mask:
    """[contrast, metric]: it worked in the window `good`, and fails too often for chance in `bad`.

    `elsewhere` is how often each metric fails under no new driver.
    """
    before, after = history.results.status[good], history.results.status[bad]
    worked = ((before == OK).sum(-1) > (before > OK).sum(-1))[..., None]
    failed_before, tried_before = (
        (worked & (before > OK)).sum((0, 2)),
        (worked & (good >= 0)).sum((0, 2)),
    )
    usual = max(failed_before.sum() / max(tried_before.sum(), 1), _LEAST_FAILURE_RATE)
    own: Floats = failed_before / np.maximum(tried_before, 1)
    rate = np.maximum(np.maximum(own, elsewhere), usual)
    failed, tried = (worked & (after > OK)).sum(-1), (worked & (bad >= 0)).sum(-1)

    def beyond_chance(failures: Ints, tries: Ints, tests: int) -> Mask:
        chance = special.bdtrc(failures - 1, tries, rate)
        return np.asarray((failures >= _REPEATED) & (chance <= _FALSE_ALARM_RATE / tests))

    together = beyond_chance(failed.sum(0), tried.sum(0), history.metrics)
    alone = beyond_chance(failed, tried, failed.size)
    # A driver that says it lacks a feature need not be asked twice.
    withdrawn = ((after == UNSUPPORTED).sum(-1) == tried) & (failed_before == 0)
    return np.asarray((failed > 0) & (together | alone | withdrawn))


def vanished(history: History, contrasts: Contrasts) -> Mask:
    """[contrast, metric]: runs of some kind had it, and such runs now repeatedly lack it."""
    results, kinds = history.results, history.runs.kind
    worked = (results.status[contrasts.base] == OK).any(-1)
    gone: Mask = worked & (contrasts.new < 0).all(-1)
    for row in np.flatnonzero(gone.any(-1)):
        earlier = history.track_runs[contrasts.base_track[row]][-WINDOW_RUNS:]
        later = kinds[history.track_runs[contrasts.new_track[row]]]
        alike = [
            run for run in earlier if kinds[run] >= 0 and (later == kinds[run]).sum() >= _REPEATED
        ]
        had = np.isin(results.run[contrasts.base[row]], alike) & (contrasts.base[row] >= 0)
        gone[row] &= had.sum(-1) >= max(0.75 * len(alike), 1)
    return gone
