"""Jobs, and each agent's task in them."""

import secrets
import sqlite3
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from clfleet_collector.store.members import Member
from clfleet_proto.v1.fleet_pb2 import Job
from clfleet_proto.v1.results_pb2 import Plan


class TaskRow(NamedTuple):
    job_id: str
    member_id: str
    host_id: str
    state: str
    note: str
    created: float
    ended: float | None
    plan: bytes


class Jobs:
    def __init__(self, control: sqlite3.Connection) -> None:
        self._control = control

    def create(self, plan: Plan, ttl_s: float, tasks: Mapping[Member, Sequence[Job.Choice]]) -> str:
        job_id, now = secrets.token_hex(6), time.time()
        rows = (
            (job_id, member.id, member.host_id, Job(choices=choices).SerializeToString())
            for member, choices in tasks.items()
        )
        with self._control:
            self._control.execute(
                "INSERT INTO jobs VALUES (?, ?, ?, ?)",
                [job_id, now, now + ttl_s, plan.SerializeToString()],
            )
            self._control.executemany(
                "INSERT INTO tasks (job_id, member_id, host_id, choices) VALUES (?, ?, ?, ?)", rows
            )
        return job_id

    def open_for(self, member_id: str) -> list[Job]:
        rows = self._control.execute(
            "SELECT job_id, plan, choices FROM task_states"
            " WHERE member_id = ? AND ended IS NULL AND state <> 'expired' ORDER BY created",
            [member_id],
        )
        return [
            Job(id=job_id, plan=Plan.FromString(plan), choices=Job.FromString(choices).choices)
            for job_id, plan, choices in rows
        ]

    def start(self, job_id: str, member_id: str) -> None:
        with self._control:
            self._control.execute(
                "UPDATE tasks SET state = 'running'"
                " WHERE job_id = ? AND member_id = ? AND state = 'waiting'",
                [job_id, member_id],
            )

    def end(self, job_id: str, member_id: str, *, finished: bool, note: str) -> None:
        with self._control:
            self._control.execute(
                "UPDATE tasks SET state = ?, note = ?, ended = ?"
                " WHERE job_id = ? AND member_id = ? AND ended IS NULL",
                ["done" if finished else "failed", note, time.time(), job_id, member_id],
            )

    def tasks(self, job_id: str = "") -> list[TaskRow]:
        """Of one job, or of all; oldest first."""
        where, parameters = ("WHERE job_id = ?", [job_id]) if job_id else ("", [])
        query = f"SELECT {', '.join(TaskRow._fields)} FROM task_states {where} ORDER BY created"
        return [TaskRow(*row) for row in self._control.execute(query, parameters)]
