"""Reaching a data folder's collector: through its daemon if it has one, else directly.

DuckDB allows one process, hence the two ways. Each imports only its own half of the libraries.
"""

import time

from clfleet_collector.folder import DataFolder
from clfleet_proto import membership
from clfleet_proto.errors import BadInput, Unreachable
from clfleet_proto.files import make_private_folder
lazy from clfleet_collector.direct import Direct, try_direct
lazy from clfleet_collector.remote import Remote

# A daemon that is starting may have a long log to replay, or a migration to make.
_START_PATIENCE_S = 120
_POLL_S = 0.05


def running(folder: DataFolder) -> Remote | None:
    """The collector that the folder is logged in to, or that serves it."""
    if login := membership.load(folder.login_file):
        return Remote(login.access)
    deadline = time.monotonic() + _START_PATIENCE_S
    while folder.is_served():
        if endpoint := folder.endpoint():
            return Remote(endpoint.access, temporary=endpoint.temporary)
        if time.monotonic() > deadline:
            raise Unreachable(f"a process holds {folder.path} and does not serve it; see its log")
        time.sleep(_POLL_S)
    return None


def serving_fleet(folder: DataFolder) -> Remote:
    """For what needs agents."""
    remote = running(folder)
    if remote and not remote.temporary:
        return remote
    if remote:
        remote.close()
    raise Unreachable(
        f"no collector serves {folder.path}; start `collector serve`, "
        "or measure this machine with `collector run --local`"
    )


def connect(folder: DataFolder, *, create: bool = False) -> Remote | Direct:
    """For what works with or without a daemon."""
    while True:
        if remote := running(folder):
            return remote
        if create:
            make_private_folder(folder.path)
        elif not folder.results_file.exists():
            raise BadInput(
                f"there is no store in {folder.path}; give --data, or make one with "
                "`collector run --local` or `collector serve`"
            )
        if direct := try_direct(folder):
            return direct
        time.sleep(_POLL_S)
