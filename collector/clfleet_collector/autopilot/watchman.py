"""Agents that fell silent, copies of agents, and devices that vanished."""

import time

from clfleet_collector.queries.lost import lost_devices
from clfleet_collector.service.hub import Hub
from clfleet_collector.store.tables import host_names
from clfleet_proto.table import iso_time

_MOST_PAUSE_S = 60
# An agent that is started for its jobs, and then leaves, must come by at least this often.
_ONCE_SILENT_AFTER_S = 8 * 86400
_CLONE_FORGOTTEN_S = 86400


class Watchman:
    def __init__(self, hub: Hub, silent_after_s: float) -> None:
        self._hub = hub
        self._silent_after_s = silent_after_s
        self._started = time.time()
        self._next = 0.0
        self._inventories_seen = -1

    async def tick(self) -> None:
        hub, now = self._hub, time.time()
        inventories = hub.writer.ingest.inventory_changes
        if now < self._next and inventories == self._inventories_seen:
            return
        self._next, self._inventories_seen = (
            now + min(self._silent_after_s / 4, _MOST_PAUSE_S),
            inventories,
        )
        names = await hub.read(host_names)
        vanished = await hub.read(lost_devices)
        hub.members.note_seen({*hub.sessions, *hub.departed}, now)
        hub.departed.clear()
        silent, cloned, known = {}, {}, hub.alerts.keys("silent")
        # While the collector was down, no agent could be heard.
        had_time = now - self._started > self._silent_after_s
        agents = [
            a for a in hub.members.standings() if a.role == "agent" and not (a.revoked or a.expires)
        ]
        for agent in agents:
            about = {"host": names.get(agent.host_id, agent.name)}
            quiet_s = now - (agent.last_seen or agent.joined)
            limit_s = _ONCE_SILENT_AFTER_S if agent.once else self._silent_after_s
            if (
                agent.id not in hub.sessions
                and quiet_s > limit_s
                and (had_time or agent.id in known)
            ):
                silent[agent.id] = about | {"last_seen": iso_time(int(1000 * (now - quiet_s)))}
            if agent.cloned and now - agent.cloned < _CLONE_FORGOTTEN_S:
                cloned[agent.id] = about
        hub.observe("silent", silent)
        hub.observe("cloned", cloned)
        joined = {agent.host_id for agent in agents}
        hub.observe(
            "vanished",
            {
                d.device_id: {
                    "host": d.host,
                    "device": d.device,
                    "model": d.model,
                    "cause": d.problem,
                }
                for d in vanished
                if d.host_id in joined
            },
        )
