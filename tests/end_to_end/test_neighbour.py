"""Real agents that wait, stop, move and notice."""

import os
import shutil
import subprocess
import sys

import psutil
import pytest

from tests.support.drivers import POCL, installed
from tests.support.processes import CHEAP, PATIENCE_S, command, eventually, free_port

pytestmark = pytest.mark.heavy


def start(lab, *words):
    lab.serve().join("ada")
    agent = lab.agent("ada", *words)
    lab.await_online("ada")
    return agent


def last_job(lab):
    return lab.rows("jobs")[-1]


def workers(agent):
    return psutil.Process(agent.pid).children()


def test_a_busy_machine_is_skipped_at_the_deadline_unless_forced(lab):
    start(lab, "--busy-command", "true")
    lab.collector("run", *CHEAP, "--no-wait")
    eventually(lambda: "machine is in use" in (last_job(lab)["note"] or ""))
    ended = lab.collector("run", *CHEAP, "--expire", "4s", check=False)
    assert ended.returncode == 1
    assert eventually(lambda: last_job(lab)["state"] == "skipped")
    assert "machine is in use" in last_job(lab)["note"]
    lab.run(*CHEAP)
    assert [(row["state"], row["runs"]) for row in lab.rows("jobs")] == [
        ("waiting", 0),
        ("skipped", 0),
        ("done", 1),
    ]


def test_it_waits_for_a_loaded_cpu_and_flags_a_forced_run(lab, monkeypatch):
    monkeypatch.delenv("CLFLEET_TOLERATED_CORES")
    start(lab)
    hog = [
        sys.executable,
        "-c",
        f"import time\nt = time.time()\nwhile time.time() < t + {PATIENCE_S}: pass",
    ]
    hogs = [subprocess.Popen(["nice", "-n19", *hog]) for _ in os.sched_getaffinity(0)]
    lab.processes += hogs
    lab.collector("run", *CHEAP, "--no-wait")
    eventually(lambda: last_job(lab)["note"] == "others are using the CPU")
    eventually(lambda: "busy" in lab.run(*CHEAP, "--format", "csv").stdout)


def test_cancel_and_pause_stop_the_worker(lab, faulty):
    agent = start(lab, "--settle", "1s")
    state = ("--state", lab.folder / "ada")
    job = lab.run("--metric", "faulty.gate", "--no-wait").stdout.strip()
    eventually(lambda: list(faulty.glob("arrived-*")))
    lab.collector("cancel", job)
    eventually(lambda: not workers(agent))
    lab.run("--metric", "faulty.gate", "--no-wait")
    eventually(lambda: len(list(faulty.glob("arrived-*"))) == 2)
    command("agent", "pause", "my", "thesis", *state)
    eventually(lambda: last_job(lab)["note"] == "paused by its owner: my thesis")
    assert not workers(agent)
    eventually(lambda: "my thesis" in lab.collector("agents", "list").stdout)
    (faulty / "open").touch()
    command("agent", "resume", *state)
    eventually(lambda: last_job(lab)["state"] == "done")
    assert [(row["state"], row["runs"]) for row in lab.rows("jobs")] == [
        ("cancelled", 0),
        ("done", 1),
    ]


def test_a_baseline_gives_way_to_an_admin(lab):
    lab.serve().join("ada", baseline=True)
    lab.agent("ada")
    eventually(lambda: "started" in lab.log("ada"))
    lab.run(*CHEAP)
    assert [(row["origin"], row["state"] == "done") for row in lab.rows("jobs")] == [
        ("baseline", False),
        ("admin", True),
    ]


def test_a_copied_state_folder_is_never_mixed_with_its_original(lab):
    agent = start(lab)
    lab.run(*CHEAP)
    agent.terminate()
    agent.wait()
    copy = ("--state", shutil.copytree(lab.folder / "ada", lab.folder / "copy"))
    refused = command("agent", "serve", "--once", *copy, check=False)
    assert (refused.returncode, "agent join --force" in refused.stderr) == (3, True)
    command("agent", "join", lab.invite(), "--force", "--no-baseline", "--name", "bo", *copy)
    lab.run(*CHEAP, "--no-wait")
    for name in ("copy", "ada"):
        command("agent", "serve", "--once", "--state", lab.folder / name)
    assert sorted(row["host"] for row in lab.rows("results")) == ["ada", "ada", "bo"]


def test_a_collector_moves_and_is_restored_with_no_new_join(lab, tmp_path):
    start(lab)
    lab.collector("backup", tmp_path / "backup.tar")
    lab.run(*CHEAP)
    address = f"127.0.0.1:{free_port(but=lab.address)}"
    lab.collector("move", address)
    eventually(lambda: address in (lab.folder / "ada/credential.json").read_text())
    rows = lab.rows("results")
    lab.stop()
    lab.address, lab.data = address, tmp_path / "elsewhere"
    lab.collector("restore", tmp_path / "backup.tar")
    lab.serve()
    eventually(lambda: lab.rows("results") == rows)


def test_a_replaced_driver_is_noticed_with_no_restart_and_no_idle_enumeration(lab, tmp_path):
    icd = shutil.copy(POCL, tmp_path / "driver.icd")
    start(lab, "--icd", icd, "--settle", "1s", "--busy-command", f"test -e {tmp_path}/busy")
    lab.run(*CHEAP)
    icd.write_text("libgone.so")
    eventually(lambda: "does not load" in lab.collector("query", "devices").stdout)
    shutil.copy(installed("pocl-7.1"), icd)
    eventually(lambda: last_job(lab)["origin"] == "driver change")
    lab.collector("cancel", "--all")
    assert [row["driver"] for row in lab.rows("devices")] == ["7.1"]
    assert lab.log("ada").count("found cpu0") == 2
