"""Results in and out: `import`, `export`, `backup`, `restore`, `publish` and `prune`."""

import re
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from clfleet_collector.cli import parameters
from clfleet_proto.console import entry, options
from clfleet_proto.console.text import counted
from clfleet_proto.errors import BadInput, Unreachable
from clfleet_proto.vocabulary import EXPORT_FORMATS, MAX_IMPORT_BYTES
lazy from clfleet_collector import client
lazy from clfleet_collector.backup import restore as unpack
lazy from clfleet_collector.sites import publishing
lazy from clfleet_proto.files import require_place_for, write_durably
lazy from clfleet_proto.v1.admin_pb2 import ExportRequest, ImportOptions, Order

_SUFFIXES = {f".{form}": form for form in EXPORT_FORMATS} | {".ndjson": "jsonl"}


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
            entry.say(f"Wrote {file}.")


@click.command(epilog="Example: collector backup /backups/clfleet.tar")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@parameters.data
def backup(file: Path, **given: Any) -> None:
    """Write results, credentials and keys to one private file, while serving or not."""
    require_place_for(file)
    with closing(client.connect(parameters.folder_of(given))) as collector:
        write_durably(file, collector.backup())
    entry.say(f"Wrote {file}. It holds the collector's keys: keep it secret.")


@click.command(epilog="Example: collector restore /backups/clfleet.tar")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@parameters.data
def restore(file: Path, **given: Any) -> None:
    """Unpack a backup into a data folder that has no store."""
    unpack(file, folder := parameters.folder_of(given))
    entry.say(
        f"Restored {folder.path}. Start `collector serve`; agents resend what the backup lacks."
    )


@click.command(epilog="Example: collector publish /mnt/shared/clfleet --site oslo --every 1h")
@click.argument(
    "shared", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--site", required=True, help="This collector's name among the others.")
@options.duration("--every", "0s", "Go on, at this interval. 0s is once.")
@parameters.data
def publish(shared: Path, site: str, every: int, **given: Any) -> None:
    """Add new results to a folder of Parquet files that several sites share, for --sites."""
    if not re.fullmatch(r"[A-Za-z][\w.-]{0,39}", site, re.ASCII):
        raise click.BadParameter(
            "use up to 40 letters, digits and -_., a letter first.", param_hint="--site"
        )
    while True:
        try:
            runs = publishing.publish(parameters.folder_of(given), shared, site)
            entry.say(f"Published {counted(runs, 'run')}.")
        except (Unreachable, OSError) as error:
            if not every:
                raise
            entry.say(f"{error} (will try again)")
        if not every:
            return
        try:
            time.sleep(every)
        except KeyboardInterrupt:
            return


@click.command(epilog="Example: collector prune --samples-before 52w")
@click.option(
    "--samples-before", "before_ms", metavar="TIME", required=True, callback=parameters.moment
)
@parameters.data
def prune(before_ms: int, **given: Any) -> None:
    """Delete the raw samples of old runs. Their results stay, and no verdict changes."""
    with closing(client.connect(parameters.folder_of(given))) as collector:
        ((count,),) = collector.manage(Order(prune_samples_before_unix_ms=before_ms)).rows
    entry.say(f"Deleted the raw samples of {counted(count, 'result')}.")
