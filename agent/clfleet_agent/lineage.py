"""What lets the collector tell this agent from a copy of it."""

import contextlib
import hashlib
import os
from pathlib import Path

from google.protobuf import json_format

from clfleet_agent.linux import hardware
from clfleet_agent.state import State
from clfleet_proto import membership
from clfleet_proto.errors import BadInput
from clfleet_proto.v1.fleet_pb2 import Lineage

_FILE_NAME = "lineage.json"
_TOKENS_KEPT = 64


def _marks() -> list[str]:
    return sorted(
        hashlib.sha256(mark.encode()).hexdigest()[:16] for mark in hardware.serial_marks()
    )


def _load(state: State) -> Lineage:
    with contextlib.suppress(FileNotFoundError, json_format.ParseError, UnicodeDecodeError):
        return json_format.Parse((state.folder / _FILE_NAME).read_bytes(), Lineage())
    return Lineage()


def _original_remains(state: State, earlier: Lineage) -> bool:
    original = State(Path(earlier.folder or state.folder))
    with contextlib.suppress(OSError, BadInput):
        theirs, ours = original.membership(), state.membership()
        if theirs and ours and not original.folder.samefile(state.folder):
            return theirs.member_id == ours.member_id
    return False


def advance(state: State) -> Lineage:
    """For this start of the agent. A token is on the disk before the collector hears it."""
    lineage = _load(state)
    lineage.copied = _original_remains(state, lineage)
    onward = Lineage(
        tokens=[*lineage.tokens[-_TOKENS_KEPT:], int.from_bytes(os.urandom(8))],
        starts=lineage.starts + 1,
        hardware=lineage.hardware or _marks(),
        folder=lineage.folder if lineage.copied else str(state.folder),
        copied=lineage.copied,
    )
    with contextlib.suppress(OSError):
        membership.save(onward, state.folder / _FILE_NAME)
        lineage = onward
    lineage.hardware[:] = _marks()
    return lineage


def begin(state: State) -> None:
    """After a join. A copy sets aside the spool that it came with, which is the original's."""
    earlier, marks = _load(state), _marks()
    elsewhere = earlier.hardware and marks and not set(earlier.hardware) & set(marks)
    moved = earlier.folder not in ("", str(state.folder)) and Path(earlier.folder).exists()
    if (elsewhere or moved) and state.spool_folder.exists():
        state.spool_folder.rename(state.folder / f"spool-of-the-original-{os.urandom(3).hex()}")
    membership.save(Lineage(hardware=marks, folder=str(state.folder)), state.folder / _FILE_NAME)
