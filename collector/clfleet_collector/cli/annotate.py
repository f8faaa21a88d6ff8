"""`collector ack` and `note`."""

import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import click

from clfleet_collector.cli import parameters
from clfleet_proto.console import entry, options
from clfleet_proto.console.text import some_of
lazy from clfleet_collector import client
lazy from clfleet_proto.console import output
lazy from clfleet_proto.v1.admin_pb2 import AckRequest, NoteRequest

_HOSTS_NAMED = 10


@click.command(epilog="Example: collector ack 3f9c01ab --why 'reported to the vendor'")
@click.argument("findings", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every present finding.")
@click.option("--why", default="", help="Kept with it, for `collector query acks`.")
@click.option("--remove", is_flag=True, help="Take it back.")
@options.together(parameters.results, parameters.sides, parameters.threshold)
@options.together(parameters.data, options.output_format)
def ack(findings: Sequence[str], everything: bool, why: str, remove: bool, **given: Any) -> None:
    """Mark findings as known, by id or by selectors: no gate or alert until they get worse."""
    question = parameters.question_of("drivers" * bool(given["base"] or given["new"]), given)
    if not (findings or everything or question.name or question.selector.ListFields()):
        raise click.UsageError("Name findings by id, choose them with selectors, or give --all.")
    request = AckRequest(question=question, findings=findings, why=why, remove=remove)
    with closing(client.connect(parameters.folder_of(given))) as collector:
        table = collector.acknowledge(request)
    output.write(table, given["form"], table.columns)


@click.command(epilog="Example: collector note node7 'new power supply' --baseline")
@click.argument("words", metavar="[HOST] TEXT", nargs=-1, required=True)
@parameters.hosts
@click.option("--time", "unix_ms", metavar="TIME", callback=parameters.moment, help="Default: now.")
@click.option("--baseline", is_flag=True, help="Compare no later run with an earlier one.")
@click.option("--remove", is_flag=True, help="Remove the notes that have this text.")
@parameters.data
def note(
    words: Sequence[str], unix_ms: int | None, baseline: bool, remove: bool, **given: Any
) -> None:
    """Record an event on hosts, to be shown in their history."""
    if not (given["hosts"] or given["labels"]):
        given["hosts"], words = words[:1], words[1:]
    if not (text := " ".join(words).strip()):
        raise click.UsageError("Give a host, and then the text.")
    unix_ms = time.time_ns() // 10**6 if unix_ms is None else unix_ms
    selector = parameters.selector_of(given)
    request = NoteRequest(
        selector=selector, unix_ms=unix_ms, text=text, baseline=baseline, remove=remove
    )
    with closing(client.connect(parameters.folder_of(given))) as collector:
        hosts = [row[0] for row in collector.add_note(request).rows]
    entry.say(f"{'Removed from' if remove else 'Noted on'} {some_of(hosts, _HOSTS_NAMED)}.")
