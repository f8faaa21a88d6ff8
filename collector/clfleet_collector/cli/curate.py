"""`collector import`, `export`, `ack` and `note`."""

import sys
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from clfleet_collector.cli import parameters
from clfleet_proto.console import entry, options
from clfleet_proto.console.text import counted, some_of
from clfleet_proto.errors import BadInput
from clfleet_proto.vocabulary import EXPORT_FORMATS, MAX_IMPORT_BYTES

_SUFFIXES = {f".{form}": form for form in EXPORT_FORMATS} | {".ndjson": "jsonl"}
_HOSTS_NAMED = 10


@click.command(
    "import", epilog="Example: collector import clpeak.log --host node7 --time 2026-11-30"
)
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--host", default="", help="For rows that name none, as clpeak's.")
@click.option("--time", default="", help="For rows that have none. UTC, unless it has an offset.")
@click.option("--dates", type=click.Choice(("dmy", "mdy")), help="If 01/02/2027 could be either.")
@click.option("--decimal", type=click.Choice((".", ",")), help="If 1,234 could be either.")
@click.option("--encoding", help="Of text that is neither UTF-8 nor UTF-16, such as cp1252.")
@parameters.data
def import_(files: Sequence[Path], **given: Any) -> None:
    """Store results from CSV, JSON, Parquet or clpeak's files: all of them, or none."""
    from clfleet_collector import client
    from clfleet_proto.v1.admin_pb2 import ImportOptions

    if sum(file.stat().st_size for file in files) > MAX_IMPORT_BYTES:
        raise BadInput(f"one import may have {MAX_IMPORT_BYTES >> 30} GiB; import it in parts")
    chosen = ImportOptions(
        **{name: given[name] for name in ImportOptions.DESCRIPTOR.fields_by_name}
    )
    with closing(client.connect(parameters.folder_of(given), create=True)) as collector:
        report = collector.import_files(files, chosen)
    for file, counts in zip(files, report.files, strict=True):
        again = f"; {counts.already_there:,} were there already" * bool(counts.already_there)
        entry.say(
            f"{file}: {counted(counts.results, 'result')} in {counted(counts.runs, 'run')}{again}."
        )


@click.command(epilog="Example: collector export results.parquet --since 2026-01-01")
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(EXPORT_FORMATS, case_sensitive=False),
    help="Default: by the file's name.",
)
@click.option("--no-samples", is_flag=True, help="Leave out the raw samples, most of the size.")
@options.together(parameters.results, parameters.data)
def export(file: Path, form: str | None, no_samples: bool, **given: Any) -> None:
    """Write the results table to FILE (or -), in a form that `import` reads back whole."""
    from clfleet_collector import client
    from clfleet_proto.files import require_place_for, write_durably
    from clfleet_proto.v1.admin_pb2 import ExportRequest

    to_output = str(file) == "-"
    if not (form := form or _SUFFIXES.get(file.suffix.lower(), "csv" * to_output)):
        raise BadInput(f"{file} does not tell its format; end it in {', '.join(_SUFFIXES)}")
    require_place_for(file)
    request = ExportRequest(
        selector=parameters.selector_of(given), format=form, without_samples=no_samples
    )
    with closing(client.connect(parameters.folder_of(given))) as collector:
        if to_output:
            sys.stdout.buffer.writelines(collector.export(request))
        else:
            write_durably(file, collector.export(request), private=False)


@click.command(epilog="Example: collector ack 3f9c01ab --why 'reported to the vendor'")
@click.argument("findings", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every present finding.")
@click.option("--why", default="", help="Kept with it, for `collector query acks`.")
@click.option("--remove", is_flag=True, help="Take it back.")
@options.together(parameters.results, parameters.sides, parameters.threshold)
@options.together(parameters.data, options.output_format)
def ack(findings: Sequence[str], everything: bool, why: str, remove: bool, **given: Any) -> None:
    """Mark findings as known, by id or by selectors: no gate or alert until they get worse."""
    from clfleet_collector import client
    from clfleet_proto.console import output
    from clfleet_proto.v1.admin_pb2 import AckRequest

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
    from clfleet_collector import client
    from clfleet_proto.v1.admin_pb2 import NoteRequest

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


@click.command(epilog="Example: collector backup /backups/clfleet.tar")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@parameters.data
def backup(file: Path, **given: Any) -> None:
    """Write results, credentials and keys to one private file, while serving or not."""
    from clfleet_collector import client
    from clfleet_proto.files import require_place_for, write_durably

    require_place_for(file)
    with closing(client.connect(parameters.folder_of(given))) as collector:
        write_durably(file, collector.backup())
    entry.say(f"Wrote {file}. It holds the collector's keys: keep it secret.")


@click.command(epilog="Example: collector restore /backups/clfleet.tar")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@parameters.data
def restore(file: Path, **given: Any) -> None:
    """Unpack a backup into a data folder that has no store."""
    from clfleet_collector.backup import restore

    restore(file, folder := parameters.folder_of(given))
    entry.say(
        f"Restored {folder.path}. Start `collector serve`; agents resend what the backup lacks."
    )
