"""A status line on standard error, for work that takes a while."""

import shutil
import sys
import time

from clfleet_proto.console.entry import say
from clfleet_proto.console.text import printable

_BAR_WIDTH = 20
_LOG_INTERVAL_S = 10


class StatusLine:
    """Redrawn in place on a terminal; elsewhere a plain line now and then."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._logged_at = time.monotonic()

    def show(self, fraction: float, text: str) -> None:
        if self._live:
            bar = ("#" * round(fraction * _BAR_WIDTH)).ljust(_BAR_WIDTH, "-")
            line = printable(f"[{bar}] {fraction:4.0%} {text}")
            self._draw(line[: shutil.get_terminal_size().columns - 1])
        elif time.monotonic() - self._logged_at >= _LOG_INTERVAL_S:
            self._logged_at = time.monotonic()
            say(f"{fraction:4.0%} {text}")

    def say(self, message: str) -> None:
        """Print a line that stays."""
        self.clear()
        say(message)

    def clear(self) -> None:
        if self._live:
            self._draw("")

    @staticmethod
    def _draw(line: str) -> None:
        sys.stderr.write(f"\r\x1b[K{line}")
        sys.stderr.flush()
