"""`collector report` and `dashboard`."""

from pathlib import Path
from typing import Any

import click

from clfleet_collector.cli import parameters
from clfleet_proto.console import entry, options


@click.command(
    epilog="Example: collector report bug.html --model '*H100*' --base 550.10 --new 560.35"
)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@options.together(parameters.results, parameters.sides, parameters.data, parameters.sites)
def report(file: Path, **given: Any) -> None:
    """Write the dashboard's views, with the evidence for each regression, as one HTML file."""
    from clfleet_collector.web.report import render
    from clfleet_proto.files import require_place_for, write_durably

    require_place_for(file)
    question = parameters.question_of("", given)
    page = render(parameters.collector_of(given), question.selector, question.base, question.new)
    write_durably(file, page.encode(), private=False)
    entry.say(f"Wrote {file}.")


@click.command(epilog='Example: xdg-open "$(collector dashboard)"')
@parameters.data
def dashboard(**given: Any) -> None:
    """Print a link that signs you in to the running collector's dashboard."""
    from contextlib import closing

    from clfleet_collector import client

    with closing(client.serving_fleet(parameters.folder_of(given))) as remote:
        click.echo(remote.sign_in())
