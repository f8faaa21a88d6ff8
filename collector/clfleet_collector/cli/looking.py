"""`collector report` and `dashboard`."""

from pathlib import Path
from typing import Any
lazy from contextlib import closing

import click

from clfleet_collector.cli import parameters
from clfleet_proto.console import entry, options
lazy from clfleet_collector import client
lazy from clfleet_collector.web.report import render
lazy from clfleet_proto.files import require_place_for, write_durably


@click.command(
    epilog="Example: collector report bug.html --model '*H100*' --base 550.10 --new 560.35"
)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.together(parameters.results, parameters.sides, parameters.data, parameters.sites)
def report(file: Path, **given: Any) -> None:
    """Write the dashboard's views, with the evidence for each regression, as one HTML file."""
    require_place_for(file)
    question = parameters.question_of("", given)
    page = render(parameters.collector_of(given), question.selector, question.base, question.new)
    write_durably(file, page.encode(), private=False)
    entry.say(f"Wrote {file}.")


@click.command(epilog='Example: xdg-open "$(collector dashboard)"')
@parameters.data
def dashboard(**given: Any) -> None:
    """Print a link that signs you in to the running collector's dashboard."""
    with closing(client.serving_fleet(parameters.folder_of(given))) as remote:
        click.echo(remote.sign_in())
