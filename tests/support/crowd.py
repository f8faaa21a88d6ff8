"""Agents by the thousand in one process. They speak the real protocol, and make their runs up."""

import asyncio
import contextlib
import random
import uuid
from functools import cache

import grpc

from clfleet_collector.service.authority import Authority
from clfleet_collector.store.control import open_control
from clfleet_collector.store.members import Members
from clfleet_kernels import suite
from clfleet_proto import channels
from clfleet_proto.v1.fleet_pb2 import AgentMessage, Hello, Upload
from clfleet_proto.v1.fleet_pb2_grpc import FleetStub
from clfleet_proto.v1.results_pb2 import Catalog, Inventory, MetricInfo
from tests.support.scripted import now
from tests.support.stores import Store, run, target

METRICS = [name for name, b in suite.built_in().items() if b.profile != "full"]
CATALOG = Catalog(suite="1", metrics=[MetricInfo(name=m, version=1, unit="GB/s") for m in METRICS])
INVENTORY = Inventory(targets=[target()])


def enrol(lab, count, labels_of):
    """Straight into the stores, since joining is not what is measured."""
    with (
        Store(lab.data) as store,
        contextlib.closing(open_control(store.folder.control_file)) as control,
    ):
        control.execute("PRAGMA synchronous = OFF")
        with store.ingest.change() as registry:
            hosts = [registry.new_host(f"n{n}", labels_of(n)) for n in range(count)]
        accesses = [Members(control).add("agent", name, host_id).access for host_id, name in hosts]
        authority = Authority(store.folder.authority_file).der
    for access in accesses:
        access.address, access.authority = lab.address, authority
    return accesses


@cache
def _typical_run(seed):
    """With 12 raw samples a result, and a context like a GPU's."""
    levels, noise = random.Random(0), random.Random(seed)
    made = run(
        dict.fromkeys(METRICS, 1),
        context={f"reading{n}": str(noise.randrange(99)) for n in range(11)},
    )
    for number, result in enumerate(made.results):
        level = 10 ** levels.uniform(-1.5, 5.5)
        result.samples[:] = (level * noise.gauss(1, 0.01) for _ in range(12))
        ordered = sorted(result.samples)
        result.ci_low, result.value, result.ci_high = (
            float(f"{ordered[n]:.6g}") for n in (2, 6, 9)
        )
        result.size_bytes, result.variant = (
            2 ** (12 + number % 19),
            "group 256" * (number % 10 == 0),
        )
    return made


class Agent:
    """`counts` tallies the messages that it gets, and its runs as `made` and `stored`."""

    def __init__(self, access, counts):
        self.access, self.counts = access, counts
        self.spool_id = uuid.uuid4().hex
        self.made = self.sent = self.stored = self.window = 0
        self.changed = asyncio.Event()

    def measure(self, runs):
        self.made += runs
        self.counts["made"] += runs
        self.changed.set()

    async def live(self, delay_s=0):
        """With the real agent's back-off."""
        await asyncio.sleep(delay_s)
        delay_s = 0.25
        while True:
            with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):
                async with channels.open_async_channel(self.access) as channel:
                    await self._attend(
                        FleetStub(channel).Attend(metadata=channels.bearer(self.access))
                    )
            await asyncio.sleep(delay_s * random.uniform(0.5, 1))
            delay_s = min(delay_s * 1.6, 15)

    async def _attend(self, call):
        self.window = 0
        await call.write(
            AgentMessage(hello=Hello(spool_id=self.spool_id, inventory=INVENTORY, catalog=CATALOG))
        )
        speaker = asyncio.create_task(self._speak(call))
        try:
            async for message in call:
                self.counts[kind := message.WhichOneof("body")] += 1
                if kind == "welcome":
                    self.window, self.sent = message.welcome.window, message.welcome.mark
                    self._note_stored(message.welcome.mark)
                elif kind == "ack":
                    assert not message.ack.refusal, message.ack.refusal
                    self._note_stored(message.ack.sequence)
        finally:
            speaker.cancel()

    def _note_stored(self, sequence):
        assert sequence >= self.stored, "the collector has lost a run that it acknowledged"
        self.counts["stored"] += sequence - self.stored
        self.stored = sequence
        self.changed.set()

    async def _speak(self, call):
        with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):
            while await self.changed.wait():
                self.changed.clear()
                while self.sent < min(self.made, self.stored + self.window):
                    self.sent += 1
                    message = AgentMessage(upload=Upload(sent=now()))
                    message.upload.run.CopyFrom(_typical_run(random.randrange(500)))
                    message.upload.run.started.CopyFrom(message.upload.sent)
                    message.upload.run.id = uuid.uuid5(uuid.UUID(self.spool_id), str(self.sent)).hex
                    message.upload.run.sequence = self.sent
                    await call.write(message)
