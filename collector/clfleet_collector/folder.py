"""The data folder: where it is, what is in it, and who holds it."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

from platformdirs import user_data_path

from clfleet_proto import membership
from clfleet_proto.errors import BadInput
from clfleet_proto.files import try_lock, write_durably
from clfleet_proto.v1.fleet_pb2 import Access

SYSTEM_FOLDER = Path("/var/lib/clfleet/collector")


class Endpoint(NamedTuple):
    """How commands on this machine reach the process that serves the folder."""

    access: Access
    pid: int
    # It serves one `collector run --local`, and no fleet.
    temporary: bool


@dataclass(frozen=True)
class DataFolder:
    path: Path

    @classmethod
    def own(cls, given: Path | None) -> DataFolder:
        return cls((given or user_data_path("clfleet")).absolute())

    @classmethod
    def find(cls, given: Path | None) -> DataFolder:
        """The given one, else a login, else the system service's, else the user's own."""
        own = cls.own(given)
        if given or own.login_file.exists() or not os.path.lexists(SYSTEM_FOLDER):
            return own
        if not os.access(SYSTEM_FOLDER, os.R_OK | os.W_OK | os.X_OK):
            raise BadInput(
                f"the system's collector keeps {SYSTEM_FOLDER} private; run this as its user, "
                "use `collector login`, or give a --data folder of your own"
            )
        return cls(SYSTEM_FOLDER)

    @property
    def results_file(self) -> Path:
        return self.path / "results.duckdb"

    @property
    def control_file(self) -> Path:
        return self.path / "control.sqlite"

    @property
    def memos_file(self) -> Path:
        return self.path / "memos.sqlite"

    @property
    def authority_file(self) -> Path:
        return self.path / "authority.pem"

    @property
    def login_file(self) -> Path:
        return self.path / membership.FILE_NAME

    @property
    def scratch(self) -> Path:
        return self.path / "scratch"

    @property
    def _endpoint_file(self) -> Path:
        return self.path / "endpoint.json"

    def try_lock(self, *, shared: bool) -> IO[bytes] | None:
        """Commands that read share the folder; a daemon has it alone."""
        lock = try_lock(self.path / "lock", shared=shared)
        if lock:
            # Whoever left this is dead.
            self.withdraw()
        return lock

    def is_served(self) -> bool:
        if not (self.path / "lock").exists():
            return False
        if lock := self.try_lock(shared=True):
            lock.close()
        return lock is None

    def publish(self, endpoint: Endpoint) -> None:
        fields = endpoint._asdict() | {"access": endpoint.access.SerializeToString().hex()}
        write_durably(self._endpoint_file, json.dumps(fields).encode())

    def withdraw(self) -> None:
        self._endpoint_file.unlink(missing_ok=True)

    def endpoint(self) -> Endpoint | None:
        """Meaningful only while another process holds the lock."""
        try:
            fields = json.loads(self._endpoint_file.read_bytes())
        except FileNotFoundError:
            return None
        return Endpoint(**fields | {"access": Access.FromString(bytes.fromhex(fields["access"]))})
