"""`collector query`."""

import itertools
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from clfleet_collector.cli import parameters
from clfleet_proto.console import entry, options

if TYPE_CHECKING:
    from clfleet_proto.table import Table

# The columns of the `table` format. The other formats have all.
_BRIEF = {
    "devices": ("host", "agent", "device", "model", "platform", "driver", "last_run", "labels"),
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
    "jobs": ("job_id", "created", "host", "state", "runs", "profile", "metrics", "tags", "note"),
    "compare": ("host",),
    "findings": ("host",),
    "sql": (),
}
# A table is laid out in memory; JSON and CSV stream.
_MAX_TABLE_ROWS = 20_000
_HOSTS_NAMED = 5


def show(name: str, table: "Table", form: str) -> None:
    from clfleet_proto.console import output

    rows = iter(table.rows)
    first = list(itertools.islice(rows, 1))
    if not first and name != "sql":
        entry.say("Nothing matches. `collector run` measures; `collector query devices` lists.")
        if form == "table":
            return
    table = table._replace(rows=itertools.chain(first, rows))
    if form != "table":
        output.write(table, form, _BRIEF[name])
    elif name == "compare":
        from clfleet_collector.cli.comparison import render

        click.echo("\n".join(render(table.records(), output.width())))
    elif name == "findings":
        _show_findings(table)
    elif name == "devices":
        _show_devices(table)
    else:
        output.write(
            table._replace(rows=itertools.islice(table.rows, _MAX_TABLE_ROWS)), form, _BRIEF[name]
        )
        if next(rows, None):
            entry.say(
                f"Only the first {_MAX_TABLE_ROWS:,} rows; select fewer, or use --format csv."
            )


def _show_findings(table: "Table") -> None:
    from clfleet_proto.console import output
    from clfleet_proto.console.text import printable

    heading = "{host} {device}: {model}, under {platform} {driver}".format_map
    for title, records in itertools.groupby(table.records(), heading):
        click.echo(printable(title))
        output.write_notes((record["topic"], record["finding"]) for record in records)


def _show_devices(table: "Table") -> None:
    """Problems go below the devices, each once, with the hosts that have it."""
    from clfleet_proto.console import output
    from clfleet_proto.console.text import printable, some_of
    from clfleet_proto.table import Table

    records = table.records()
    equipped = {record["host"] for record in records if record["device"]}
    bare = {r["host"]: r for r in records if r["host"] not in equipped}
    listed = sorted([*(r for r in records if r["device"]), *bare.values()], key=lambda r: r["host"])
    output.write(Table.of(table.columns, listed), "table", _BRIEF["devices"])
    problems: dict[str, list[str]] = {}
    for record in (record for record in records if record["problem"]):
        text = "; ".join(filter(None, (record["problem"], record["cure"])))
        problems.setdefault(text, []).append(f"{record['host']} {record['device'] or ''}".strip())
    for text, hosts in problems.items():
        click.echo(printable(f"! {some_of(hosts, _HOSTS_NAMED)}: {text}"))


def _ask(name: str, given: dict[str, Any], sql: str = "") -> None:
    from clfleet_collector.client import connect
    from clfleet_proto.v1.admin_pb2 import QueryRequest

    context = click.get_current_context()
    if context.parent and context.parent.command is query:
        # Options may stand before the query's name as well.
        for key, value in context.parent.params.items():
            if context.parent.get_parameter_source(key) is click.ParameterSource.COMMANDLINE:
                if key not in given:
                    raise click.UsageError(f"`query {name}` does not take that selector.")
                if context.get_parameter_source(key) is click.ParameterSource.COMMANDLINE:
                    raise click.UsageError(f"Give each option once, after `query {name}`.")
                given[key] = value
    request = QueryRequest(name=name, selector=parameters.selector_of(given), sql=sql)
    with closing(connect(parameters.folder_of(given))) as collector:
        show(name, collector.query(request), given["form"])


_common = options.together(parameters.data, options.output_format)


@click.group(invoke_without_command=True, epilog="Example: collector query --type gpu")
@options.together(parameters.results, _common)
def query(**given: Any) -> None:
    """Ask the store, whether or not the daemon runs. Alone, the same as `query compare`."""
    if not click.get_current_context().invoked_subcommand:
        _ask("compare", given)


@query.command(epilog="Example: collector query compare --model '*H100*' --metric 'memory.*'")
@options.together(parameters.results, _common)
def compare(**given: Any) -> None:
    """Devices side by side: the latest values, and their share of the best."""
    _ask("compare", given)


@query.command(epilog="Example: collector query devices --label rack=a3")
@options.together(parameters.hosts, parameters.devices, _common)
def devices(**given: Any) -> None:
    """The fleet's devices and drivers, and what is wrong with any."""
    _ask("devices", given)


@query.command(epilog="Example: collector query results --since 7d --format csv")
@options.together(parameters.results, _common)
def results(**given: Any) -> None:
    """One row per metric per run, oldest first."""
    _ask("results", given)


@query.command(epilog="Example: collector query history --host node7 --metric memory.read")
@options.together(parameters.results, _common)
def history(**given: Any) -> None:
    """Each device's values over time, with the driver changes marked."""
    _ask("history", given)


@query.command(epilog="Example: collector query findings --type gpu")
@options.together(parameters.results, _common)
def findings(**given: Any) -> None:
    """What the latest results say about each device, in plain words."""
    _ask("findings", given)


@query.command(epilog="Example: collector query jobs --since 24h")
@options.together(parameters.hosts, parameters.period, _common)
def jobs(**given: Any) -> None:
    """Each job's state on each of its hosts."""
    _ask("jobs", given)


@query.command(epilog='Example: collector query sql "SELECT host, count(*) FROM runs GROUP BY ALL"')
@click.argument("statement")
@_common
def sql(statement: str, **given: Any) -> None:
    """Read-only DuckDB SQL over results, runs, samples, hosts, devices, drivers and epochs."""
    _ask("sql", given, statement)
