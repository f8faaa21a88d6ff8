"""One line with the cause and the cure, the right exit code, and no traceback."""

import http.server
import threading

import pytest

from clfleet_proto import joinstring
from tests.support.processes import Lab, command, refusal


def test_a_port_in_use_and_a_folder_that_is_held(lab, tmp_path):
    lab.serve()
    line = refusal("collector", "serve", "--data", tmp_path / "b", "--listen", lab.address, code=2)
    assert "already in use" in line
    assert "--listen" in line
    line = refusal("collector", "serve", "--data", lab.data, "--listen", "127.0.0.1:0", code=2)
    assert f"another collector (process {lab.daemon.pid}) holds" in line
    assert lab.rows("devices") == []


def test_each_way_for_a_join_to_fail_has_its_own_words(lab, tmp_path):
    def join(string, code):
        return refusal("agent", "join", string, "--state", tmp_path / "state", code=code)

    string = lab.serve().invite()
    assert "mistyped or cut short" in join(string[:-9], 2)
    assert "mistyped or cut short" in join(string[:50] + string[51:], 2)
    lab.stop()
    assert "nothing listens there; start `collector serve`" in join(string, 3)
    assert joinstring.decode(lab.invite()).address == lab.address

    with Lab(tmp_path / "other") as impostor:
        impostor.address = lab.address
        impostor.serve()
        assert "another server, or a collector with new keys" in join(string, 3)

    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as web:
        web.handle_error = lambda *_: None
        threading.Thread(target=web.serve_forever, daemon=True).start()
        access = joinstring.decode(string)
        access.address = f"127.0.0.1:{web.server_port}"
        try:
            assert "not a collector" in join(joinstring.encode(access), 3)
        finally:
            web.shutdown()


def test_joining_twice_keeps_the_host_and_a_state_folder_has_one_agent(lab):
    state = lab.serve().join("ada")
    assert "Already joined" in command("agent", "join", lab.invite(), "--state", state).stderr
    lab.agent("ada")
    lab.await_online("ada")
    assert "another agent is using" in refusal("agent", "serve", "--state", state, code=2)
    assert [row["host"] for row in lab.rows("devices")] == ["ada"]
    assert "no host matches 'bob'" in lab.refusal("query", "--host", "bob")


def test_a_query_never_creates_a_store(tmp_path):
    line = refusal(
        "collector", "query", "results", code=2, env={"CLFLEET_DATA": str(tmp_path / "none")}
    )
    assert f"there is no store in {tmp_path / 'none'}" in line
    assert "no collector serves" in refusal("collector", "--data", tmp_path / "none", "run", code=3)
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_store(tmp_path):
    (tmp_path / "results.duckdb").write_bytes(b"junk" * 5000)
    assert "restore a backup" in refusal("collector", "query", "--data", tmp_path, code=2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("query", "--hots", "a"), "--host"),
        (("query", "--since", "01/02/2027"), "not a time"),
        (("query", "--format", "xml"), "'markdown'"),
        (("query", "--tag", "a=b", "devices"), "does not take that selector"),
        (("query", "--host", "\udcff"), "not valid utf-8"),
        (("invite", "--ttl", "soon"), "not a duration"),
        (("serve", "--listen", "7470"), "HOST:PORT"),
        (("serve", "--listen", "127.0.0.1:0", "--advertise", "0.0.0.0"), "agents cannot dial"),
        (("serve", "--data", "/dev/null/x"), "Not a directory"),
        (("run", "--name", "a"), "--name needs --local"),
    ],
)
def test_wrong_calls(words, cause, tmp_path):
    assert cause in refusal("collector", *words, code=2, env={"CLFLEET_DATA": str(tmp_path)})
