"""Real collectors, agents and workers on loopback."""

import json
import shutil
from pathlib import Path

import psutil
import pytest

from tests.support.drivers import FAULTY
from tests.support.processes import CHEAP, PATIENCE_S, command, eventually, refusal

NAMES = ("ada", "bo", "cy")


def start_fleet(lab, *names):
    string = lab.serve().invite()
    for name in names:
        lab.join(name, "--label", f"first={name == names[0]}", string=string)
    agents = [lab.agent(name) for name in names]
    lab.await_online(*names)
    return agents


def spooled(lab, state):
    return sorted(lab.folder.glob(f"*/spool/*.{state}"))


def test_three_agents_a_job_and_every_query_with_and_without_the_daemon(lab):
    start_fleet(lab, *NAMES)
    ended = lab.run(*CHEAP, "--metric", "compute.fp32", "--tag", "why=test")
    assert all(f"{name}: done" in ended.stderr for name in NAMES)
    assert all(word in ended.stdout for word in ("ada cpu0", "cy cpu0", "GFLOP/s", "100%"))
    chosen = lab.collector(
        "run", "--force", *CHEAP, "--label", "first=true", "--type", "cpu", "--format", "json"
    )
    assert [row["host"] for row in json.loads(chosen.stdout)] == ["ada"]
    assert [(row["host"], row["state"], row["runs"]) for row in lab.rows("jobs")] == [
        (name, "done", 1) for name in (*NAMES, "ada")
    ]
    assert len(lab.rows("results", "--tag", "why=test")) == 6

    def answers():
        queries = [
            (),
            ("devices",),
            ("results",),
            ("history",),
            ("jobs",),
            ("sql", "FROM runs ORDER BY time"),
        ]
        return [
            lab.collector("query", *words, "--format", form)
            .stdout.replace("offline", "online")
            .split()
            for words in queries
            for form in ("table", "json", "csv", "markdown")
        ]

    served = answers()
    lab.stop()
    for direct, through_daemon in zip(answers(), served, strict=True):
        assert "ada" in " ".join(direct)
        assert [w for w in direct if "---" not in w] == [
            w for w in through_daemon if "---" not in w
        ]


def test_a_kill_9_of_the_collector_in_mid_job_loses_and_doubles_nothing(lab, faulty):
    start_fleet(lab, *NAMES)
    (faulty / "open").touch()
    words = (
        "--metric",
        "faulty.gate",
        *CHEAP,
        "--repeat",
        4,
        "--format",
        "json",
        "--wait-offline",
        "5m",
    )
    watcher = lab.start("run", "collector", "run", "--force", "--data", lab.data, *words)
    # Once with some runs committed and the rest to come; once just as the backlog arrives.
    eventually(lambda: spooled(lab, "stored"))
    (faulty / "open").unlink()
    lab.daemon.kill()
    lab.daemon.wait()
    (faulty / "open").touch()
    eventually(lambda: len(spooled(lab, "new")) >= 3 or len(spooled(lab, "*")) == 12)
    lab.serve()
    eventually(lambda: any(lab.log(name).count("connected to") > 1 for name in NAMES))
    lab.daemon.kill()
    lab.daemon.wait()
    lab.serve()

    assert watcher.wait(PATIENCE_S) == 0, lab.log("run")
    rows = lab.rows("results")
    assert rows == json.loads((lab.folder / "run.out").read_text())
    assert len(rows) == len({(row["run_id"], row["metric"]) for row in rows}) == 24
    runs = lab.rows("sql", "SELECT host, repeat FROM runs ORDER BY ALL")
    assert [tuple(row.values()) for row in runs] == [(name, n) for name in NAMES for n in range(4)]
    assert (len(spooled(lab, "stored")), spooled(lab, "new")) == (12, [])


def test_an_agent_killed_in_mid_job_takes_its_worker_along_and_resumes(lab, faulty):
    (agent,) = start_fleet(lab, "ada")
    (faulty / "open").touch()
    lab.run("--metric", "faulty.gate", "--repeat", 4, "--no-wait")
    eventually(lambda: spooled(lab, "*"))
    (faulty / "open").unlink()
    workers = psutil.Process(agent.pid).children()
    agent.kill()
    agent.wait()
    eventually(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))
    (faulty / "open").touch()
    command("agent", "serve", "--once", "--state", lab.folder / "ada")
    assert [(row["state"], row["runs"]) for row in lab.rows("jobs")] == [("done", 4)]


def test_a_collector_restored_from_an_old_copy_catches_up(lab):
    lab.serve().join("ada")
    lab.stop()
    shutil.copytree(lab.data, lab.folder / "copy")
    lab.serve().run(*CHEAP, "--repeat", 2, "--no-wait")
    command("agent", "serve", "--once", "--state", lab.folder / "ada")
    rows = lab.rows("results")
    lab.stop()
    shutil.rmtree(lab.data)
    (lab.folder / "copy").rename(lab.data)
    assert lab.serve().rows("results") == []
    command("agent", "serve", "--once", "--state", lab.folder / "ada")
    assert len(rows) == 2
    assert lab.rows("results") == rows


def test_run_exits_1_and_names_the_machines_that_did_not_finish(lab, tmp_path):
    start_fleet(lab, "ada")
    lab.join("absent")
    lab.join("bare")
    bare = lab.agent("bare", env={"OCL_ICD_VENDORS": str(tmp_path / "ada")})
    lab.await_online("bare")
    ended = lab.run(*CHEAP, "--wait-offline", "1s", check=False)
    assert ended.returncode == 1
    assert "2 hosts did not finish: absent, bare" in ended.stderr
    assert "bare: failed: no OpenCL device" in ended.stderr
    assert "ada cpu0" in ended.stdout
    assert bare.poll() is None
    assert "! bare: OpenCL: no driver is registered" in lab.collector("query", "devices").stdout
    assert "no metric matches 'nope'" in refusal(
        "collector", "run", "--data", lab.data, "--metric", "nope", code=2
    )
    assert "has suite '0'" in refusal(
        "collector", "run", "--data", lab.data, "--suite", "0", code=2
    )

    lab.run(*CHEAP, "--host", "absent", "--expire", "1s", "--no-wait")
    eventually(lambda: lab.rows("jobs")[-1]["state"] == "expired")
    command("agent", "serve", "--once", "--state", lab.folder / "absent")
    assert [row["state"] for row in lab.rows("jobs", "--host", "absent")] == ["done", "expired"]


def test_an_agent_without_a_valid_credential_gets_nothing_in(lab):
    state = lab.serve().join("ada")
    lab.run(*CHEAP, "--no-wait")
    credential = json.loads((state / "credential.json").read_text())
    credential["access"]["secret"] = "forged"
    (state / "credential.json").write_text(json.dumps(credential))
    ended = command("agent", "serve", "--state", state, check=False)
    assert ended.returncode == 3
    assert "does not know this credential" in ended.stderr
    assert lab.rows("results") == []
    assert [row["device"] for row in lab.rows("devices")] == [None]


def test_the_daemon_never_loads_opencl_or_numpy(lab):
    (agent,) = start_fleet(lab, "ada")
    lab.run(*CHEAP)
    mapped = Path(f"/proc/{agent.pid}/maps").read_text().lower()
    assert "grpc" in mapped
    assert [word for word in ("opencl", "pocl", "numpy", "pydantic") if word in mapped] == []
    process = psutil.Process(agent.pid)
    assert not process.children()
    assert not [c for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
    agent.terminate()
    assert agent.wait(PATIENCE_S) == 0


@pytest.mark.heavy
def test_a_job_makes_an_agent_tell_of_benchmarks_that_were_installed_since_it_started(
    lab, tmp_path
):
    (packages := tmp_path / "packages").mkdir()
    lab.serve().join("ada")
    lab.agent("ada", env={"PYTHONPATH": str(packages)})
    lab.await_online("ada")
    assert "no metric matches" in lab.run("--metric", "faulty.*", check=False).stderr
    shutil.copytree(FAULTY, packages, dirs_exist_ok=True)

    def is_known():
        lab.run("--metric", "launch.roundtrip")
        return lab.run("--metric", "faulty.*", "--no-wait", check=False).returncode == 0

    eventually(is_known)
