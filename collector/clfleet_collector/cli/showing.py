"""Printing the answer to a query, in the layout that suits it."""

import importlib
import itertools
from collections.abc import Iterable, Sequence
from decimal import Decimal
from operator import itemgetter

import click

from clfleet_collector import briefs
from clfleet_proto.console import entry, output
from clfleet_proto.console.text import printable, some_of
from clfleet_proto.table import Record, Table, grouped
lazy from clfleet_collector.cli import charts
lazy from clfleet_collector.cli.comparison import render
lazy from clfleet_collector.cli.verdicts import outliers, rollouts

# The columns of the `table` format, for the queries with no layout of their own.
_BRIEF = {
    "acks": "finding time subject metric severity_pct why",
    "agents": "name role state last_seen version suite labels note",
    "devices": "host agent device model platform driver baseline labels",
    "drivers": "model platform driver state since hosts host_names",
    "history": "time host device driver metric value unit change_pct status event",
    "jobs": "job_id created host state runs origin profile metrics tags note",
    "results": "time host device driver metric value unit status flags reason",
    "schedules": "name cron time_zone next profile metrics selects",
    "webhooks": "name server form delivered waiting error",
    "sql": "",
}
_NOTHING = {
    "outliers": "No device trails its peers or its own past.",
    "agents": "No one has joined; `collector invite` prints the string to join with.",
    "schedules": "There is no schedule; `collector schedule add` makes one.",
    "webhooks": "There is no webhook; `collector alerts add` takes one.",
    "findings": "Nothing to say: most findings need a run of the standard profile.",
    "acks": "No finding has been marked as known.",
    "": "Nothing matches. `collector run` measures; `collector query devices` lists.",
}
# A table is laid out in memory; JSON and CSV stream.
_MAX_TABLE_ROWS = 8000
# Of a history with more rows than this, each series shows its events and its latest few.
_LONG_HISTORY_ROWS, _LATEST_ROWS = 300, 5
_HOSTS_NAMED = 5


def get_ready(name: str, form: str) -> None:
    """Load the libraries that the layout needs, which takes about as long as a large query."""
    if form == "table" and name not in ("compare", "findings"):
        for library in ("tabulate", *["plotext"] * (name == "history")):
            importlib.import_module(library)


def show(name: str, table: Table, form: str) -> None:
    rows = iter(table.rows)
    first = list(itertools.islice(rows, 1))
    if not first and name != "sql":
        entry.say(_NOTHING.get(name, _NOTHING[""]))
        if form == "table":
            return
    table = table._replace(rows=itertools.chain(first, rows))
    if form != "table":
        output.write(table, form, _BRIEF[name].split() if name in _BRIEF else table.columns)
    elif name in _LAYOUTS:
        _LAYOUTS[name](table.records())
    else:
        head = list(itertools.islice(table.rows, _MAX_TABLE_ROWS))
        following = next(rows, None)
        if name == "history":
            # To the end of that device, or its latest runs would seem to be those where it was cut.
            device = table.columns.index("device_id")
            while following and following[device] == head[-1][device]:
                head.append(following)
                following = next(rows, None)
            _show_history(Table(table.columns, head).records())
        else:
            if name == "jobs":
                head.sort(key=itemgetter(table.columns.index("created")))
            output.write(Table(table.columns, head), form, _BRIEF[name].split())
        if following:
            which = "latest" if name == "jobs" else "first"
            entry.say(f"Only the {which} {len(head):,} rows; select fewer, or use --format csv.")


def show_verdicts(
    columns: Sequence[str], records: Sequence[Record], shown: Sequence[str], form: str
) -> None:
    if not records:
        entry.say(
            "Nothing to judge: no device went from one such driver to another, with runs"
            " that are not flagged busy."
            " `collector query drivers` compares drivers side by side, and `query devices`"
            " says if one does not load."
        )
    if form == "table":
        _echo(rollouts(records, shown, output.width()))
    else:
        table = briefs.listed(columns, records, shown)
        output.write(table, form, table.columns)


def _echo(lines: Iterable[str]) -> None:
    click.echo("".join(f"{line}\n" for line in lines), nl=False)


def _write(name: str, records: Iterable[Record]) -> None:
    output.write(Table.of(columns := _BRIEF[name].split(), records), "table", columns)


def _show_comparison(records: list[Record]) -> None:
    _echo(render(records, output.width()))


def _show_outliers(records: list[Record]) -> None:
    _echo(outliers(records, output.width()))


def _show_drivers(records: list[Record]) -> None:
    _write(
        "drivers",
        (r | {"host_names": some_of(r["host_names"].split(", "), _HOSTS_NAMED)} for r in records),
    )


def _show_history(records: list[Record]) -> None:
    series, listed = grouped(records, "device_id", "platform", "metric"), records
    if len(records) > _LONG_HISTORY_ROWS:
        listed = [
            row
            for own in series
            for n, row in enumerate(own, 1)
            if row["event"] or len(own) - n < _LATEST_ROWS
        ]
    # Two decimals suit a percentage better than four digits.
    for row in (row for row in listed if row["change_pct"] is not None):
        row["change_pct"] = Decimal(f"{row['change_pct']:.2f}")
    _write("history", listed)
    _echo(charts.render(series, output.width()))
    if len(listed) < len(records):
        entry.say(
            f"The table has each series' events and latest {_LATEST_ROWS} runs; --format"
            " csv has all."
        )


def _show_findings(records: list[Record]) -> None:
    for own in grouped(records, "device_id", "driver_id"):
        click.echo(
            printable("{host} {device}: {model}, under {platform} {driver}".format_map(own[0]))
        )
        output.write_notes((record["topic"], record["finding"]) for record in own)


def _show_devices(records: list[Record]) -> None:
    """Problems go below the devices, each once, with the hosts that have it."""
    equipped = {record["host"] for record in records if record["device"]}
    bare = {r["host"]: r for r in records if r["host"] not in equipped}
    listed = sorted([*(r for r in records if r["device"]), *bare.values()], key=lambda r: r["host"])
    for record in (record for record in listed if record["device"]):
        age = record["baseline_age_days"]
        record["baseline"] = "none" if age is None else f"{age:,} d old" if age else "today"
    _write("devices", listed)
    problems: dict[str, list[str]] = {}
    for record in (record for record in records if record["problem"]):
        text = "; ".join(filter(None, (record["problem"], record["cure"])))
        problems.setdefault(text, []).append(f"{record['host']} {record['device'] or ''}".strip())
    for text, hosts in problems.items():
        click.echo(printable(f"! {some_of(hosts, _HOSTS_NAMED)}: {text}"))


_LAYOUTS = {
    "compare": _show_comparison,
    "devices": _show_devices,
    "drivers": _show_drivers,
    "findings": _show_findings,
    "outliers": _show_outliers,
}
