"""Printing the answer to a query, in the layout that suits it."""

import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from clfleet_proto.console import entry
from clfleet_proto.console.text import printable, some_of

if TYPE_CHECKING:
    from clfleet_proto.table import Record, Table

# The columns of the `table` format. The other formats have all.
_BRIEF = {
    "devices": ("host", "agent", "device", "model", "platform", "driver", "baseline", "labels"),
    "results": (
        "time",
        "host",
        "device",
        "driver",
        "metric",
        "value",
        "unit",
        "status",
        "flags",
        "reason",
    ),
    "history": (
        "time",
        "host",
        "device",
        "driver",
        "metric",
        "value",
        "unit",
        "change_pct",
        "status",
        "event",
    ),
    "jobs": (
        "job_id",
        "created",
        "host",
        "state",
        "runs",
        "origin",
        "profile",
        "metrics",
        "tags",
        "note",
    ),
    "compare": ("host",),
    "findings": ("host",),
    "outliers": ("host",),
    "drivers": ("model", "platform", "driver", "state", "since", "hosts", "host_names"),
    "acks": ("finding", "time", "subject", "metric", "severity_pct", "why"),
    "agents": ("name", "role", "state", "last_seen", "version", "suite", "labels", "note"),
    "schedules": ("name", "cron", "time_zone", "next", "profile", "metrics", "selects"),
    "webhooks": ("name", "server", "form", "delivered", "waiting", "error"),
    "sql": (),
}
_NOTHING = {
    "outliers": "No device trails its peers or its own past.",
    "agents": "No one has joined; `collector invite` prints the string to join with.",
    "schedules": "There is no schedule; `collector schedule add` makes one.",
    "webhooks": "There is no webhook; `collector alerts add` takes one.",
    "acks": "No finding has been marked as known.",
    "": "Nothing matches. `collector run` measures; `collector query devices` lists.",
}
# A table is laid out in memory; JSON and CSV stream.
_MAX_TABLE_ROWS = 20_000
_HOSTS_NAMED = 5


def show(name: str, table: "Table", form: str) -> None:
    from clfleet_proto.console import output

    rows = iter(table.rows)
    first = list(itertools.islice(rows, 1))
    if not first and name != "sql":
        entry.say(_NOTHING.get(name, _NOTHING[""]))
        if form == "table":
            return
    table = table._replace(rows=itertools.chain(first, rows))
    if form != "table":
        output.write(table, form, _BRIEF[name])
    elif name == "compare":
        from clfleet_collector.cli.comparison import render

        _echo(render(table.records(), output.width()))
    elif name == "outliers":
        from clfleet_collector.cli.verdicts import outliers

        _echo(outliers(table.records(), output.width()))
    elif name == "drivers":
        records = table.records()
        for record in records:
            record["host_names"] = some_of(record["host_names"].split(", "), _HOSTS_NAMED)
        output.write(table.of(table.columns, records), form, _BRIEF[name])
    elif name == "findings":
        _show_findings(table)
    elif name == "devices":
        _show_devices(table)
    else:
        table = table._replace(rows=list(itertools.islice(table.rows, _MAX_TABLE_ROWS)))
        output.write(table, form, _BRIEF[name])
        if name == "history":
            from clfleet_collector.cli import charts

            _echo(charts.render(table.records(), output.width()))
        if next(rows, None):
            entry.say(
                f"Only the first {_MAX_TABLE_ROWS:,} rows; select fewer, or use --format csv."
            )


def show_verdicts(
    columns: Sequence[str], records: Sequence["Record"], shown: Sequence[str], form: str
) -> None:
    from clfleet_collector.cli.verdicts import rollouts
    from clfleet_proto.console import output
    from clfleet_proto.table import Table

    if not records:
        entry.say("No device has runs under two such drivers that are not flagged busy.")
    if form == "table":
        _echo(rollouts(records, shown, output.width()))
    else:
        columns = [name for name in columns if name != "count"]
        output.write(
            Table.of(columns, (r for r in records if r["verdict"] in shown)), form, columns
        )


def _echo(lines: Iterable[str]) -> None:
    click.echo("".join(f"{line}\n" for line in lines), nl=False)


def _show_findings(table: "Table") -> None:
    from clfleet_proto.console import output

    heading = "{host} {device}: {model}, under {platform} {driver}".format_map
    for title, records in itertools.groupby(table.records(), heading):
        click.echo(printable(title))
        output.write_notes((record["topic"], record["finding"]) for record in records)


def _show_devices(table: "Table") -> None:
    """Problems go below the devices, each once, with the hosts that have it."""
    from clfleet_proto.console import output
    from clfleet_proto.table import Table

    records = table.records()
    equipped = {record["host"] for record in records if record["device"]}
    bare = {r["host"]: r for r in records if r["host"] not in equipped}
    listed = sorted([*(r for r in records if r["device"]), *bare.values()], key=lambda r: r["host"])
    for record in (record for record in listed if record["device"]):
        age = record["baseline_age_days"]
        record["baseline"] = "none" if age is None else f"{age:,} d old" if age else "today"
    output.write(Table.of(_BRIEF["devices"], listed), "table", _BRIEF["devices"])
    problems: dict[str, list[str]] = {}
    for record in (record for record in records if record["problem"]):
        text = "; ".join(filter(None, (record["problem"], record["cure"])))
        problems.setdefault(text, []).append(f"{record['host']} {record['device'] or ''}".strip())
    for text, hosts in problems.items():
        click.echo(printable(f"! {some_of(hosts, _HOSTS_NAMED)}: {text}"))
