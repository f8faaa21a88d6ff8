"""The agent's state folder."""

import os
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from platformdirs import user_state_path

from clfleet_proto import membership
from clfleet_proto.errors import BadInput
from clfleet_proto.files import try_lock
from clfleet_proto.v1.fleet_pb2 import Membership

SYSTEM_FOLDER = Path("/var/lib/clfleet/agent")


@dataclass(frozen=True)
class State:
    folder: Path

    @classmethod
    def at(cls, folder: Path | None) -> State:
        """The default has the hostname in it, since the nodes of a cluster share a home folder."""
        return cls((folder or user_state_path("clfleet") / socket.gethostname()).absolute())

    @classmethod
    def serving(cls, folder: Path | None) -> State:
        """As `at`, but the machine's system service goes before the user's own folder."""
        return cls.at(folder or (SYSTEM_FOLDER if os.path.lexists(SYSTEM_FOLDER) else None))

    @property
    def pause_file(self) -> Path:
        return self.folder / "paused"

    @property
    def spool_folder(self) -> Path:
        return self.folder / "spool"

    @property
    def cache_folder(self) -> Path:
        return Path(os.environ.get("CLFLEET_CACHE") or self.folder / "cache").absolute()

    def membership(self) -> Membership | None:
        return membership.load(self.folder / membership.FILE_NAME)

    def remember(self, member: Membership) -> None:
        membership.save(member, self.folder / membership.FILE_NAME)

    def lock(self) -> IO[bytes]:
        if lock := try_lock(self.folder / "lock"):
            return lock
        raise BadInput(f"another agent is using {self.folder}; stop it, or give another --state")
