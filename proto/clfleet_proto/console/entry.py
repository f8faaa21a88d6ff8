"""Running a command line so that every expected failure is one line and an exit code."""

import os
import sys
from typing import NoReturn

import click

from clfleet_proto.console.text import printable
from clfleet_proto.errors import BadInput, Failure

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


def say(message: str) -> None:
    """Messages go to standard error, so that standard output holds rows alone."""
    click.echo(printable(message), err=True)


def log_to_stderr(*, quiet: bool = False) -> None:
    import logging

    # journald stamps each line itself.
    layout = "%(message)s" if quiet or "JOURNAL_STREAM" in os.environ else "%(asctime)s %(message)s"
    level = logging.WARNING if quiet else logging.INFO
    logging.basicConfig(level=level, format=layout, datefmt="%Y-%m-%d %H:%M:%S")


def run(command: click.Command, name: str) -> NoReturn:
    # gRPC reads these on import. Its fork handlers break subprocesses, and its log is noise.
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    try:
        sys.exit(command.main(prog_name=name, standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        where = error.ctx.command_path if error.ctx else name
        failure: Failure = BadInput(f"{error.format_message()} See `{where} --help`.")
    except click.Abort:
        sys.exit(130)
    except UnicodeEncodeError as error:
        failure = BadInput(f"{error.object[:80]!r} is not valid {error.encoding}; check the locale")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        failure = BadInput(f"{place}{error.strerror or error}; check the path, its owner and disk")
    except Failure as error:
        failure = error
    say(f"{name}: {failure}")
    sys.exit(failure.exit_code)
