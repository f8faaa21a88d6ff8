"""Running a command line so that every expected failure is one line and an exit code."""

import io
import os
import sys
from typing import NoReturn
lazy import logging

import click

from clfleet_proto.console.text import printable
from clfleet_proto.errors import BadInput, Failure

SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
INTERRUPTED = 130


def say(message: str) -> None:
    """Messages go to standard error, so that standard output holds rows alone."""
    click.echo(printable(message), err=True)


def log_to_stderr(*, quiet: bool = False) -> None:
    # journald stamps each line itself, and reads its priority from its start.
    layout = (
        "<%(priority)d>%(message)s" if "JOURNAL_STREAM" in os.environ else "%(asctime)s %(message)s"
    )

    def tidy(record: logging.LogRecord) -> bool:
        # One line, whatever a driver or an agent put in it.
        record.msg, record.args = printable(record.getMessage()), None
        record.priority = {logging.INFO: 6, logging.WARNING: 4}.get(record.levelno, 3)
        return True

    handler = logging.StreamHandler()
    handler.addFilter(tidy)
    handler.setFormatter(logging.Formatter("%(message)s" if quiet else layout, "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.WARNING if quiet else logging.INFO, handlers=[handler])
    # A full disk must not fill the log with complaints about the log.
    logging.raiseExceptions = False


def run(command: click.Command, name: str) -> NoReturn:
    # gRPC reads these on import. Its fork handlers break subprocesses, and its log is noise.
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Rows are UTF-8 under any locale, so that `import` reads them back.
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        sys.exit(command.main(prog_name=name, standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        where = error.ctx.command_path if error.ctx else name
        failure: Failure = BadInput(f"{error.format_message()} See `{where} --help`.")
    except click.Abort:
        sys.exit(INTERRUPTED)
    except UnicodeEncodeError as error:
        failure = BadInput(f"{error.object[:80]!r} is not valid {error.encoding}; check the locale")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        failure = BadInput(f"{place}{error.strerror or error}; check the path, its owner and disk")
    except Failure as error:
        failure = error
    say(f"{name}: {failure}")
    sys.exit(failure.exit_code)
