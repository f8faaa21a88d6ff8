"""The words of alerts."""

import secrets
from collections.abc import Iterator, Sequence

from clfleet_proto.console.text import counted, printable, some_of
from clfleet_proto.table import Record, grouped, iso_time

_NAMED = 10
_MAX_LINES, _MAX_ITEMS = 40, 500


def _hosts(items: Sequence[Record]) -> list[str]:
    return list(dict.fromkeys(item["host"] for item in items))


def _regression(items: Sequence[Record]) -> Iterator[str]:
    changes = dict.fromkeys("{from_driver} to {to_driver}".format_map(item) for item in items)
    yield f"Driver regression: {some_of(list(changes), _NAMED)}"
    for item in items:
        hosts, controls = (
            max(row[name] for row in item["verdicts"]) for name in ("hosts", "controls")
        )
        sizes = f"{counted(hosts, 'host')} and {counted(controls, 'control')}"
        yield f"{item['model']}, {item['from_driver']} to {item['to_driver']}, on {sizes}:"
        for row in item["verdicts"][:_NAMED]:
            if row["verdict"] == "broken":
                yield "- {metric} is broken: {note}".format_map(row)
            else:
                interval = "{ci_low_pct:+.1f} to {ci_high_pct:+.1f}".format_map(row)
                yield f"- {row['metric']} {row['change_pct']:+.1f}% ({interval})"
        if rest := [row["metric"] for row in item["verdicts"][_NAMED:]]:
            yield f"- also {some_of(rest, 4 * _NAMED)}"
        yield from [f"({item['caveat']})"] * bool(item["caveat"])
    yield "See `collector query regressions`."


def _wrong(items: Sequence[Record]) -> Iterator[str]:
    yield f"Wrong results on {counted(len(_hosts(items)), 'host')}"
    for own in grouped(items, "model", "driver"):
        kind = "{model} under {driver}".format_map(own[0])
        metrics = list(dict.fromkeys(item["metric"] for item in own))
        yield f"{kind}: {some_of(metrics, _NAMED)}, on {some_of(_hosts(own), _NAMED)}"
    yield "See `collector query findings`."


def _outlier(items: Sequence[Record]) -> Iterator[str]:
    devices = grouped(items, "host", "device")
    yield counted(len(devices), "outlying device")
    for own in devices:
        worst = min(own, key=lambda item: item["change_pct"] or -100)
        size = "" if worst["change_pct"] is None else f" ({worst['change_pct']:+.0f}%)"
        more = f" and {len(own) - 1} more" * (len(own) > 1)
        yield (
            f"{worst['host']} {worst['device']}: {worst['kind']} in {worst['metric']}{size}{more}"
            + f"; {worst['differs']}" * bool(worst["differs"])
        )
    yield "See `collector query outliers`."


def _silent(items: Sequence[Record]) -> Iterator[str]:
    yield counted(len(items), "silent agent")
    yield some_of(_hosts(items), 10 * _NAMED)
    yield "See `collector agents list`; `collector agents retire` is for machines that are gone."


def _vanished(items: Sequence[Record]) -> Iterator[str]:
    yield f"{counted(len(items), 'device')} vanished on {counted(len(_hosts(items)), 'host')}"
    for own in grouped(items, "cause"):
        cause = own[0]["cause"] or "no driver complains"
        yield f"{some_of(_hosts(own), 10 * _NAMED)}: {cause}"
    yield "See `collector query devices`."


def _cloned(items: Sequence[Record]) -> Iterator[str]:
    yield f"A copy of {some_of(_hosts(items), _NAMED)} was turned away"
    yield "Run `agent join --force` on the copy."


def _test(_: Sequence[Record]) -> Iterator[str]:
    yield "A test of this webhook"


WORDS = {
    "regression": _regression,
    "wrong": _wrong,
    "outlier": _outlier,
    "silent": _silent,
    "vanished": _vanished,
    "cloned": _cloned,
    "test": _test,
}


def alert(kind: str, items: Sequence[Record], now: float) -> Record:
    title, *lines = map(printable, WORDS[kind](items))
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES - 1 : -1] = [f"and {len(lines) - _MAX_LINES:,} more lines"]
    return {
        "id": secrets.token_hex(8),
        "time": iso_time(int(1000 * now)),
        "kind": kind,
        "title": title,
        "text": "\n".join([title, *lines]),
        "count": len(items),
        "items": list(items[:_MAX_ITEMS]),
    }
