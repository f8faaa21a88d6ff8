"""Importing, judging and gating as users do, with the daemon and without."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.drivers import POCL, installed
from tests.support.processes import BIN, command

TABLE = "time,host,model,driver,metric,value,unit\n" + "".join(
    f"2026-03-{day:02},n,X,{1 + (day > 6)},a.b,{100 - 9 * (day > 6) + day % 3 / 10},GB/s\n"
    for day in range(1, 13)
)


@pytest.mark.parametrize("served", [False, True])
def test_import_gate_ack_note_and_export(lab, tmp_path, served):
    def gate(*words):
        return lab.collector("query", *words, "--fail", check=False)

    if served:
        lab.serve()
    (tmp_path / "in.csv").write_text(TABLE)
    (tmp_path / "bad.csv").write_text(TABLE + "soon,n,X,2,a.b,1,GB/s\n")
    assert "bad.csv: line 14" in lab.refusal("import", tmp_path / "bad.csv")
    assert "12 results in 12 runs" in lab.collector("import", tmp_path / "in.csv").stderr
    shut = gate("regressions")
    assert (shut.returncode, shut.stderr) == (1, "collector: the gate is shut: 1 regressed\n")
    assert gate("regressions", "--threshold", "20").returncode == 0
    assert gate("drivers", "--base", "1", "--new", "3").returncode == 1
    assert "driver was 1" in lab.collector("query", "history").stdout.partition("┌")[2]

    (row,) = lab.rows("regressions")
    assert row["finding"] in shut.stdout
    lab.collector("ack", row["finding"], "--why", "reported")
    assert gate("regressions").returncode == gate("outliers").returncode == 0
    assert [ack["why"] for ack in lab.rows("acks")] == ["reported"]
    lab.collector("note", "n", "new", "fan")
    lab.collector("export", tmp_path / "out.parquet")
    other = ("--data", tmp_path / "other")
    command("collector", "import", tmp_path / "out.parquet", *other)
    history = json.loads(
        command("collector", "query", "history", "--format", "json", *other).stdout
    )
    assert history == lab.rows("history")
    assert history[-1]["event"].endswith("new fan")


@pytest.mark.parametrize("name", ["runs.json", "runs.csv"])
def test_a_file_of_agent_bench_loses_nothing(lab, tmp_path, name):
    words = ("--metric", "launch.*", "--repeat", 2, "--tag", "a=b", "--format", "json")
    rows = json.loads(command("agent", "bench", *words, "--output", tmp_path / name).stdout)
    lab.collector("import", tmp_path / name)
    assert lab.rows("results", "--tag", "a=b") == rows
    query = "SELECT min(len(samples)) AS n, min(context['os_kernel']) AS k FROM samples"
    (kept,) = lab.rows("sql", f"{query} JOIN runs USING (run_id)")
    assert kept["n"] >= 10
    assert kept["k"]


@pytest.mark.heavy
def test_the_recipe_in_the_docs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/qualifying.md").read_text()
    recipe = re.search(r"```sh\n(# nightly\.sh.*?)```", page, re.DOTALL)[1]
    (tmp_path / "broken.icd").write_text("libnothing.so\n")
    monkeypatch.setenv("PATH", str(BIN), prepend=":")
    monkeypatch.setenv("CLFLEET_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("BASE_ICD", str(POCL))

    def night(build, icd):
        monkeypatch.setenv("BUILD", build)
        monkeypatch.setenv("BUILD_ICD", str(icd))
        # The build is the base itself, and no threshold that it could miss by chance is wanted.
        quick = recipe.replace("--repeat 8", "--repeat 2 --metric launch.queued").replace(
            "--fail", "--fail --threshold 99"
        )
        return subprocess.run(["sh", "-c", quick], capture_output=True, text=True)

    assert "pinned to b1" in night("b1", POCL).stdout
    lost = night("b2", tmp_path / "broken.icd")
    assert (lost.returncode, "no data" in lost.stderr) == (1, True), lost.stderr
    assert night("b3", POCL).returncode == 0


@pytest.mark.heavy
def test_two_real_drivers_take_turns_under_their_own_labels(lab):
    drivers = ("--icd", installed("pocl-6.0"), "--icd", installed("pocl-7.1"))
    labels = ("--driver-label", "old", "--driver-label", "new")
    lab.collector("run", "--local", *drivers, *labels, "--metric", "launch.queued", "--repeat", 2)
    (row,) = lab.rows("drivers", "--base", "old", "--new", "new")
    assert (row["from_driver"], row["to_driver"], row["caveat"]) == (
        "old",
        "new",
        "measured side by side",
    )
    assert lab.rows("regressions", "--all") == []
    assert lab.rows("sql", "SELECT version FROM drivers WHERE driver = 'new'") == [
        {"version": "7.1"}
    ]
