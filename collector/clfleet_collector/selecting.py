"""Selectors from Python's keywords, and back to the command line's words."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any, Literal, TypedDict

from clfleet_collector.moments import moment_ms
from clfleet_proto.errors import BadInput
from clfleet_proto.table import iso_time
from clfleet_proto.v1.admin_pb2 import Selector

type Globs = str | Sequence[str]

_GLOBS = ("host", "device", "model", "platform", "driver", "metric")


class Select(TypedDict, total=False):
    """The command line's selectors."""

    host: Globs
    device: Globs
    model: Globs
    platform: Globs
    driver: Globs
    metric: Globs
    type: Literal["gpu", "cpu", "accelerator"]
    label: Mapping[str, str]
    tag: Mapping[str, str]
    since: str | date
    until: str | date
    job: str


def selector_of(select: Mapping[str, Any]) -> Selector:
    selector = Selector()
    for name, value in select.items():
        if name in _GLOBS:
            getattr(selector, f"{name}s").extend([value] if isinstance(value, str) else value)
        elif name in ("label", "tag"):
            getattr(selector, f"{name}s").update(value)
        elif name in ("since", "until"):
            text = value if isinstance(value, str) else value.isoformat()
            setattr(
                selector,
                f"{name}_unix_ms",
                moment_ms(text, end=name == "until", now=datetime.now(UTC)),
            )
        elif name in ("type", "job"):
            setattr(selector, name.replace("job", "job_id"), value)
        else:
            raise BadInput(
                f"there is no selector {name!r}; choose from {', '.join(Select.__annotations__)}"
            )
    return selector


def as_options(selector: Selector) -> str:
    options = [(name, glob) for name in _GLOBS for glob in getattr(selector, f"{name}s")]
    for name in ("label", "tag"):
        options += [(name, f"{k}={v}") for k, v in sorted(getattr(selector, f"{name}s").items())]
    options += [("type", selector.type), ("job", selector.job_id)]
    for name, unix_ms in (("since", selector.since_unix_ms), ("until", selector.until_unix_ms)):
        options.append((name, iso_time(unix_ms) if unix_ms else ""))
    return " ".join(f"--{name} {value}" for name, value in options if value)
