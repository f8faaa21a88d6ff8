"""Simulated rollouts whose truth is known, and how the verdicts on them score."""

import csv
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from clfleet_collector.analysis.contrasts import across_changes
from clfleet_collector.analysis.history import OK, History, Results, Runs
from clfleet_collector.analysis.verdicts import judge
from tests.support.stores import DAY_MS

START_MS = 1_767_225_600_000


def synthetic_noise(rng, series, runs):
    """Heavy tails, correlated runs, and some series far noisier than others."""
    shocks = rng.standard_t(4, (series, runs + 10)) / 2**0.5
    for run in range(1, runs + 10):
        shocks[:, run] += 0.5 * shocks[:, run - 1]
    return shocks[:, 10:] * 0.0013 * rng.lognormal(0, 0.5, (series, 1))


def recorded_noise(file):
    """From a CSV of (series, run, value). Short series are continued in mirror image."""
    found = defaultdict(list)
    with open(file) as text:  # noqa: PTH123
        for key, _, value in list(csv.reader(text))[1:]:
            found[key].append(np.log(float(value)))
    loops = [np.array(s + s[::-1]) - np.median(s) for s in found.values()]

    def draw(rng, series, runs):
        picked = (loops[n] for n in rng.integers(len(loops), size=series))
        return np.array(
            [s.take(rng.integers(len(s)) + np.arange(runs), mode="wrap") for s in picked]
        )

    return draw


@dataclass(frozen=True)
class Scenario:
    upgraded: int = 4
    kept: int = 8
    gpus: int = 1
    metrics: int = 100
    slowed: int = 10
    slowdown: float = 0.0
    threshold: float = 1.0
    # Nightly runs before the first wave and from it on, and the nights between waves.
    before: int = 8
    after: int = 10
    waves: int = 2
    stagger: int = 2
    missing: float = 0.0
    # The whole fleet, from this night after the first wave.
    fleet_slowdown: float = 0.0
    fleet_night: int = 0
    slowest_first: bool = False
    # Of a host's GPUs together: a step at the upgrade, and a random walk. Half is on all metrics.
    reboot_sd: float = 0.0
    walk_sd: float = 0.0
    noise_sd: float = 0.0
    controls_reboot: bool = True
    # Judge after each of the nights, and not only after the last.
    nightly: bool = False

    def simulate(self, rng, noise=synthetic_noise):
        """Scores as [host, gpu, metric, night], and each host's night of upgrade."""
        hosts, nights = self.upgraded + self.kept, self.before + self.after
        shape = (hosts, self.gpus, self.metrics, nights)
        scores = noise(rng, np.prod(shape[:3]), nights).reshape(shape)
        level = rng.normal(0, 0.017, hosts)
        scores += (np.sort(level) if self.slowest_first else level)[:, None, None, None]
        wave = self.before + self.stagger * (np.arange(hosts) % self.waves)
        late = (np.arange(nights) >= wave[:, None])[:, None, None]

        def per_host(sd, length):
            own, shared = (rng.normal(0, sd, (hosts, 1, m, length)) for m in (self.metrics, 1))
            return (own + shared) / 2**0.5

        scores += per_host(self.noise_sd, nights) + per_host(self.walk_sd, nights).cumsum(-1)
        rebooted = hosts if self.controls_reboot else self.upgraded
        scores[:rebooted] += (per_host(self.reboot_sd, 1) * late)[:rebooted]
        scores[..., self.before + self.fleet_night :] += np.log1p(-self.fleet_slowdown)
        scores[: self.upgraded, :, : self.slowed] += (
            np.log1p(-self.slowdown) * late[: self.upgraded]
        )
        return scores, np.where(np.arange(hosts) < self.upgraded, wave, nights)

    def looks(self, rng, noise=synthetic_noise):
        scores, upgrade = self.simulate(rng, noise)
        hosts, gpus, metrics, nights = scores.shape
        night, host, gpu = np.indices((nights, hosts, gpus)).reshape(3, -1)
        made = rng.random(len(night)) >= self.missing
        for end in range(self.before + 1 if self.nightly else nights, nights + 1):
            n, h, g = (column[made & (night < end)] for column in (night, host, gpu))
            device = h * gpus + g
            track = 2 * device + (n >= upgrade[h])
            runs = Runs(START_MS + n * DAY_MS + device * 1000, h, device, track, 0 * h)
            run, metric = np.indices((len(n), metrics)).reshape(2, -1)
            results = Results.of(run, metric, scores[h, g, :, n].ravel(), 0 * run + OK, run < 0)
            history = History(runs, results, metrics)
            new = np.array([t for t in set(track) if t % 2 and t - 1 in track])
            if new.size:
                yield judge(history, across_changes(history, new - 1, new), self.threshold)

    def score(self, rollouts, noise=synthetic_noise, seed=0):
        """Percentages. An alarm is `regressed`, and a finding `improved` as well."""
        rng, n = np.random.default_rng(seed), Counter()
        slowed = self.slowed if self.slowdown else 0
        for _ in range(rollouts):
            looks = list(self.looks(rng, noise))
            flagged = {(v.metric, v.verdict) for look in looks for v in look}
            false = [
                word for m, word in flagged if m >= slowed and word in ("regressed", "improved")
            ]
            n["false"] += len(false)
            n["alarmed"] += bool(false)
            n["found"] += sum(v.verdict == "regressed" for v in looks[-1][:slowed])
            n["unchanged"] += sum(v.verdict == "unchanged" for v in looks[-1][slowed:])
            for v in looks[-1]:
                truth = -100 * self.slowdown * (v.metric < slowed)
                n["covered"] += v.ci_low_pct is not None and v.ci_low_pct <= truth <= v.ci_high_pct
        return {
            "found": 100 * n["found"] / (rollouts * slowed) if slowed else None,
            "false findings": 100 * n["false"] / max(n["false"] + n["found"], 1)
            if slowed
            else None,
            "rollouts alarmed": None if slowed else 100 * n["alarmed"] / rollouts,
            "unchanged": 100 * n["unchanged"] / (rollouts * (self.metrics - slowed)),
            "covered": 100 * n["covered"] / (rollouts * self.metrics),
        }


SCENARIOS = {
    "2% slower": Scenario(slowdown=0.02),
    "1% slower, threshold 0.5": Scenario(slowdown=0.01, threshold=0.5),
    "6% slower, one machine": Scenario(1, 0, slowdown=0.06),
    "nothing changed": Scenario(),
    "nothing changed, one machine": Scenario(1, 0),
    "the fleet 3% slower": Scenario(fleet_slowdown=0.03, fleet_night=1),
    "the fleet 3% slower, and 2% by the driver": Scenario(slowdown=0.02, fleet_slowdown=0.03),
    "the fleet 3% slower, all upgraded in waves": Scenario(12, 0, waves=3, fleet_slowdown=0.03),
    "the slowest first": Scenario(slowest_first=True),
    "two 8-GPU canaries that drift": Scenario(2, 8, gpus=8, reboot_sd=0.01, walk_sd=0.003),
    "the same with no controls": Scenario(2, 0, gpus=8, reboot_sd=0.01, walk_sd=0.003),
    "30 nightly looks": Scenario(after=30, nightly=True),
    "30 nightly looks, 10% noise": Scenario(6, after=30, waves=6, noise_sd=0.1, nightly=True),
    "10% noise": Scenario(6, noise_sd=0.1),
    "10% noise, 40% slower": Scenario(6, noise_sd=0.1, slowdown=0.4),
    "10% noise, one machine": Scenario(1, 0, noise_sd=0.1),
    "2% slower, 3 runs a side, a fifth missing": Scenario(
        slowdown=0.02, before=3, after=3, waves=1, missing=0.2
    ),
}
