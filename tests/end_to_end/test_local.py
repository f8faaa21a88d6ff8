import json
import signal

from tests.support.processes import PATIENCE_S, eventually, refusal

LOCAL = ("run", "--local", "--metric", "launch.roundtrip")


def test_each_local_run_adds_to_the_same_hosts_history(lab):
    assert "launch.roundtrip" in lab.collector(*LOCAL).stdout
    lab.serve().collector(*LOCAL)
    lab.stop()
    first, second = lab.rows("history")
    assert first["device_id"] == second["device_id"]
    assert second["change_pct"] is not None
    ended = lab.collector(*LOCAL, "--name", "ci", "--driver-label", "nightly-7", "--format", "json")
    assert [(row["host"], row["driver"]) for row in json.loads(ended.stdout)] == [
        ("ci", "nightly-7")
    ]
    assert [row["state"] for row in lab.rows("jobs")] == ["done"] * 3


def test_queries_work_during_a_local_run_and_an_interrupt_ends_it_truly(lab, faulty):
    words = ("collector", "run", "--local", "--data", lab.data, "--metric", "faulty.gate")
    running = lab.start("run", *words)
    eventually(lambda: list(faulty.glob("arrived-*")))
    eventually(lambda: [row["state"] for row in lab.rows("jobs")] == ["running"])
    running.send_signal(signal.SIGTERM)
    assert running.wait(PATIENCE_S) == 130
    assert [(row["state"], row["note"]) for row in lab.rows("jobs")] == [("failed", "interrupted")]


def test_a_local_run_checks_its_selectors(lab):
    local = ("collector", "run", "--local", "--data", lab.data)
    assert "try 'memory.read'" in refusal(*local, "--metric", "memory.raed", code=2)
    assert "no agent has a device that fits" in refusal(*local, "--type", "gpu", code=2)
    assert "--host does not go with --local" in refusal(*local, "--host", "a", code=2)
