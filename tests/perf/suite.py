"""The suite beside clpeak, in turns, under one driver: python -m tests.perf.suite ICD"""

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

import click
from tabulate import tabulate

from tests.perf.timing import timed
from tests.support.processes import command

# Ours, and the part of clpeak's report whose best value is its rival.
RIVALS = {
    "compute.fp32": "single_precision_compute/*",
    "compute.fp64": "double_precision_compute/*",
    "compute.fp16": "half_precision_compute/*",
    "compute.int32": "integer_compute/*",
    "memory.read": "global_memory_bandwidth/*",
    "transfer.h2d_pinned": "transfer_bandwidth/enqueuewritebuffer",
    "transfer.d2h_pinned": "transfer_bandwidth/enqueuereadbuffer",
}
UNRIVALLED = (
    *("compute.clock", "compute.int8_dot", "compute.matrix_fp16", "memory.write", "memory.copy"),
    *("memory.triad", "local.read", "launch.roundtrip"),
    *(f"memory.latency/{size}" for size in ("32KiB", "4MiB", "256MiB")),
)
# Timed by the host's clock, or bound by the host.
HOST_SIDE = ("transfer.", "handover.", "launch.", "compile.", "context.", "structs.")


def run_clfleet(icd, folder, profile):
    words = ("run", "--local", "--icd", icd, "--profile", profile, "--format", "json")
    rows = json.loads(command("collector", *words, "--data", folder).stdout)
    for row in rows:
        if row["status"] not in ("ok", "unsupported"):
            print("{metric}: {status}: {reason}".format_map(row))
    return {row["metric"]: row["value"] for row in rows if row["status"] == "ok"}


def run_clpeak(program, icd, folder):
    """All of its values by their path, and its best for each of RIVALS."""
    # Each of the two common loaders heeds one of these.
    only = {"OCL_ICD_VENDORS": icd, "OCL_ICD_FILENAMES": Path(icd).read_text().strip()}
    file = Path(folder, "clpeak.xml")
    words = [program, "--enable-xml-dump", "-f", file]
    subprocess.run(words, env=os.environ | only, capture_output=True, check=True)
    device = ElementTree.parse(file).find(".//device")
    values = {f"{test.tag}/{leaf.tag}": float(leaf.text) for test in device for leaf in test}
    best = {m: [float(leaf.text) for leaf in device.findall(path)] for m, path in RIVALS.items()}
    return values, {metric: max(found) for metric, found in best.items() if found}


def run_c(folder):
    source, program = Path(__file__).with_name("fma.c"), Path(folder, "fma")
    flags = ["-O3", "-march=native", "-mprefer-vector-width=512", "-fopenmp"]
    subprocess.run(["cc", *flags, source, "-o", program], check=True)
    output = subprocess.check_output([program], env=os.environ | {"OMP_PROC_BIND": "true"})
    return median(map(float, output.split()))


def middle(runs, metric):
    return median(found) if (found := [run[metric] for run in runs if metric in run]) else None


def span_pct(runs, metrics):
    series = ([run[metric] for run in runs if metric in run] for metric in metrics)
    return median(100 * (max(s) - min(s)) / median(s) for s in series if s and 0 < max(s) < 1e30)


@click.command(help=__doc__)
@click.argument("icd")
@click.option("--runs", default=5)
@click.option("--clpeak-runs", default=5)
@click.option("--clpeak", "program", default="clpeak")
@click.option("--c", "with_c", is_flag=True, help="Also time the fp32 loop in C.")
def main(icd, runs, clpeak_runs, program, with_c):
    seconds, ours, theirs, bests, in_c = defaultdict(list), [], [], [], []

    def clocked(name, work, *arguments):
        outcome, taken = timed(work, *arguments)
        seconds[name].append(taken)
        return outcome

    for profile in ("quick", "standard"):
        with tempfile.TemporaryDirectory() as folder:
            clocked(f"{profile}, cold", run_clfleet, icd, folder, profile)
            for turn in range(runs):
                values = clocked(profile, run_clfleet, icd, folder, profile)
                if profile == "quick":
                    continue
                ours.append(values)
                in_c += [run_c(folder)] if with_c else []
                if turn < clpeak_runs:
                    values, best = clocked("clpeak", run_clpeak, program, icd, folder)
                    theirs.append(values)
                    bests.append(best)

    rows = [(m, middle(ours, m), middle(bests, m)) for m in (*RIVALS, *UNRIVALLED)]
    rows = [(m, a, b, a and b and a / b) for m, a, b in rows if a or b]
    print(tabulate(rows, ("median", "clfleet", "clpeak", "ratio"), floatfmt=",.2f"))
    if in_c:
        print(f"the fp32 loop in C: {median(in_c):.1f} GFLOP/s")
    print("seconds:", {name: round(median(taken), 1) for name, taken in seconds.items()})
    print("verified metrics:", min(map(len, ours)))
    device_side = [metric for metric in ours[0] if not metric.startswith(HOST_SIDE)]
    print(f"median span: device-side {span_pct(ours, device_side):.2f}%", end="")
    print(f", all {span_pct(ours, ours[0]):.2f}%, rivalled {span_pct(ours, RIVALS):.2f}%")
    if len(theirs) > 1:
        print(f"clpeak's: all {span_pct(theirs, theirs[0]):.2f}%", end="")
        print(f", rivalled {span_pct(bests, RIVALS):.2f}%")


if __name__ == "__main__":
    main()
