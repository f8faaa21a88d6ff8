"""The columns that an import knows, however their headers are written."""

import re
from collections.abc import Sequence

from clfleet_proto.errors import BadInput
from clfleet_proto.table import FILE_COLUMNS

# `date` stands in for `time`, or beside one that has just the time of day.
KNOWN = (*FILE_COLUMNS, "type", "date")
_REQUIRED = ("time", "host", "model", "driver", "metric", "value", "unit")
_ALIASES = {
    "timestamp": "time",
    "datetime": "time",
    "time_utc": "time",
    "hostname": "host",
    "driver_version": "driver",
    "units": "unit",
}


def _plain(header: str) -> str:
    return re.sub(r"[\W_]+", "_", header.lower()).strip("_")


def canonical(header: str) -> str | None:
    name = _ALIASES.get(_plain(header), _plain(header))
    return next((known for known in KNOWN if known.replace("_", "") == name.replace("_", "")), None)


def is_header(cells: Sequence[str]) -> bool:
    return len({canonical(cell) for cell in cells} & set(_REQUIRED)) >= 3


def places(headers: Sequence[str], supplied: Sequence[str]) -> dict[str, int]:
    """Where each known column is. Those `supplied` by an option may be missing."""
    found: dict[str, int] = {}
    for place, name in enumerate(map(canonical, headers)):
        if name and found.setdefault(name, place) != place:
            raise BadInput(f"{headers[found[name]]!r} and {headers[place]!r} clash; remove one")
    present = {*found, *supplied, *["time"] * ("date" in found)}
    if missing := [name for name in _REQUIRED if name not in present]:
        flags = [f"--{name}" for name in missing if name in ("host", "time")]
        cure = f"give {' and '.join(flags)}" if len(flags) == len(missing) else "add that column"
        raise BadInput(f"it has no {' or '.join(missing)}; {cure}")
    return found
