import csv
import json

import pytest

from clfleet_agent.workers import Workers
from clfleet_proto.table import RESULT_COLUMNS
from tests.support.processes import command, refusal


def test_bench_prints_the_results_table_and_saves_the_samples(tmp_path):
    words = (
        "--metric",
        "LAUNCH.round*",
        "--repeat",
        2,
        "--name",
        "=box",
        "--tag",
        "k=v",
        "--driver-label",
        "n1",
    )
    ended = command("agent", "bench", *words, "--output", tmp_path / "out.csv", "--format", "json")
    rows = json.loads(ended.stdout)
    assert [tuple(row) for row in rows] == [RESULT_COLUMNS] * 2
    assert {(r["host"], r["device"], r["driver"], r["metric"], r["status"]) for r in rows} == {
        ("=box", "cpu0", "n1", "launch.roundtrip", "ok")
    }
    assert all(0 < row["ci_low"] <= row["value"] <= row["ci_high"] for row in rows)
    with (tmp_path / "out.csv").open(newline="") as file:
        saved = list(csv.DictReader(file))
    assert [(r["run_id"], float(r["value"])) for r in saved] == [
        (r["run_id"], r["value"]) for r in rows
    ]
    assert len(json.loads(saved[0]["samples"])) >= 10
    about = json.loads(saved[0]["run"])
    assert about["tags"] == {"k": "v"}
    assert {"os_kernel", "pyopencl", "agent", "load"} <= set(about["context"])


def test_bench_ends_with_findings_and_fails_if_nothing_worked(faulty):
    ended = command("agent", "bench", "--metric", "faulty.wrong", check=False)
    assert ended.returncode == 1
    assert "It computes wrongly in faulty.wrong." in ended.stdout
    assert "nothing worked on cpu0" in ended.stderr


def test_runs_leave_no_files_behind_even_when_a_build_fails(tmp_path):
    def files_after_a_run():
        words = ("--metric", "launch.roundtrip", "--metric", "reduce.work_group")
        command("agent", "bench", *words, env={"CLFLEET_CACHE": str(cache), "TMPDIR": str(tmp)})
        Workers(cache, step_timeout_s=0).prune_caches()
        return set(cache.rglob("*"))

    cache, tmp = tmp_path / "cache", tmp_path / "tmp"
    tmp.mkdir()
    kept = files_after_a_run()
    assert files_after_a_run() == kept
    assert "program.bc" in {file.name for file in kept}
    assert not [*tmp.iterdir(), *cache.glob("*/*.cl")]


def test_the_list_says_how_each_metric_is_counted_and_checked():
    rows = json.loads(command("agent", "bench", "--list", "--format", "json").stdout)
    assert len(rows) > 150
    assert all(row["measures"] and row["counted"] and row["checked"] for row in rows)


def test_a_broken_added_package_is_reported_and_the_suite_stays(tmp_path):
    info = tmp_path / "bad-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: bad\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[clfleet.benchmarks]\nbad = no_such_module\n")
    listed = command("agent", "devices", env={"PYTHONPATH": str(tmp_path)}).stdout
    assert "cpu0" in listed
    assert "! no_such_module: ModuleNotFoundError" in listed


def test_a_machine_with_no_driver_says_what_to_install(tmp_path):
    bare = {"OCL_ICD_VENDORS": str(tmp_path)}
    assert "pocl-opencl-icd" in command("agent", "devices", env=bare).stdout
    assert "no driver is registered" in refusal("agent", "bench", code=1, env=bare)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("bench", "--metric", "memory.raed"), "try 'memory.read'"),
        (("bench", "--type", "gpu"), "no device type matches 'gpu'"),
        (("bench", "--tag", "novalue"), "KEY=VALUE"),
        (("bench", "--profile", "fast"), "'quick'"),
        (("bench", "--output", "/no/such/folder/x.json"), "is not a folder"),
        (("devices", "--icd", "/no/such.icd"), "does not exist"),
        (("serve",), "run `agent join`"),
        (("join", "hello"), "not a join string"),
        (("bnech",), "No such command"),
    ],
)
def test_bad_input(words, cause):
    assert cause in refusal("agent", *words, code=2)
