"""Simulated agents on one collector, over TLS on loopback: python -m tests.perf.load

The agents share the machine's cores with the collector. It gives up after fifteen minutes.
"""

import asyncio
import gc
import os
import random
import resource
import time
from collections import Counter

import click
import psutil

from clfleet_collector import api
from clfleet_proto.v1.admin_pb2 import JobRequest, Selector
from clfleet_proto.v1.results_pb2 import Plan
from tests.perf.sizes import disk
from tests.perf.timing import timed
from tests.support import histories
from tests.support.crowd import METRICS, Agent, enrol
from tests.support.processes import temporary_lab

JOB_AGENTS, SENDERS, RUNS_EACH = 1000, 100, 200


class Load:
    def __init__(self, lab, accesses):
        self.lab, self.counts = lab, Counter()
        self.agents = [Agent(access, self.counts) for access in accesses]
        self.senders = self.agents[:SENDERS]

    async def seconds_until(self, done, began):
        while not done():
            await asyncio.sleep(0.02)
        return time.perf_counter() - began

    def memory(self):
        return f"{psutil.Process(self.lab.daemon.pid).memory_info().rss / 1e9:.2f} GB"

    def all_are_there(self):
        return self.counts["welcome"] >= len(self.agents)

    def all_is_stored(self):
        return self.counts["stored"] >= self.counts["made"]

    async def connect(self):
        taken = await self.seconds_until(self.all_are_there, time.perf_counter())
        print(
            f"{len(self.agents):,} agents first connect in {taken:.0f} s, and are held in"
            f" {self.memory()}"
        )

    async def restart(self):
        for agent in self.agents:
            agent.measure(1)
        await self.seconds_until(lambda: 3 * self.counts["stored"] > self.counts["made"], 0)
        self.lab.daemon.kill()
        self.lab.daemon.wait()
        self.counts["welcome"], began = 0, time.perf_counter()
        owed = self.counts["made"] - self.counts["stored"]
        await asyncio.to_thread(self.lab.serve)
        back = await self.seconds_until(self.all_are_there, began)
        stored = await self.seconds_until(self.all_is_stored, began)
        print(
            f"after a kill -9, all are back in {back:.0f} s, and {owed:,} runs that were on"
            f" their way are stored in {stored:.0f} s; {self.memory()}"
        )

    async def job(self):
        plan = Plan(profile="quick", repeat=1)
        request = JobRequest(selector=Selector(labels={"job": "True"}), plan=plan, ttl_s=600)
        began = time.perf_counter()
        hosts = (await asyncio.to_thread(api.connect(self.lab.data).submit, request)).hosts
        taken = await self.seconds_until(lambda: self.counts["job"] >= hosts, began)
        print(f"a job reaches {hosts:,} in {taken:.1f} s")

    async def ingest(self, *command):
        """Beside a command, which is repeated until all runs are stored."""
        began, times, longest_wait = time.perf_counter(), [], 0

        def meanwhile():
            while command and not self.all_is_stored():
                times.append(timed(self.lab.collector, *command)[1])

        for agent in self.senders:
            agent.measure(RUNS_EACH)
        beside = asyncio.create_task(asyncio.to_thread(meanwhile))
        while not self.all_is_stored():
            before = self.counts["stored"]
            wait = await self.seconds_until(
                lambda n=before: self.counts["stored"] > n, time.perf_counter()
            )
            longest_wait = max(longest_wait, wait)
        rate = len(self.senders) * RUNS_EACH * len(METRICS) / (time.perf_counter() - began)
        await beside
        during = (
            f"; beside `{command[command[0] == 'query']}`,"
            f" {sorted(times)[len(times) // 2]:.1f} s each"
            if command
            else ""
        )
        print(
            f"{rate:,.0f} results a second, no pause over {longest_wait:.1f} s,"
            f" {self.memory()}{during}"
        )

    async def run(self, scratch):
        lives = [asyncio.create_task(agent.live(random.uniform(0, 10))) for agent in self.agents]
        await self.connect()
        await self.restart()
        await self.job()
        # Or this process spends the cores that it shares on walking its idle agents' objects.
        gc.freeze()
        for _ in range(3):
            await self.ingest()
        await self.ingest("query", "compare", "--host=n1?")
        await self.ingest("query", "sql", "SELECT count(*) FROM results")
        await self.ingest("backup", f"{scratch}/backup.tar")
        await self.ingest("export", f"{scratch}/export.parquet", "--host=n1?")
        query = "SELECT count(*) AS n FROM samples JOIN runs USING (run_id) WHERE model = 'X100'"
        assert api.connect(self.lab.data).sql(query) == [{"n": self.counts["made"] * len(METRICS)}]
        print(f"all {self.counts['made']:,} runs are in the store, once each")
        for life in lives:
            life.cancel()


@click.command(help=__doc__)
@click.option("--agents", default=10_000, type=click.IntRange(SENDERS, 20_000))
@click.option("--weeks", default=0, help="Start with so many weeks of 2,000 other devices' runs.")
def main(agents, weeks):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with temporary_lab() as lab:
        if weeks:
            histories.make(lab.data, 2000, weeks, drivers=12)
        accesses = enrol(lab, agents, lambda n: {"job": str(n < JOB_AGENTS)})
        lab.serve().collector("query", "regressions")
        asyncio.run(asyncio.wait_for(Load(lab, accesses).run(lab.folder), 900))
        lab.stop()
        print(f"bytes a result; a sample: {disk(lab.data)}")


if __name__ == "__main__":
    os.environ["GRPC_VERBOSITY"] = "NONE"
    main()
