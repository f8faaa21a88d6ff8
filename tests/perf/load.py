"""Simulated agents on one collector, over TLS on loopback: python -m tests.perf.load [AGENTS]

The agents share the machine's cores with the collector. It gives up after ten minutes.
"""

import asyncio
import contextlib
import os
import random
import resource
import sys
import tempfile
import time
import uuid
from pathlib import Path

import grpc
import psutil

from clfleet_collector import api
from clfleet_collector.service.authority import Authority
from clfleet_collector.store.control import open_control
from clfleet_collector.store.members import Members
from clfleet_kernels import suite
from clfleet_proto import channels
from clfleet_proto.v1.admin_pb2 import JobRequest, Selector
from clfleet_proto.v1.fleet_pb2 import AgentMessage, Hello, Upload
from clfleet_proto.v1.fleet_pb2_grpc import FleetStub
from clfleet_proto.v1.results_pb2 import Catalog, Inventory, MetricInfo, Plan
from tests.support.peers import now
from tests.support.processes import Lab
from tests.support.stores import Store, run, target

JOB_AGENTS, SENDERS, RUNS_EACH = 1000, 100, 24
METRICS = [name for name, b in suite.built_in().items() if b.profile != "full"]
CATALOG = Catalog(suite="1", metrics=[MetricInfo(name=m, version=1, unit="GB/s") for m in METRICS])
INVENTORY = Inventory(targets=[target()])


def enrol(lab, count):
    """Straight into the stores, since joining is not what is measured."""
    with (
        Store(lab.data) as store,
        contextlib.closing(open_control(store.folder.control_file)) as control,
    ):
        control.execute("PRAGMA synchronous = OFF")
        with store.ingest.change() as registry:
            hosts = [registry.new_host(f"n{n}", {"job": str(n < JOB_AGENTS)}) for n in range(count)]
        accesses = [Members(control).add("agent", name, host_id).access for host_id, name in hosts]
        authority = Authority(store.folder.authority_file).der
    for access in accesses:
        access.address, access.authority = lab.address, authority
    return accesses


def typical_run():
    made = run({metric: random.uniform(10, 1000) for metric in METRICS})
    for result in made.results:
        result.samples[:] = (result.value * random.gauss(1, 0.01) for _ in range(12))
    return made


class Agent:
    def __init__(self, access, counts):
        self.access, self.counts, self.call = access, counts, None
        self.hello = Hello(spool_id=uuid.uuid4().hex, inventory=INVENTORY, catalog=CATALOG)

    async def live(self):
        """With the real agent's back-off."""
        delay_s = 0.25
        await asyncio.sleep(random.uniform(0, 10))
        while True:
            with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):
                async with channels.open_async_channel(self.access) as channel:
                    self.call = FleetStub(channel).Attend(metadata=channels.bearer(self.access))
                    await self.call.write(AgentMessage(hello=self.hello))
                    async for message in self.call:
                        self.counts[message.WhichOneof("body")] += 1
            await asyncio.sleep(delay_s * random.uniform(0.5, 1))
            delay_s = min(delay_s * 1.6, 15)

    async def send(self, made):
        for sequence in range(1, RUNS_EACH + 1):
            upload = Upload(run=made, sent=now())
            upload.run.id, upload.run.sequence = uuid.uuid4().hex, sequence
            await self.call.write(AgentMessage(upload=upload))


async def measure(lab, accesses):
    counts = dict.fromkeys(("welcome", "job", "ack"), 0)

    async def seconds_until(kind, count, began):
        while counts[kind] < count:
            await asyncio.sleep(0.02)
        return time.perf_counter() - began

    def memory_gb():
        return psutil.Process(lab.daemon.pid).memory_info().rss / 1e9

    agents = [Agent(access, counts) for access in accesses]
    lives = [asyncio.create_task(agent.live()) for agent in agents]
    taken = await seconds_until("welcome", len(agents), time.perf_counter())
    print(
        f"{len(agents):,} agents first connect in {taken:.0f} s, and are held in"
        f" {memory_gb():.2f} GB"
    )

    lab.daemon.kill()
    lab.daemon.wait()
    counts["welcome"], began = 0, time.perf_counter()
    await asyncio.to_thread(lab.serve)
    print(
        f"all are back {await seconds_until('welcome', len(agents), began):.0f} s after a kill -9"
    )

    request = JobRequest(
        selector=Selector(labels={"job": "True"}), plan=Plan(profile="quick", repeat=1), ttl_s=600
    )
    began = time.perf_counter()
    hosts = (await asyncio.to_thread(api.connect(lab.data).submit, request)).hosts
    print(f"a job reaches {hosts:,} in {await seconds_until('job', hosts, began):.1f} s")

    senders, made, began = agents[:SENDERS], typical_run(), time.perf_counter()
    await asyncio.gather(*(agent.send(made) for agent in senders))
    results = len(senders) * RUNS_EACH * len(METRICS)
    rate = results / await seconds_until("ack", len(senders) * RUNS_EACH, began)
    assert api.connect(lab.data).sql("SELECT count(*) AS n FROM samples") == [{"n": results}]
    print(
        f"{rate:,.0f} results a second, with 12 samples each; memory is then {memory_gb():.2f} GB"
    )
    for life in lives:
        life.cancel()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    os.environ["GRPC_VERBOSITY"] = "NONE"
    with tempfile.TemporaryDirectory() as folder:
        made = Lab(Path(folder))
        try:
            members = enrol(made, int(sys.argv[1]) if sys.argv[1:] else 10_000)
            asyncio.run(asyncio.wait_for(measure(made.serve(), members), 600))
        finally:
            made.close()
