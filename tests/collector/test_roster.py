"""Managing members, and the guards around them."""

import json
import stat
import urllib.request

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from clfleet_collector.service.clones import why_a_copy
from clfleet_proto import channels
from clfleet_proto.v1.fleet_pb2 import Lineage, Progress, Upload
from clfleet_proto.v1.results_pb2 import Clock
from tests.support.peers import ScriptedAgent, now
from tests.support.processes import command, eventually, free_port, refusal
from tests.support.stores import run


def members(lab):
    return {
        r["name"]: r for r in json.loads(lab.collector("agents", "list", "--format", "json").stdout)
    }


def test_label_rename_and_retire(lab):
    lab.serve()
    for name in "ab":
        ScriptedAgent(lab, name).connect(clock=Clock(unix_ms=now().unix_ms + 10**9))
    eventually(lambda: len(lab.rows("results")) == 20)
    lab.collector("agents", "label", "*", "rack=1", "spare=yes")
    lab.collector("agents", "label", "a", "Rack=2", "spare-")
    lab.collector("agents", "rename", "a", "ada")
    assert "use `agents merge`" in refusal(
        "collector", "agents", "rename", "b", "ADA", "--data", lab.data, code=2
    )
    lab.collector("agents", "retire", "b")
    listed = members(lab)
    assert [(r["state"], r["labels"]) for r in listed.values()] == [
        ("online", "Rack=2"),
        ("retired", "rack=1,spare=yes"),
    ]
    assert "s ahead" in listed["ada"]["note"]
    assert {r["host"] for name in ("compare", "devices") for r in lab.rows(name)} == {"ada"}
    assert len(lab.rows("results", "--host", "b")) == 10


def test_revoking_cuts_a_live_stream_a_login_and_an_invitation(lab, tmp_path):
    agent = ScriptedAgent(lab.serve(), "a").connect()
    laptop = ("--data", tmp_path / "laptop")
    command("collector", "login", lab.invite("--role", "viewer"), *laptop)
    string = lab.invite()
    for words in (["a"], ["*@*"], ["--invitations"]):
        lab.collector("agents", "revoke", *words)
    assert eventually(lambda: agent.error).code() == grpc.StatusCode.UNAUTHENTICATED
    assert "revoked" in refusal("collector", "query", *laptop, code=3)
    assert "revoked" in refusal("agent", "join", string, "--state", tmp_path / "b", code=3)
    assert {row["state"] for row in members(lab).values()} == {"revoked"}


def test_a_reinstalled_machine_keeps_its_history(lab):
    old = ScriptedAgent(lab.serve(), "a").connect()
    eventually(lambda: len(lab.rows("results")) == 10)
    lab.collector("export", lab.folder / "old.csv")
    new = ScriptedAgent(lab, "a").connect()
    eventually(lambda: len(lab.rows("results", "--host", "a-2")) == 10)
    assert "both are online" in refusal(
        "collector", "agents", "merge", "a-2", "a", "--data", lab.data, code=2
    )
    lab.collector("export", lab.folder / "new.csv", "--host", "a-2")
    old.leave()
    eventually(lambda: members(lab)["a"]["state"] == "offline")
    lab.collector("agents", "merge", "a-2", "a")
    new.leave()
    new.connect()
    lab.run()
    lab.collector("import", lab.folder / "old.csv", lab.folder / "new.csv")
    rows = lab.rows("results")
    assert (len(rows), len({(row["host"], row["device_id"]) for row in rows})) == (22, 1)
    assert [row["host"] for row in lab.rows("compare")] == ["a"]
    with pytest.raises(grpc.RpcError):
        old.connect()


@pytest.mark.parametrize(
    ("claimed", "why"),
    [
        (Lineage(tokens=[1, 2], starts=2, hardware=["x", "y"]), ""),
        (Lineage(tokens=[1, 2, 3], starts=3), ""),
        (Lineage(tokens=[7, 8], starts=90), ""),
        (Lineage(tokens=[9], starts=1), ""),
        (Lineage(tokens=[1, 9], starts=2), "another agent"),
        (Lineage(tokens=[1, 2, 3], starts=3, hardware=["z"]), "other hardware"),
    ],
)
def test_who_is_a_copy(claimed, why):
    found = why_a_copy(Lineage(tokens=[2], starts=2, hardware=["x"]), claimed)
    assert why in found if why else not found


def test_a_copy_of_a_running_agent_is_turned_away_and_the_original_stays(lab):
    original = ScriptedAgent(lab.serve(), "a").connect(lineage=Lineage(tokens=[1], starts=1))
    copy = ScriptedAgent(lab, "unused")
    copy.access = original.access
    with pytest.raises(grpc.RpcError, match="another agent is online"):
        copy.connect(lineage=Lineage(tokens=[1, 2], starts=2))
    assert (members(lab)["a"]["state"], original.error) == ("online", None)
    assert "a copy of it" in members(lab)["a"]["note"]


@pytest.mark.parametrize("abuse", ["flood", "oversized"])
def test_an_abusive_agent_is_refused_at_a_stated_limit_while_others_go_on(lab, abuse):
    lab.serve()
    bad, _ = (ScriptedAgent(lab, n, baseline=False).connect() for n in "ab")
    if abuse == "flood":
        for _ in range(50_000):
            bad.send(progress=Progress())
    else:
        bad.send(upload=Upload(run=run(suite="x" * 9 * 2**20)))
    lab.run("--host", "b")
    error = eventually(lambda: bad.error)
    assert error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert ("2,000 messages" if abuse == "flood" else "8388608") in error.details()
    assert {row["host"] for row in lab.rows("results")} == {"b"}


def test_health_reflection_and_metrics(lab):
    lab.serve("--metrics", metrics := f"127.0.0.1:{free_port(but=lab.address)}")
    agent = ScriptedAgent(lab, "a").connect()
    eventually(lambda: lab.rows("jobs")[0]["state"] == "done")
    with channels.open_channel(agent.access) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert "clfleet.v1.Admin" in ProtoReflectionDescriptorDatabase(channel).get_services()
    assert answer.status == answer.SERVING
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://{metrics}/metrics"
    ) as page:
        lines = page.read().decode().splitlines()
    assert {"clfleet_agents_online 1.0", "clfleet_runs_stored_total 5.0"} <= set(lines)


@pytest.mark.parametrize("served", [True, False])
def test_a_backup_is_private_and_restores_whole(lab, tmp_path, served):
    agent = ScriptedAgent(lab.serve(), "a").connect()
    eventually(lambda: lab.rows("jobs")[0]["state"] == "done")
    before = [lab.rows(*words) for words in (["compare"], ["jobs"], ["sql", "FROM epochs"])]
    if not served:
        lab.stop()
    lab.collector("backup", file := tmp_path / "backup.tar")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "holds a store" in refusal("collector", "restore", file, "--data", lab.data, code=2)
    lab.stop()
    lab.data = tmp_path / "restored"
    (tmp_path / "torn.tar").write_bytes(file.read_bytes()[:-300_000])
    assert "cut short" in refusal(
        "collector", "restore", tmp_path / "torn.tar", "--data", lab.data, code=2
    )
    lab.collector("restore", file)
    assert [lab.rows(*words) for words in (["compare"], ["jobs"], ["sql", "FROM epochs"])] == before
    assert not [f for f in lab.data.rglob("*") if f.stat().st_mode & 0o077]
    agent.leave()
    lab.serve()
    agent.connect()
    lab.run()
    assert len(lab.rows("results")) == 12
