import os
import shutil
import tempfile
import time

import pytest
from hypothesis import HealthCheck, settings

from tests.support.drivers import FAULTY, KERNEL_CACHE, POCL

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    """No test sees the user's folders, nor any driver but the one that it asks for."""
    home = tempfile.mkdtemp(prefix="clfleet-tests-")
    config.add_cleanup(lambda: shutil.rmtree(home))
    os.environ.setdefault("REAL_HOME", os.environ.get("HOME", "/"))
    os.environ.pop("OCL_ICD_FILENAMES", None)
    os.environ.pop("COLUMNS", None)
    os.environ.update(
        CLFLEET_DATA=f"{home}/data",
        CLFLEET_STATE=f"{home}/state",
        CLFLEET_CACHE=str(KERNEL_CACHE),
        OCL_ICD_VENDORS=str(POCL),
        POCL_CACHE_DIR=str(KERNEL_CACHE / "in-process"),
        CLFLEET_TOLERATED_CORES="1000",
        # Far from the hour of the weekly schedule.
        TZ="UTC" if time.gmtime().tm_hour > 6 else "Etc/GMT+12",
        GRPC_ENABLE_FORK_SUPPORT="0",
        GRPC_VERBOSITY="NONE",
        # In the commands and daemons too.
        PYTHONWARNINGS="error::DeprecationWarning,error::FutureWarning",
    )


@pytest.fixture
def lab(tmp_path):
    from tests.support.processes import Lab

    with Lab(tmp_path) as made:
        yield made


@pytest.fixture
def store(tmp_path):
    from tests.support.stores import Store

    with Store(tmp_path / "data") as made:
        yield made


@pytest.fixture
def faulty(tmp_path, monkeypatch):
    """Adds the `faulty.*` benchmarks, and gives the folder through which they signal."""
    folder = tmp_path / "signals"
    folder.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(FAULTY))
    monkeypatch.setenv("FAULTY_FOLDER", str(folder))
    return folder
