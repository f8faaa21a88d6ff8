"""The protocol, spoken by the tests to a real collector."""

import stat
import time
from functools import partial

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass

from clfleet_proto import channels, joinstring, membership
from clfleet_proto.v1 import admin_pb2, fleet_pb2
from clfleet_proto.v1.admin_pb2_grpc import AdminStub
from clfleet_proto.v1.fleet_pb2 import AgentMessage, Hello, Upload
from clfleet_proto.v1.fleet_pb2_grpc import FleetStub
from clfleet_proto.v1.results_pb2 import Clock
from tests.support.processes import Lab, command, refusal
from tests.support.stores import DAY_MS, NOW_MS, run


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("service")) as made:
        yield made.serve()


def enrol(lab, name, role="agent"):
    access = joinstring.decode(lab.invite("--role", role))
    return membership.join(access, lab.folder / name, name, {}, agent=role == "agent").access


def upload(access, *runs, clock_error_ms=0):
    """The collector's messages, up to its orderly end of the stream."""
    sent = Clock(unix_ms=time.time_ns() // 10**6 + clock_error_ms)
    messages = [AgentMessage(hello=Hello(spool_id="5b001000"))]
    messages += [AgentMessage(upload=Upload(run=made, sent=sent)) for made in runs]
    with channels.open_channel(access) as channel:
        return list(FleetStub(channel).Attend(iter(messages), metadata=channels.bearer(access)))


def test_no_call_works_without_the_right_role(lab):
    def code(call, proof):
        try:
            answer = call(metadata=proof)
            if isinstance(answer, grpc.Call):
                list(answer)
        except grpc.RpcError as error:
            return error.code()
        return grpc.StatusCode.OK

    roles = {role: enrol(lab, f"a-{role}", role) for role in ("agent", "viewer", "admin")}
    invitation = joinstring.decode(lab.invite("--role", "admin"))
    with channels.open_channel(invitation) as channel:
        admin, fleet = AdminStub(channel), FleetStub(channel)
        stream = [
            AgentMessage(hello=Hello(spool_id="5b001000")),
            AgentMessage(upload=Upload(run=run())),
        ]
        calls = [
            ("agent", lambda **k: fleet.Attend(iter(stream), **k)),
            ("viewer admin", lambda **k: admin.Query(admin_pb2.QueryRequest(name="results"), **k)),
            ("admin", lambda **k: admin.Query(admin_pb2.QueryRequest(name="sql"), **k)),
        ]
        for method in admin_pb2.DESCRIPTOR.services_by_name["Admin"].methods:
            request = iter(()) if method.client_streaming else GetMessageClass(method.input_type)()
            allowed = (
                "viewer admin" if method.name in ("Query", "Watch", "Export", "SignIn") else "admin"
            )
            calls.append((allowed, partial(getattr(admin, method.name), request)))
        assert len(fleet_pb2.DESCRIPTOR.services_by_name["Fleet"].methods) == 2
        before = lab.rows("results")
        for _, call in calls:
            for proof in ((), (("authorization", "Bearer "),), channels.bearer(invitation)):
                assert code(call, proof) == grpc.StatusCode.UNAUTHENTICATED
        assert lab.rows("results") == before
        for allowed, call in calls:
            for role, access in roles.items():
                denied = code(call, channels.bearer(access)) == grpc.StatusCode.PERMISSION_DENIED
                assert denied == (role not in allowed)


def test_there_is_no_plaintext_mode(lab):
    with grpc.insecure_channel(lab.address) as channel, pytest.raises(grpc.RpcError) as refused:
        FleetStub(channel).Join(fleet_pb2.JoinRequest(), timeout=60)
    assert refused.value.code() == grpc.StatusCode.UNAVAILABLE


def test_a_refused_run_blocks_none_and_a_repeated_one_is_stored_once(lab):
    access = enrol(lab, "sender")
    runs = [run({"a.b": float("nan") if n == 3 else n}, sequence=n) for n in range(1, 31)]
    for mark in (0, 30):
        welcome, *acks = upload(access, *runs)
        assert welcome.welcome.mark == mark
        assert sorted(message.ack.sequence for message in acks) == list(range(1, 31))
        assert [message.ack.sequence for message in acks if message.ack.refusal] == [3]
    assert [row["value"] for row in lab.rows("results", "--host", "sender")] == [
        1,
        2,
        *range(4, 31),
    ]


def test_an_agent_reports_only_as_itself(lab):
    for name in ("twin1", "twin2"):
        upload(enrol(lab, name), run())
    rows = lab.rows("results", "--host", "twin*")
    assert len({row["device_id"] for row in rows}) == len({row["host"] for row in rows}) == 2


def test_a_clock_that_is_a_year_ahead_is_corrected(lab):
    upload(enrol(lab, "future"), run(days_ago=-363), clock_error_ms=365 * DAY_MS)
    (row,) = lab.rows("sql", "SELECT epoch_ms(time) AS ms FROM runs WHERE host = 'future'")
    assert abs(row["ms"] - (NOW_MS - 2 * DAY_MS)) < 60_000


def test_an_oversized_message_is_refused(lab):
    with pytest.raises(grpc.RpcError) as refused:
        upload(enrol(lab, "large"), run(suite="x" * 9 * 2**20))
    assert refused.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_invitations_run_out(lab):
    def attempt(string, code=3):
        return refusal("agent", "join", string, "--state", lab.folder / "late", code=code)

    once, brief = lab.invite("--uses", 1), lab.invite("--ttl", "1s")
    assert "agent join" in refusal("collector", "login", once, "--data", lab.folder / "x", code=2)
    lab.join("first", string=once)
    assert "used up" in attempt(once)
    time.sleep(1.1)
    assert "expired" in attempt(brief)
    assert "collector login" in attempt(lab.invite("--role", "viewer"), code=2)
    forged = joinstring.decode(once)
    forged.secret = "guess"
    assert "never issued" in attempt(joinstring.encode(forged))


def test_a_viewer_logs_in_and_reads_but_does_no_more(lab):
    laptop = ("--data", lab.folder / "laptop")
    command("collector", "login", "-", *laptop, stdin=lab.invite("--role", "viewer") + "\n")
    assert (
        command("collector", "query", "devices", *laptop).stdout
        == lab.collector("query", "devices").stdout
    )
    assert "needs the role admin" in refusal(
        "collector", "query", "sql", "SELECT 1", *laptop, code=3
    )
    command("collector", "logout", *laptop)
    assert "there is no store" in refusal("collector", "query", *laptop, code=2)


def test_secrets_are_private_and_stored_only_as_digests(lab):
    secret = enrol(lab, "private").secret.encode()
    files = [
        path
        for path in (*lab.data.iterdir(), *(lab.folder / "private").iterdir())
        if path.is_file()
    ]
    for path in (lab.data, *files):
        assert path.suffix == ".wal" or stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert [path.name for path in files if secret in path.read_bytes()] == ["credential.json"]
    assert secret.decode() not in lab.log("collector")
