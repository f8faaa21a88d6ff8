"""Jobs, and each agent's task in them."""

import hashlib
import json
import secrets
import sqlite3
import time
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from clfleet_collector.store.members import Member
from clfleet_proto.v1.fleet_pb2 import Job
from clfleet_proto.v1.results_pb2 import Plan

type Tasks = Mapping[Member, Sequence[Job.Choice]]
BY_ADMIN = "admin"


class Terms(NamedTuple):
    plan: Plan
    ttl_s: float
    origin: str = BY_ADMIN
    subject: str = ""
    force: bool = False
    # Each host starts at a moment of its own within this time, the same for every such job.
    spread_s: float = 0


class TaskRow(NamedTuple):
    job_id: str
    member_id: str
    host_id: str
    state: str
    note: str
    created: float
    ended: float | None
    plan: bytes
    origin: str
    subject: str


def _place(member: Member) -> float:
    return int.from_bytes(hashlib.sha256(member.host_id.encode()).digest()[:4]) / 2**32


class Jobs:
    def __init__(self, control: sqlite3.Connection) -> None:
        self._control = control

    def create(self, terms: Terms, tasks: Tasks) -> str:
        """Commits whatever the caller has written before it, too."""
        job_id, now = secrets.token_hex(6), time.time()
        rows = (
            (
                job_id,
                m.id,
                m.host_id,
                Job(choices=c).SerializeToString(),
                now + _place(m) * terms.spread_s,
            )
            for m, c in tasks.items()
        )
        plan = terms.plan.SerializeToString()
        with self._control:
            self._control.execute(
                "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?)",
                [job_id, now, now + terms.ttl_s, plan, terms.origin, terms.subject, terms.force],
            )
            self._control.executemany(
                "INSERT INTO tasks (job_id, member_id, host_id, choices, due) VALUES (?,"
                " ?, ?, ?, ?)",
                rows,
            )
        return job_id

    def open_for(self, member_id: str) -> list[Job]:
        rows = self._control.execute(
            "SELECT job_id, plan, choices, due, expires, force, origin FROM task_states"
            " WHERE member_id = ? AND ended IS NULL AND state <> 'expired' ORDER BY created",
            [member_id],
        )
        now = time.time()
        return [
            Job(
                id=job_id,
                plan=Plan.FromString(plan),
                choices=Job.FromString(choices).choices,
                delay_s=max(due - now, 0),
                deadline_s=max(expires - now, 1e-3),
                force=bool(force),
                automatic=origin != BY_ADMIN,
            )
            for job_id, plan, choices, due, expires, force, origin in rows
        ]

    def mark(self, job_id: str, member_id: str, state: str, note: str) -> None:
        """As waiting or running."""
        with self._control:
            self._control.execute(
                "UPDATE tasks SET state = ?, note = ?"
                " WHERE job_id = ? AND member_id = ? AND ended IS NULL",
                [state, note, job_id, member_id],
            )

    def end(self, tasks: Collection[tuple[str, str]], state: str, note: str = "") -> None:
        """Given as job and member. An agent's late word on what it did replaces `expired`."""
        with self._control:
            self._control.executemany(
                "UPDATE tasks SET state = ?, note = ?, ended = ?"
                " WHERE job_id = ? AND member_id = ? AND (ended IS NULL OR state = 'expired')",
                ([state, note, time.time(), *task] for task in tasks),
            )

    def expire(self, online: Collection[str]) -> None:
        """End what is overdue, unless an agent is at it just now."""
        query = (
            "SELECT job_id, member_id, state, note FROM task_states WHERE ended IS NULL AND"
            " expires < ?"
        )
        overdue = self._control.execute(query, [time.time()]).fetchall()
        with self._control:
            self._control.executemany(
                "UPDATE tasks SET state = 'expired', note = ?, ended = ? WHERE job_id = ?"
                " AND member_id = ?",
                (
                    [note or "its agent was offline", time.time(), job_id, member_id]
                    for job_id, member_id, state, note in overdue
                    if state != "running" or member_id not in online
                ),
            )

    def sizes(self, job_id: str, since: float, until: float) -> list[tuple[str, int]]:
        """The jobs of that time, or just the one, each with its number of tasks; oldest first."""
        return self._control.execute(
            "SELECT job_id, (SELECT count(*) FROM tasks t WHERE t.job_id = j.job_id) FROM jobs j"
            " WHERE iif(?1 = '', created >= ?2, job_id = ?1) AND created <= ?3"
            " ORDER BY created, job_id",
            [job_id, since, until],
        ).fetchall()

    def tasks(self, *job_ids: str) -> list[TaskRow]:
        """Oldest first."""
        return self._select("job_id IN (SELECT value FROM json_each(?))", json.dumps(job_ids))

    def open_tasks(self) -> list[TaskRow]:
        return self._select("ended IS NULL AND state <> 'expired'")

    def tasks_about(self, subject: str) -> list[TaskRow]:
        return self._select("subject = ?", subject)

    def plan_of(self, job_id: str) -> Plan:
        row = self._control.execute("SELECT plan FROM jobs WHERE job_id = ?", [job_id]).fetchone()
        return Plan.FromString(row[0]) if row else Plan()

    def _select(self, where: str, *parameters: object) -> list[TaskRow]:
        query = (
            f"SELECT {', '.join(TaskRow._fields)} FROM task_states WHERE {where} ORDER BY"
            " created, job_id"
        )
        return [TaskRow(*row) for row in self._control.execute(query, parameters)]
