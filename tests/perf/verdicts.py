"""How the verdicts score on simulated rollouts: python -m tests.perf.verdicts [NOISE.csv]

The file has a header, then a series, a run and a value on each line, in run order.
"""

import click
from tabulate import tabulate

from tests.support.rollouts import SCENARIOS, recorded_noise, synthetic_noise


@click.command(help=__doc__)
@click.argument("noise_file", required=False)
@click.option("--rollouts", default=200)
@click.option("--seed", default=0)
def main(noise_file, rollouts, seed):
    noise = recorded_noise(noise_file) if noise_file else synthetic_noise
    rows = [
        {"%": name} | scenario.score(rollouts, noise, seed) for name, scenario in SCENARIOS.items()
    ]
    print(tabulate(rows, "keys", "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
