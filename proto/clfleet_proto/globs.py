"""The one meaning of a user's pattern, wherever it is typed."""

import difflib
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from clfleet_proto.errors import BadInput


def matches(name: str, pattern: str) -> bool:
    """Match in any letter case. A name matches itself, even `Graphics [0x56a0]`."""
    name, pattern = name.lower(), pattern.strip().lower()
    return name == pattern or fnmatchcase(name, pattern)


def choose(noun: str, patterns: Iterable[str], names: Collection[str], see: str) -> set[str]:
    """Return the names that any pattern matches; a pattern that matches none is an error."""
    chosen: set[str] = set()
    for pattern in patterns:
        found = {name for name in names if matches(name, pattern)}
        if not found:
            raise BadInput(f"no {noun} matches {pattern!r}; {_hint(pattern, names)}see `{see}`")
        chosen |= found
    return chosen


def _hint(pattern: str, names: Collection[str]) -> str:
    if any(matches(name, f"*{pattern}*") for name in names):
        return f"try '*{pattern}*', or "
    close = difflib.get_close_matches(pattern, sorted(names), n=1, cutoff=0.7)
    return f"try {close[0]!r}, or " if close else ""
