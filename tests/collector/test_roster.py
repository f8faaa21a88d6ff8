"""Managing members, and the guards around them."""

import json

import grpc
import pytest

from clfleet_collector.service.clones import why_a_copy
from clfleet_proto.v1.fleet_pb2 import Lineage
from clfleet_proto.v1.results_pb2 import Clock
from tests.support.processes import command, eventually, refusal
from tests.support.scripted import ScriptedAgent, now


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
    assert "use `agents merge`" in lab.refusal("agents", "rename", "b", "ADA")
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
    assert "both are online" in lab.refusal("agents", "merge", "a-2", "a")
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
