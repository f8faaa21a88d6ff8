"""Gathering troubles into alerts, and delivering those."""

import asyncio
import logging
import time

from clfleet_collector.autopilot import messages, webhooks
from clfleet_collector.service.hub import Hub
from clfleet_collector.store.alerts import Delivery

log = logging.getLogger(__name__)

# In gathering times: the longest that a stream of troubles delays an alert, and the pause after
# one.
_MOST_GATHERING, _PAUSE = 10, 30


class Postman:
    def __init__(self, hub: Hub, gather_s: float) -> None:
        self._alerts = hub.alerts
        self._gather_s = gather_s

    async def tick(self) -> None:
        # With no webhook, troubles stay untold, and the first one to be added hears of them.
        if self._alerts.webhooks():
            for kind in messages.WORDS:
                self._gather(kind, time.time())
            await asyncio.gather(*map(self._deliver, self._alerts.due(time.time())))

    def _gather(self, kind: str, now: float) -> None:
        if not (troubles := self._alerts.untold(kind)):
            return
        # A regression has been waited on already, while it was confirmed.
        gather_s = 0 if kind == "regression" else self._gather_s
        settled = (
            now - troubles[-1].began >= gather_s
            or now - troubles[0].began >= _MOST_GATHERING * gather_s
        )
        if settled and now - self._alerts.last_told(kind) >= _PAUSE * gather_s:
            self._alerts.tell(
                kind, messages.alert(kind, [trouble.item for trouble in troubles], now), now
            )

    async def _deliver(self, delivery: Delivery) -> None:
        error = await asyncio.to_thread(webhooks.post, delivery.webhook, delivery.alert)
        self._alerts.note_attempt(delivery, error, time.time())
        name, title = delivery.webhook.name, delivery.alert["title"]
        if error:
            log.warning("webhook %s: %s; will try again", name, error)
        else:
            log.info("webhook %s: told it: %s", name, title)
