"""The drivers that --base and --new name."""

from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.selection import driver_keys
from clfleet_proto.console.text import some_of
from clfleet_proto.errors import BadInput

_NAMED = 5


def sides(inquiry: Inquiry) -> list[set[int]]:
    """The keys of each."""
    request, found = inquiry.request, []
    for flag, pattern in (("--base", request.base), ("--new", request.new)):
        try:
            keys = driver_keys(inquiry.connection, [pattern]) or set()
        except BadInput:
            if not (request.gate and flag == "--new"):
                raise
            keys = set()
        # A name goes before a version that some labelled build has too.
        rows = [inquiry.drivers[key] for key in keys if inquiry.selection.has_driver(key)]
        rows = [r for r in rows if pattern == r.name] or rows
        rows = [r for r in rows if pattern.lower() == (r.label or r.version).lower()] or rows
        if len(names := sorted({row.label or row.version for row in rows})) > 1:
            raise BadInput(f"{flag} {pattern!r} could be {some_of(names, _NAMED)}; name one")
        found.append({row.key for row in rows})
    if found[0] & found[1]:
        raise BadInput("--base and --new are the same driver; see `collector query drivers`")
    return found
