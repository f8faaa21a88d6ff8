"""From the hosts' differences to one estimate per metric, with its uncertainty."""

from typing import NamedTuple

import numpy as np
from scipy import special

from clfleet_collector.analysis import robust
from clfleet_collector.analysis.arrays import Floats, Ints
from clfleet_collector.analysis.contrasts import LEAST_VARIANCE, Contrasts
from clfleet_collector.analysis.controls import Controlled

# With this many degrees of freedom between hosts, they overrule what run-to-run noise suggests.
_HOSTS_SUFFICE = 3
# The weight of that suggestion then, and the most that controls may say about the upgraded hosts.
_HISTORY_FREEDOM, _CONTROL_FREEDOM = 3.0, 6.0
# A control this many deviations from the others has troubles of its own.
_WILD_CONTROL = 4.0
# Upgraded hosts that disagree this much more than expected, over all metrics, are believed.
_CLEAR_EXCESS = 2.0
# Twice the correlation between a host's noise in its two roles, whose windows partly overlap.
_BOTH_ROLES = 1.2


class Effects(NamedTuple):
    """Per metric, on the log scale. NaN where the data cannot tell."""

    change: Floats
    error: Floats
    freedom: Floats
    hosts: Ints
    controls: Ints


class _Baseline(NamedTuple):
    """What the controls add."""

    # [metric, host], NaN for a host that has no control.
    difference: Floats
    # Per metric: between controls, and its degrees of freedom.
    variance: Floats
    freedom: Floats
    # [metric, host, seat]: each control's share in its host's difference.
    weight: Floats
    controls: Ints


def _baseline(controlled: Controlled) -> _Baseline:
    values = controlled.difference.transpose(2, 0, 1)
    n, centre = robust.count(values), robust.median(values)[..., None]
    reach = np.where(n > 3, _WILD_CONTROL * robust.spread(values), np.inf)[..., None]
    values = np.clip(values, centre - reach, centre + reach)
    present = 1.0 * (values == values)
    count = (_by_control(controlled, present) > 0).sum(0)
    between = robust.squares(values).sum(-1) / np.maximum(n - 1, 0).sum(-1)
    freedom = np.where(between == between, count - 1.0, 0)
    return _Baseline(robust.mean(values), between, freedom, present / n[..., None], count)


def _by_control(controlled: Controlled, values: Floats) -> Floats:
    """[metric, host, seat] summed to [control, metric]."""
    _, groups = np.unique(controlled.control.ravel(), return_inverse=True)
    return robust.sum_by(groups, values.reshape(len(values), -1).T, int(groups.max()) + 1)


def _usual_ratio(variance: Floats, expected: Floats, freedom: Floats) -> float:
    """How much larger variances are than expected, over all metrics."""
    ratios = variance / expected / (special.chdtri(freedom, 0.5) / freedom)
    return float(np.nan_to_num(robust.median(ratios), nan=1.0))


def _blend(*parts: tuple[Floats, Floats]) -> Floats:
    """Variances, each with its degrees of freedom."""
    weights = [np.where(variance == variance, freedom, 0) for variance, freedom in parts]
    total = np.nansum([v * w for (v, _), w in zip(parts, weights, strict=True)], 0)
    return np.asarray(total / np.sum(weights, 0))


class _Spread(NamedTuple):
    """Per metric, the variance of one host's difference."""

    upgraded: Floats
    control: Floats
    freedom: Floats


def _spread(
    residuals: Floats, weights: Floats, noise: Floats, past_freedom: Floats, base: _Baseline
) -> _Spread:
    """From the upgraded hosts, the controls, and the `noise` that run-to-run history suggests."""
    own_freedom = np.maximum(robust.count(residuals) - 1.0, 0)
    own = np.nansum(weights * residuals**2, -1) / own_freedom
    host_freedom = own_freedom + base.freedom
    seen = _blend((own, own_freedom), (base.variance, base.freedom))

    # History's suggestion is scaled by how hosts really differ, over all metrics.
    ratio, enough = _usual_ratio(seen, noise, host_freedom), host_freedom >= _HOSTS_SUFFICE
    suggested = noise * np.where(enough, ratio ** (1 - host_freedom**-1.5), max(ratio, 1))
    past_freedom = np.where(enough, np.minimum(past_freedom, _HISTORY_FREEDOM), past_freedom)
    lent = np.minimum(base.freedom, _CONTROL_FREEDOM)
    expected = _blend((suggested, past_freedom), (base.variance, lent))
    excess = _usual_ratio(own, expected, own_freedom)
    excess = excess if excess > _CLEAR_EXCESS else 1
    upgraded = _blend((own, own_freedom), (expected * excess, past_freedom + lent))

    # Noise that all metrics share is seen once per host, however many metrics show it. So far as
    # nothing else foretold it, it has the hosts' degrees of freedom alone.
    common = robust.squares(robust.median(residuals.T)) / max(own_freedom.max(), 1)
    surprise = max(excess, 1 if enough.any() else ratio)
    unforeseen = np.minimum(common / upgraded, 1) * (1 - 1 / surprise)
    freedom = own_freedom + past_freedom + lent
    freedom = 1 / (unforeseen**2 / (own_freedom + 1) + (1 - unforeseen**2) / freedom)
    return _Spread(upgraded, _blend((seen, host_freedom), (suggested, past_freedom)), freedom)


def combine(contrasts: Contrasts, rows: Ints, controlled: Controlled) -> Effects:
    """`rows` numbers the contrasts' hosts from 0. The arrays here are [metric, host]."""
    host_ids, base = np.unique(contrasts.host), _baseline(controlled)

    def per_host(values: Floats) -> Floats:
        return robust.mean_by(rows, values, len(host_ids)).T

    values = np.where((base.controls > 0)[:, None], base.difference, per_host(contrasts.difference))
    used, hosts = values == values, robust.count(values)
    # A host with noisy runs counts for less, but a quiet one for at most twice the usual.
    noise = np.where(used, per_host(contrasts.variance), np.nan)
    usual = robust.median(noise)
    weights = np.where(used, np.nan_to_num(2 / (1 + noise / usual[:, None]), nan=1.0), 0)
    shares = weights / weights.sum(-1, keepdims=True)
    change = np.where(hosts > 0, np.nansum(shares * values, -1), np.nan)
    past_freedom = np.nansum(per_host(contrasts.freedom) * used, -1)
    spread = _spread(values - change[:, None], weights, usual, past_freedom, base)

    as_control = _by_control(controlled, base.weight * shares[..., None])
    variance = spread.upgraded / weights.sum(-1) + spread.control * (as_control**2).sum(0)
    # In a staggered rollout a host is another's control too, and its noise then counts twice.
    _, control, own = np.intersect1d(np.unique(controlled.control), host_ids, return_indices=True)
    variance += _BOTH_ROLES * spread.control * (as_control[control] * shares.T[own]).sum(0)
    error = np.sqrt(np.maximum(variance, LEAST_VARIANCE))
    return Effects(change, error, spread.freedom, hosts, base.controls)
