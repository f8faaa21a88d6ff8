"""An agent played by the tests, over a real socket."""

import queue
import random
import threading
import time
import uuid

import grpc

from clfleet_proto import channels, joinstring, membership
from clfleet_proto.v1.fleet_pb2 import AgentMessage, Hello, JobEnd, Standing, Upload
from clfleet_proto.v1.fleet_pb2_grpc import FleetStub
from clfleet_proto.v1.results_pb2 import Catalog, Clock, Inventory, MetricInfo
from tests.support.stores import run, target

VALUES = {"memory.read": 100, "reduce.local_tree": 10}


def now():
    return Clock(unix_ms=time.time_ns() // 10**6)


class ScriptedAgent:
    """It does each job at once, and reports `values` with a little noise."""

    def __init__(self, lab, name, string=None, baseline=True):
        access = joinstring.decode(string or lab.invite())
        joined = membership.join(access, lab.folder / name, name, {}, agent=True, baseline=baseline)
        self.access, self.values, self.suite = joined.access, dict(VALUES), "1"
        self.inventory = Inventory(targets=[target("old")])
        self.jobs, self.error = [], None
        self._noise, self._spool_id, self._sent = random.Random(name), uuid.uuid4().hex, 0
        # A job ends only when the collector has its last run.
        self._last_runs = {}
        self._outbox = self._channel = self._thread = None
        lab.closers.append(self.leave)

    def connect(self, **fields):
        metrics = [MetricInfo(name=m, version=1, unit="GB/s", profile="quick") for m in self.values]
        catalog = Catalog(suite=self.suite, metrics=metrics)
        self._outbox, self._channel = queue.Queue(), channels.open_channel(self.access)
        self.send(
            hello=Hello(
                spool_id=self._spool_id, inventory=self.inventory, catalog=catalog, **fields
            )
        )
        call = FleetStub(self._channel).Attend(
            iter(self._outbox.get, None), metadata=channels.bearer(self.access)
        )
        self._thread = threading.Thread(target=self._attend, args=(call, next(call)))
        self._thread.start()
        return self

    def send(self, **body):
        self._outbox.put(AgentMessage(**body))

    def install(self, inventory):
        self.inventory = inventory
        self.send(inventory=inventory)

    def leave(self):
        if self._channel:
            self._outbox.put(None)
            self._channel.close()
        if self._thread:
            self._thread.join()

    def _attend(self, call, first):
        try:
            for job in first.welcome.jobs:
                self._do(job)
            for message in call:
                if message.HasField("job"):
                    self._do(message.job)
                elif job_id := self._last_runs.pop(message.ack.sequence, None):
                    self.send(job_end=JobEnd(job_id=job_id, finished=True))
                elif message.roll_call:
                    self.send(standing=Standing())
        except grpc.RpcError as error:
            self.error = error

    def _do(self, job):
        self.jobs.append(job)
        for repeat in range(job.plan.repeat):
            values = {
                m: v if isinstance(v, str) else v * self._noise.gauss(1, 0.001)
                for m, v in self.values.items()
            }
            self._sent += 1
            made = run(
                values, self.inventory.targets[0], job_id=job.id, repeat=repeat, sequence=self._sent
            )
            time.sleep(0.002)
            made.started.CopyFrom(now())
            self.send(upload=Upload(run=made, sent=now()))
        self._last_runs[self._sent] = job.id
