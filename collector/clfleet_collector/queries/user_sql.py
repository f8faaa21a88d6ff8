"""Users' SQL, run in a process of its own.

Inside one process DuckDB can be neither stopped in time nor kept from writing, so the limits are
the operating system's and the file is opened read-only.
"""

import json
import subprocess
import sys
from pathlib import Path

from clfleet_proto.errors import BadInput
from clfleet_proto.table import Table

TIME_LIMIT_S = 30
MEMORY_LIMIT_BYTES = 2 * 2**30
ANSWER_LIMIT_BYTES = 64 * 2**20
OVER_MEMORY = f"the query needs more than {MEMORY_LIMIT_BYTES >> 30} GiB of memory; narrow it"


def run(sql: str, results_file: Path, time_limit_s: float = TIME_LIMIT_S) -> Table:
    """If this process has the file open for writing, it must keep it still."""
    command = [sys.executable, "-P", "-m", f"{__package__}.sandbox", str(results_file)]
    try:
        ended = subprocess.run(
            command, input=sql.encode(), capture_output=True, timeout=time_limit_s, check=False
        )
    except subprocess.TimeoutExpired:
        raise BadInput(f"the query ran past the limit of {time_limit_s:g} s; narrow it") from None
    if ended.returncode:
        raise BadInput(
            f"the query was ended (code {ended.returncode}), perhaps because {OVER_MEMORY}"
        )
    head, *lines = map(json.loads, ended.stdout.splitlines())
    last = lines[-1] if lines else head
    if isinstance(last, str):
        raise BadInput(last)
    return Table(head, lines)
