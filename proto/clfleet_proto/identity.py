"""Ids that agents and collectors derive alike. Stored history depends on these formulas."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence

from clfleet_proto.v1.results_pb2 import Driver


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def named_host_id(name: str) -> str:
    """The id of a host that never joined, and is known by its name alone."""
    return _digest("host", name.lower())


def device_id(host_id: str, locator: str) -> str:
    """Derived from the host's id, so that no agent can speak for another's device."""
    return _digest("device", host_id, locator)


def driver_id(driver: Driver) -> str:
    """The fingerprint. Neither the label nor the libraries' names or paths are part of it."""
    return _digest("driver", driver.platform, driver.version, sorted(set(driver.parts.values())))


def shown_names(drivers: Sequence[tuple[str, str, str]]) -> list[str]:
    """Given (id, platform, label or else version): with a short hash where two share one."""
    uses = Counter((platform, name) for _, platform, name in set(drivers))
    return [f"{n}#{key[:6]}" if uses[platform, n] > 1 else n for key, platform, n in drivers]


def driver_names(drivers: Iterable[Driver]) -> dict[str, str]:
    """The shown name for each id."""
    plain = [(driver_id(d), d.platform, d.label or d.version) for d in drivers]
    return dict(zip((key for key, _, _ in plain), shown_names(plain), strict=True))
