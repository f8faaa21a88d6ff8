"""Options that both command lines take, declared once."""

import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from clfleet_proto.vocabulary import FORMATS, MAX_NAME_CHARS, MAX_REPEAT, PROFILES
lazy from clfleet_proto.v1.results_pb2 import Plan

_MAX_PASTED_CHARS = 2**16
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])")


type Option = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*options: Option) -> Option:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def inherited(context: click.Context, name: str, value: Path | None) -> Path | None:
    """An option that may stand before the subcommand as well as after it."""
    for level in (context.parent, context.find_root()):
        value = value or (level.params.get(name) if level else None)
    return value.expanduser() if value else None


def pasted(words: Sequence[str]) -> str:
    """A secret from the arguments or, to keep it out of the process list, from the input."""
    return sys.stdin.read(_MAX_PASTED_CHARS) if tuple(words) == ("-",) else "".join(words)


def parse_pairs(texts: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not key or not equals:
            raise click.BadParameter(f"{text!r} is not KEY=VALUE.")
        if found.setdefault(key, value) != value:
            raise click.BadParameter(f"{key!r} is given two values.")
    return found


def _parse_name(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    name = text.strip()
    if not (0 < len(name) <= MAX_NAME_CHARS and name.isprintable()):
        raise click.BadParameter(f"use 1 to {MAX_NAME_CHARS} printable characters.")
    return name


def pairs(flag: str, name: str, description: str) -> Option:
    return click.option(
        flag,
        name,
        multiple=True,
        metavar="K=V",
        callback=lambda _, __, texts: parse_pairs(texts),
        help=description,
    )


def globs(flag: str, name: str, description: str) -> Option:
    return click.option(flag, name, multiple=True, metavar="GLOB", help=description)


def host_name(description: str) -> Option:
    return click.option("--name", callback=_parse_name, help=description)


output_format = click.option(
    "--format", "form", type=click.Choice(FORMATS, case_sensitive=False), default="table"
)

drivers = together(
    click.option(
        "--icd",
        "icds",
        multiple=True,
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="Use just this driver, named by its .icd file or library. Repeatable.",
    ),
    click.option(
        "--driver-label",
        "driver_labels",
        multiple=True,
        callback=lambda context, option, texts: [_parse_name(context, option, t) for t in texts],
        help="Show the driver by this name, not its version. Give one, or one per --icd.",
    ),
)

plan = together(
    click.option(
        "--profile",
        type=click.Choice(PROFILES, case_sensitive=False),
        default="standard",
        show_default=True,
        help="How many metrics, and how tight an interval.",
    ),
    globs("--metric", "metrics", "Measure just these, from any profile. Repeatable."),
    click.option(
        "--repeat",
        type=click.IntRange(1, MAX_REPEAT),
        default=1,
        help="Runs per device and driver.",
    ),
    click.option("--suite", metavar="VERSION", help="Refuse to run under any other suite version."),
    pairs("--tag", "tags", "Store this with the runs. Repeatable."),
)


def take_plan(given: dict[str, Any]) -> Plan:
    """Remove the `plan` options from a command's arguments, and return the plan."""
    return Plan(**{field.name: given.pop(field.name) for field in Plan.DESCRIPTOR.fields})


def require_labels_to_fit(icds: Sequence[Path], labels: Sequence[str]) -> None:
    if len(labels) not in (0, 1, len(icds)):
        raise click.UsageError("Give one --driver-label, or one for each --icd.")


def seconds(text: str) -> int | None:
    # Only M is taken as typed, since it may mean months.
    found = _DURATION.fullmatch(text.strip() if "M" in text else text.strip().lower())
    return round(float(found[1]) * _UNIT_SECONDS[found[2]]) if found else None


def duration_s(_: click.Context, __: click.Parameter, text: str) -> int:
    if (found := seconds(text)) is None:
        raise click.BadParameter(f"{text!r} is not a duration such as 30s, 15m, 24h, 7d or 2w.")
    return found


def duration(flag: str, default: str, description: str) -> Option:
    return click.option(
        flag,
        default=default,
        show_default=True,
        metavar="TIME",
        callback=duration_s,
        help=description,
    )
