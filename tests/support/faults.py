"""A fleet of real processes under seeded faults, and the audit of what it stored."""

import contextlib
import gzip
import json
import random
import re
import resource
import signal
import time
from collections import Counter

import psutil

from clfleet_proto.v1.results_pb2 import Run
from tests.support.processes import eventually

JOB = ("--metric", "faulty.fine", "--metric", "faulty.moody", "--repeat", 3, "--no-wait")


class Ordeal:
    """Each method named in KINDS is a fault, which mends itself or is mended by the next step."""

    KINDS = (
        *("kill_collector", "kill_agent", "kill_worker", "stop_collector", "stop_agent"),
        *("stop_worker", "fill_collectors_disk", "fill_agents_disk", "tear_a_file", "crash_driver"),
    )

    def __init__(self, lab, signals, names, seed):
        self.lab, self.signals, self.chance = lab, signals, random.Random(seed)
        self.agents = dict.fromkeys(names)
        self.done, self.finished, self.workers = Counter(), set(), set()

    def endure(self, faults):
        self.set_up()
        while sum(self.done.values()) < faults:
            for kind in self.chance.sample(self.KINDS, len(self.KINDS)):
                self.mend()
                if sum(row["ended"] is None for row in self.tasks()) < len(self.agents):
                    self.lab.run(*JOB, check=False)
                time.sleep(self.chance.uniform(0, 0.6))
                getattr(self, kind)()
                self.done[kind] += 1
        return self.audit()

    def set_up(self):
        self.lab.serve()
        for name in self.agents:
            self.lab.join(name)

    def start_agent(self, name):
        return self.lab.agent(name)

    def mend(self):
        self.look()
        if self.lab.daemon.poll() is not None:
            self.lab.serve()
        for name, agent in self.agents.items():
            if agent is None or agent.poll() is not None:
                self.agents[name] = self.start_agent(name)

    def tasks(self):
        """A collector whose disk was full may stop at any moment, for its service to restart it."""

        def answer():
            self.mend()
            return self.lab.collector("query", "jobs", "--format", "json", check=False).stdout

        return json.loads(eventually(answer))

    def look(self):
        """Note the runs that have finished, and return the workers that are measuring."""
        for file in self.lab.folder.glob("*/spool/0*"):
            with contextlib.suppress(OSError, EOFError):
                self.finished.add(Run.FromString(gzip.decompress(file.read_bytes())).id)
        found = []
        for agent in filter(None, self.agents.values()):
            with contextlib.suppress(psutil.Error):
                found += psutil.Process(agent.pid).children()
        self.workers.update(found)
        return found

    def any_agent(self):
        return self.chance.choice(list(self.agents.values()))

    def any_worker(self):
        def found():
            if not (workers := self.look()):
                self.mend()
                if all(row["ended"] for row in self.tasks()):
                    self.lab.run(*JOB, check=False)
            return workers

        return eventually(found)[0]

    def a_while(self):
        time.sleep(self.chance.uniform(0.2, 1.5))

    def freeze(self, process):
        with contextlib.suppress(psutil.Error):
            process.send_signal(signal.SIGSTOP)
            self.a_while()
            process.send_signal(signal.SIGCONT)

    def fill_disk(self, process):
        """No file of the process can grow."""
        with contextlib.suppress(psutil.Error):
            limited, unlimited = psutil.Process(process.pid), resource.RLIM_INFINITY
            limited.rlimit(resource.RLIMIT_FSIZE, (0, unlimited))
            self.a_while()
            self.a_while()
            for each in (limited, *limited.children()):
                each.rlimit(resource.RLIMIT_FSIZE, (unlimited, unlimited))

    def kill_collector(self):
        self.lab.daemon.kill()
        self.lab.daemon.wait()
        self.a_while()

    def kill_agent(self):
        self.look()
        agent = self.any_agent()
        agent.kill()
        agent.wait()

    def kill_worker(self):
        with contextlib.suppress(psutil.Error):
            self.any_worker().kill()

    def stop_collector(self):
        self.freeze(self.lab.daemon)

    def stop_agent(self):
        self.freeze(self.any_agent())

    def stop_worker(self):
        self.freeze(self.any_worker())

    def fill_collectors_disk(self):
        self.fill_disk(self.lab.daemon)

    def fill_agents_disk(self):
        self.fill_disk(self.any_agent())

    def tear_a_file(self):
        """As a disk that lies about flushing would leave the next run."""
        name = self.chance.choice(list(self.agents))
        self.agents[name].kill()
        self.agents[name].wait()
        (spool := self.lab.folder / name / "spool").mkdir(exist_ok=True)
        last = max((int(file.name[:12]) for file in spool.glob("0*")), default=0)
        (spool / f"{last + 1:012}-00.new").write_bytes(gzip.compress(b"half of a run")[:-9])

    def crash_driver(self):
        (self.signals / "crash").touch()

    def audit(self):
        lab = self.lab

        def settled():
            self.mend()
            return not list(lab.folder.glob("*/spool/*.new")) and all(
                r["ended"] for r in self.tasks()
            )

        eventually(settled)
        self.look()
        runs = lab.rows("sql", "SELECT run_id, job_id, host, repeat FROM runs")
        assert sorted(row["run_id"] for row in runs) == sorted(self.finished)
        assert len({(row["job_id"], row["host"], row["repeat"]) for row in runs}) == len(runs)
        results = lab.rows("results")
        assert len(results) == len({(r["run_id"], r["metric"]) for r in results}) == 2 * len(runs)
        tasks = lab.rows("jobs")
        for task in tasks:
            assert (
                task["runs"] == 3
                if task["state"] == "done"
                else task["state"] == "failed" and task["note"]
            )
        eventually(lambda: not any(w.is_running() and w.status() != "zombie" for w in self.workers))
        return {
            "faults": dict(self.done),
            "runs": len(runs),
            "results": dict(Counter(row["status"] for row in results)),
            "tasks": dict(
                Counter(re.sub(r"/\S+", "", f"{t['state']} {t['note'] or ''}")[:90] for t in tasks)
            ),
        }
