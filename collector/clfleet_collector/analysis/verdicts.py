"""One verdict per metric on one change of driver."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from clfleet_collector.analysis import breakage, controls, effects
from clfleet_collector.analysis.arrays import Floats, Ints, Mask
from clfleet_collector.analysis.contrasts import Contrasts, shares
from clfleet_collector.analysis.history import OK, WINDOW_RUNS, History, percent
from clfleet_proto.console.text import counted
from clfleet_proto.vocabulary import STATUS_WORDS

# A window that fills over eight nights is looked at eight times, and all of those looks together
# must stay under one false alarm in ten rollouts. The last look gets the most.
_DISCOVERY_RATE_FILLING, _DISCOVERY_RATE_FULL = 0.02, 0.04
_NOTABLE_THROTTLING = 0.25
_MOST_WORTH_ASKING = 200


class Verdict(NamedTuple):
    metric: int
    verdict: str
    change_pct: float | None
    ci_low_pct: float | None
    ci_high_pct: float | None
    hosts: int
    controls: int
    notes: list[str]
    # Whether there is a value under each driver.
    has_base: bool
    has_new: bool
    # Further runs under the new driver could still move it.
    open: bool


def discoveries(p_values: Floats, rate: float) -> Mask:
    """Benjamini and Hochberg's. NaN is no test."""
    ordered = np.sort(p_values[p_values == p_values])
    passing = ordered[ordered <= rate * np.arange(1, len(ordered) + 1) / max(len(ordered), 1)]
    return np.asarray(p_values <= passing.max(initial=-1))


@np.errstate(all="ignore")
def judge(history: History, contrasts: Contrasts, threshold_pct: float) -> list[Verdict]:
    """For each metric that worked under either driver."""
    _, rows = np.unique(contrasts.host, return_inverse=True)
    controlled = controls.subtract(history, contrasts, rows)
    effect = effects.combine(contrasts, rows, controlled)
    p_values = 2 * special.stdtr(effect.freedom, -abs(effect.change) / effect.error)
    full = (contrasts.new >= 0).sum(-1).max(-1).min() >= WINDOW_RUNS
    found = discoveries(p_values, _DISCOVERY_RATE_FULL if full else _DISCOVERY_RATE_FILLING)
    reach = special.stdtrit(effect.freedom, 0.975) * effect.error

    base, new, status = contrasts.base, contrasts.new, history.results.status
    gone = breakage.vanished(history, contrasts)
    broken = breakage.began_to_fail(history, base, new, controlled.failure_rate) | gone
    fixed = breakage.began_to_fail(history, new, base)
    has_base, has_new = ((status[window] == OK).any((0, 2)) for window in (base, new))
    throttled = [shares(history.results.throttled, window) for window in (base, new)]
    runs = (new >= 0).sum(-1)

    def verdict(m: int) -> Verdict:
        change, low, high = (percent(effect.change[m] + by) for by in (0, -reach[m], reach[m]))
        word, hosts, notes = "inconclusive", int(effect.hosts[m]), []
        unfilled = contrasts.paired or bool((runs[:, m] < WINDOW_RUNS).any())
        if broken[:, m].any() or (fixed[:, m].any() and not (found[m] and effect.change[m] < 0)):
            word, rows_hit, window = (
                ("broken", broken, new) if broken[:, m].any() else ("fixed", fixed, base)
            )
            hosts = len(set(contrasts.host[rows_hit[:, m]]))
            notes.append(
                _failures(status[window[rows_hit[:, m], m]], "now" if word == "broken" else "was")
            )
        elif not has_new[m]:
            tried = runs[:, m].any()
            notes.append(
                f"{_failures(status[new[:, m]], 'now')}; run it again"
                if tried
                else "not measured under the new driver"
            )
        elif change is None:
            notes.append("no device has a value under both drivers")
        elif low is None or high is None:
            notes.append("one run says nothing of noise; run it at least twice more")
        elif found[m] and abs(change) >= threshold_pct:
            word = "regressed" if change < 0 else "improved"
        elif -threshold_pct < low and high < threshold_pct:
            word = "unchanged"
        else:
            # By how much the interval must shrink, to fit inside the threshold or to clear zero.
            room = max(
                abs(change) / 2 if abs(change) >= threshold_pct else threshold_pct - abs(change),
                1e-9,
            )
            notes.append(
                _remedy(contrasts, ((high - low) / 2 / room) ** 2, hosts, int(runs[:, m].max()))
            )
        if abs(throttled[1][m] - throttled[0][m]) >= _NOTABLE_THROTTLING:
            notes.append(
                f"throttled in {throttled[1][m]:.0%} of runs, against {throttled[0][m]:.0%}"
            )
        return Verdict(
            *(m, word, change, low, high, hosts, int(effect.controls[m]), notes),
            *(bool(has_base[m]), bool(has_new[m]), unfilled),
        )

    return [verdict(m) for m in np.flatnonzero(has_base | has_new).tolist()]


def _failures(statuses: Ints, tense: str) -> str:
    failures = statuses[statuses > OK]
    if not failures.size:
        return "the metric is gone"
    word = STATUS_WORDS[int(np.bincount(failures).argmax())]
    return f"{tense} {word} in {failures.size} of {counted(int((statuses > 0).sum()), 'run')}"


def _remedy(contrasts: Contrasts, times_the_data: float, hosts: int, runs: int) -> str:
    """What would settle an inconclusive verdict."""
    more = math.ceil((runs if contrasts.paired else hosts) * max(times_the_data - 1, 0.25))
    if contrasts.paired and more <= _MOST_WORTH_ASKING:
        return f"about {counted(more, 'more pair')} of runs would settle it"
    if not contrasts.paired and runs < WINDOW_RUNS:
        return f"{counted(WINDOW_RUNS - runs, 'more run')} on each host may settle it"
    if more <= _MOST_WORTH_ASKING:
        return f"about {counted(more, 'more host')} would settle it, or runs side by side"
    return "too noisy for this threshold"
