"""`collector query`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from clfleet_collector.cli import parameters
from clfleet_collector.cli.showing import get_ready, show, show_verdicts
from clfleet_proto.console import options
from clfleet_proto.errors import Failure
from clfleet_proto.vocabulary import BAD_VERDICTS, VERDICTS
lazy from clfleet_collector.gates import objection
lazy from clfleet_proto.table import Table


@contextmanager
def _answer(name: str, given: dict[str, Any]) -> Iterator[Table]:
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
    request = parameters.question_of(name, given)
    # A table is cut short, and the latest jobs are those that matter.
    request.newest_first = name == "jobs" and given["form"] == "table"
    with parameters.collector_of(given).stream(
        request, lambda: get_ready(name, given["form"])
    ) as table:
        yield table


def _ask(name: str, given: dict[str, Any]) -> None:
    with _answer(name, given) as table:
        show(name, table, given["form"])


def _judge(name: str, given: dict[str, Any], shown: Sequence[str]) -> None:
    with _answer(name, given) as table:
        records = table.records()
    show_verdicts(table.columns, records, shown, given["form"])
    if (given["fail"] or given["strict"]) and (cause := objection(records, strict=given["strict"])):
        raise Failure(f"the gate is shut: {cause}")


_common = options.together(parameters.data, parameters.sites, options.output_format)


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


@query.command(epilog="Example: collector query regressions --since 7d --fail")
@click.option("--all", "everything", is_flag=True, help="Every verdict, not only the bad ones.")
@options.together(parameters.gate, parameters.results, _common)
def regressions(everything: bool, **given: Any) -> None:
    """What each change of driver in the history did, worst first."""
    _judge(
        "regressions", given | {"brief": not everything}, VERDICTS if everything else BAD_VERDICTS
    )


@query.command(epilog="Example: collector query drivers --base 550.10 --new 560.35 --fail")
@click.option("--all", is_flag=True, hidden=True, expose_value=False)
@options.together(parameters.sides, parameters.gate, parameters.results, _common)
def drivers(**given: Any) -> None:
    """Two drivers side by side, on all metrics. With neither: which drivers are where."""
    if given["base"] or given["new"]:
        _judge("drivers", given, VERDICTS)
    elif given["fail"] or given["strict"]:
        raise click.UsageError("A gate needs --base and --new.")
    else:
        _ask("drivers", given)


@query.command(epilog="Example: collector query outliers --type gpu")
@click.option("--fail", is_flag=True, help="Exit 1 if there is one that is not known.")
@options.together(parameters.threshold, parameters.results, _common)
def outliers(**given: Any) -> None:
    """Devices that trail their peers, fell from their own past, or began to fail."""
    with _answer("outliers", given) as table:
        records = table.records()
    show("outliers", table.of(table.columns, records), given["form"])
    if given["fail"] and (unknown := sum(not record["known"] for record in records)):
        raise Failure(f"the gate is shut: {unknown:,} outlying")


@query.command(epilog="Example: collector query acks")
@_common
def acks(**given: Any) -> None:
    """The findings that `collector ack` has marked as known."""
    _ask("acks", given)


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
    """Read-only SQL over results, runs, samples, hosts, devices, drivers, epochs and notes."""
    _ask("sql", given | {"sql": statement})
