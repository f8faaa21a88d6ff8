"""Carrying out an admin's orders, the same in the daemon and without it."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable
from functools import partial
from urllib.parse import urlsplit

from clfleet_collector.queries.selection import resolve
from clfleet_collector.service import dispatch
from clfleet_collector.service.hub import Hub
from clfleet_collector.store import hosts
from clfleet_collector.store.control import MOVING_TO, set_setting
from clfleet_collector.store.names import free_name
from clfleet_collector.store.results import Connection
from clfleet_collector.store.tables import host_names
from clfleet_proto import globs, models
from clfleet_proto.addresses import Address
from clfleet_proto.console.text import some_of
from clfleet_proto.errors import BadInput, Unreachable
from clfleet_proto.table import Table
from clfleet_proto.v1.admin_pb2 import Order, Selector
from clfleet_proto.v1.fleet_pb2 import Addresses, CollectorMessage
lazy from clfleet_collector.autopilot import messages, webhooks
lazy from clfleet_collector.store.schedules import Schedules


def _named(names: Iterable[str]) -> Table:
    return Table(["name"], [[name] for name in sorted(names)])


async def carry_out(hub: Hub, order: Order) -> Table:
    models.Selector.check(order.selector)
    if not (kind := order.WhichOneof("body")):
        raise BadInput("this collector does not know that order; upgrade it")
    table: Table = await getattr(_Orders(hub, order), kind)()
    return table


class _Orders:
    """A method for each kind, by its name in admin.proto."""

    def __init__(self, hub: Hub, order: Order) -> None:
        self._hub = hub
        self._order = order

    async def add_schedule(self) -> Table:
        hub, schedule = self._hub, self._order.add_schedule
        models.Schedule.check(schedule)
        await hub.read(partial(resolve, selector=schedule.selector))
        dispatch.require_known(
            schedule.plan, hub.members.catalogs({a.id for a in hub.members.fleet()})
        )
        schedules = Schedules(hub.control)
        schedule.name = schedule.name or free_name(
            schedule.plan.profile, [s.name for s, _ in schedules.all()]
        )
        schedules.add(schedule, time.time())
        return _named([schedule.name])

    async def remove_schedule(self) -> Table:
        hub, name = self._hub, self._order.remove_schedule
        Schedules(hub.control).remove(name)
        dispatch.cancel(
            hub, [t for t in hub.jobs.open_tasks() if (t.origin, t.subject) == ("schedule", name)]
        )
        return _named([name])

    async def add_webhook(self) -> Table:
        hook, alerts = self._order.add_webhook, self._hub.alerts
        try:
            models.Webhook.check(hook)
            parts = urlsplit(hook.url)
            host, _ = parts.hostname, parts.port
        except BadInput, ValueError:
            host = None
        if not host:
            raise BadInput("that is no webhook's URL, such as https://hooks.example.org/abc")
        hook.slack = hook.slack or host == "hooks.slack.com"
        hook.name = hook.name or free_name(host, [old.name for old in alerts.webhooks()])
        alerts.add_webhook(hook)
        return _named([hook.name])

    async def remove_webhook(self) -> Table:
        wanted, hooks = self._order.remove_webhook, self._hub.alerts.webhooks()
        if not (names := [hook.name for hook in hooks if wanted in (hook.name, hook.url)]):
            raise BadInput("there is no such webhook; see `collector alerts list`")
        self._hub.alerts.remove_webhook(names[0])
        return _named(names)

    async def test_webhook(self) -> Table:
        hooks = [
            h
            for h in self._hub.alerts.webhooks()
            if self._order.test_webhook in ("", h.name, h.url)
        ]
        if not hooks:
            raise BadInput("there is no such webhook; see `collector alerts list`")
        alert = messages.alert("test", [], time.time())
        errors = await asyncio.gather(*(asyncio.to_thread(webhooks.post, h, alert) for h in hooks))
        return Table(["name", "error"], [[h.name, e] for h, e in zip(hooks, errors, strict=True)])

    async def cancel(self) -> Table:
        hub, job_id, names = self._hub, self._order.cancel, await self._hosts()
        if job_id and not hub.jobs.tasks(job_id):
            raise BadInput(f"there is no job {job_id!r}; see `collector query jobs`")
        tasks = [
            t for t in hub.jobs.open_tasks() if job_id in ("", t.job_id) and t.host_id in names
        ]
        dispatch.cancel(hub, tasks)
        return _named({names[task.host_id] for task in tasks})

    async def label(self) -> Table:
        change, names = self._order.label, await self._hosts()
        models.Labels.check(change)
        await self._edit(
            lambda connection: hosts.label(connection, names, change.set, change.remove)
        )
        return _named(names.values())

    async def rename(self) -> Table:
        name, host_id = self._order.rename.strip(), await self._one_host(self._order.selector)
        models.BorrowRequest.check({"host": name})
        await self._edit(lambda connection: hosts.rename(connection, host_id, name))
        return _named([name])

    async def revoke(self) -> Table:
        hub, wanted, names = self._hub, self._order.revoke, await self._hosts()
        live = [member for member in hub.members.standings() if not member.revoked]
        known = {member.id: names.get(member.host_id, member.name) for member in live}
        if wanted in known:
            chosen = [wanted]
        else:
            matched = globs.choose("member", [wanted], known.values(), "collector agents list")
            chosen = [member_id for member_id, name in known.items() if name in matched]
        self._cut_off(chosen)
        return _named(known[member_id] for member_id in chosen)

    async def revoke_invitations(self) -> Table:
        return Table(["invitations"], [[self._hub.members.revoke_invitations()]])

    async def retire(self) -> Table:
        names = await self._hosts()
        self._cut_off([m.id for m in self._hub.members.standings() if m.host_id in names])
        await self._edit(lambda connection: hosts.retire(connection, names))
        return _named(names.values())

    async def merge_into(self) -> Table:
        hub, host_id = self._hub, await self._one_host(self._order.selector)
        into = await self._one_host(Selector(hosts=[self._order.merge_into]))
        agents = [
            m for m in hub.members.standings() if m.host_id in (host_id, into) and not m.revoked
        ]
        if host_id == into or sum(agent.id in hub.sessions for agent in agents) > 1:
            raise BadInput(
                "they are the same host"
                if host_id == into
                else "both are online, and so are two machines"
            )
        # The agent that was heard from last goes on, and any other is the machine's earlier life.
        agents.sort(key=lambda a: (a.id in hub.sessions, a.last_seen or a.joined))
        live = agents[-1].host_id if agents else into
        self._cut_off([agent.id for agent in agents[:-1]])
        # The credential first: if the rest is cut short, the merge can be repeated.
        hub.members.move(host_id, into)
        for agent in agents[-1:]:
            if session := hub.sessions.get(agent.id):
                session.outbox.put_nowait(Unreachable("its host has been merged; connect again"))
                await session.ended.wait()
        await self._edit(lambda connection: hosts.merge(connection, host_id, into, live=live))
        return _named([(await hub.read(host_names))[into]])

    async def move(self) -> Table:
        hub, address = self._hub, Address.parse(self._order.move)
        if address.is_wildcard:
            raise BadInput(f"agents cannot dial {self._order.move!r}; give a name or an address")
        set_setting(hub.control, MOVING_TO, str(address))
        for session in hub.sessions.values():
            session.outbox.put_nowait(
                CollectorMessage(addresses=Addresses(addresses=hub.addresses()))
            )
        names = await hub.read(host_names)
        return _named(
            names[agent.host_id] for agent in hub.members.fleet() if agent.id not in hub.sessions
        )

    async def prune_samples_before_unix_ms(self) -> Table:
        before_ms = self._order.prune_samples_before_unix_ms
        models.Selector.check(Selector(until_unix_ms=before_ms))
        count = await self._hub.write(lambda ingest: ingest.prune_samples(before_ms))
        return Table(["results"], [[count]])

    async def _hosts(self, selector: Selector | None = None) -> dict[str, str]:
        def find(connection: Connection) -> dict[str, str]:
            selection = resolve(connection, selector or self._order.selector)
            return {
                key: name for key, name in host_names(connection).items() if selection.has_host(key)
            }

        return await self._hub.read(find)

    async def _one_host(self, selector: Selector) -> str:
        if len(names := await self._hosts(selector)) != 1:
            raise BadInput(
                f"that could be {some_of(sorted(names.values()), 5) or 'no host'}; name one"
            )
        return next(iter(names))

    async def _edit(self, change: Callable[[Connection], None]) -> None:
        await self._hub.write(lambda ingest: ingest.edit(change))

    def _cut_off(self, member_ids: Collection[str]) -> None:
        hub = self._hub
        hub.members.revoke(member_ids)
        tasks = [
            (t.job_id, t.member_id) for t in hub.jobs.open_tasks() if t.member_id in member_ids
        ]
        hub.jobs.end(tasks, "cancelled", "its credential was revoked")
        hub.gate.expel(member_ids)
