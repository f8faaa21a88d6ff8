"""What else differs between runs, besides the driver."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from clfleet_collector.store.results import Connection

type Context = Mapping[str, str]

_SETTINGS = {
    "os_kernel": "OS kernel",
    "kernel_module": "kernel module",
    "cpu_governor": "CPU governor",
    "pcie_width": "PCIe width",
    "pcie_speed": "PCIe speed",
    "power_limit_w": "power limit (W)",
    "memory_errors": "memory errors",
    "agent": "agent",
    "pyopencl": "pyopencl",
}
# These move by themselves, and count only beyond this share.
_READINGS = {
    "clock_mhz": ("clock (MHz)", 0.03),
    "memory_clock_mhz": ("memory clock (MHz)", 0.03),
    "temperature_c": ("temperature (C)", 0.25),
}


def of_runs(connection: Connection, run_keys: Iterable[int]) -> dict[int, Context]:
    query = "SELECT run_key, context FROM store.runs WHERE run_key IN (SELECT unnest(?::BIGINT[]))"
    return dict(connection.execute(query, [sorted(set(map(int, run_keys)))]).fetchall())


def usual(contexts: Sequence[Context]) -> Context:
    """What most of them have, of each key."""
    keys = {*context for context in contexts}
    values = {key: sorted(c[key] for c in contexts if key in c) for key in keys}
    return {
        key: found[len(found) // 2] if key in _READINGS else Counter(found).most_common(1)[0][0]
        for key, found in values.items()
        if 2 * len(found) > len(contexts)
    }


def differences(was: Context, now: Context) -> list[str]:
    """Such as `PCIe width 8 against 16`."""
    found = []
    for key in sorted({*was, *now}) if was and now else ():
        old, new = was.get(key), now.get(key)
        if key.startswith("env.") and old != new:
            found.append(f"{key[4:]} {new or 'unset'} against {old or 'unset'}")
        elif not (old and new) or old == new:
            continue
        elif key in _SETTINGS:
            found.append(f"{_SETTINGS[key]} {new} against {old}")
        elif key in _READINGS and old.isdecimal() and new.isdecimal():
            name, share = _READINGS[key]
            found += [f"{name} {new} against {old}"] * (abs(int(new) - int(old)) > share * int(old))
    return found
