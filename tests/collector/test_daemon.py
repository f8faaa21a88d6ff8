"""The daemon as a process: its limits, its signs of life and its end."""

import itertools
import resource
import sys
import time
import urllib.request

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from clfleet_collector import api
from clfleet_collector.folder import DataFolder
from clfleet_proto import channels
from clfleet_proto.v1.admin_pb2 import QueryRequest
from clfleet_proto.v1.fleet_pb2 import Progress, Upload
from tests.support import histories
from tests.support.processes import eventually, free_port
from tests.support.scripted import ScriptedAgent
from tests.support.stores import run


def test_the_daemon_stops_cleanly_in_the_middle_of_a_review(lab):
    histories.make(lab.data, devices=100, weeks=40)
    lab.serve().stop()


_WITH_ENDLESS_QUERIES = """
import runpy, sys
from clfleet_collector.queries import statements

def statement(name, real=statements.statement, **clauses):
    if name not in ("export", "devices", "marks"):
        return real(name, **clauses)
    sys.stderr.write(f"endless {name}\\n")
    return "SELECT sum(hash(range)) FROM range(1e18::BIGINT)"

statements.statement = statement
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_a_long_statement_ends_when_its_reader_goes_or_the_daemon_stops(lab):
    histories.make(lab.data, devices=2, weeks=2, metrics=2)
    lab.serve(before=(sys.executable, "-c", _WITH_ENDLESS_QUERIES))
    export = lab.start("export", "collector", "export", "-", "--data", lab.data)
    lab.start("query", "collector", "query", "devices", "--data", lab.data)
    # The third is the daemon's own review.
    eventually(lambda: lab.log("collector").count("endless ") == 3)
    (scratch,) = DataFolder(lab.data).scratch.iterdir()
    export.kill()
    eventually(lambda: not scratch.exists())
    lab.stop()
    assert "Error" not in lab.log("collector")


def test_a_reader_that_stops_early_is_no_error(lab):
    histories.make(lab.data, devices=40, weeks=20, samples=False)
    collector = api.connect(lab.serve().data)
    for _ in range(5):
        with collector.stream(QueryRequest(name="results")) as table:
            assert len(list(itertools.islice(table.rows, 3000))) == 3000
            time.sleep(0.1)
    lab.stop()
    assert "Error" not in lab.log("collector")


def test_the_daemon_takes_all_the_descriptors_that_it_may(lab):
    lab.serve(before=("prlimit", "--nofile=256:1024"))
    assert resource.prlimit(lab.daemon.pid, resource.RLIMIT_NOFILE) == (1024, 1024)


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
