import asyncio
import ctypes.util
import subprocess
import sys
from pathlib import Path

import pytest

from clfleet_agent.discovery import Discovery
from clfleet_agent.worker.fingerprint import identify
from clfleet_agent.workers import Workers
from clfleet_proto.identity import driver_id
from tests.support.drivers import POCL, installed, survey


@pytest.fixture(scope="module")
def pocl_library():
    script = "import sys; from clfleet_agent.linux.libraries import load; print(load(sys.argv[1]))"
    words = [sys.executable, "-c", script, POCL.read_text().strip()]
    return Path(subprocess.check_output(words, text=True).strip())


def icd(folder, name, library):
    (folder / name).write_text(f"{library}\r\n")
    return folder / name


def test_a_driver_registered_three_ways_is_one_driver(tmp_path, pocl_library):
    machine = survey(POCL, icd(tmp_path, "again.icd", pocl_library), pocl_library)
    assert ([f.target.device.name for f in machine.found], machine.problems) == (["cpu0"], [])
    parts = " ".join(machine.found[0].target.driver.parts)
    assert "libpocl" in parts
    assert "libLLVM" in parts
    assert not any(system in parts for system in ("libc.so", "libxml2", "libstdc++", "libudev"))


def test_broken_drivers_are_explained_and_hide_no_other(tmp_path, pocl_library):
    (tmp_path / "cut.so").write_bytes(pocl_library.read_bytes()[:30_000])
    machine = survey(
        icd(tmp_path, "truncated.icd", tmp_path / "cut.so"),
        icd(tmp_path, "missing.icd", "libgone.so"),
        icd(tmp_path, "other.icd", ctypes.util.find_library("m")),
        icd(tmp_path, "empty.icd", ""),
        POCL,
    )
    assert len(machine.found) == 1
    causes = {Path(problem.source).stem: problem.cause for problem in machine.problems}
    assert "Bus error" in causes["truncated"] or "does not load" in causes["truncated"]
    assert "libgone.so: cannot open shared object file" in causes["missing"]
    assert causes["other"] == "lists no device"
    assert "does not name a library" in causes["empty"]
    assert all(problem.cure for problem in machine.problems)


def test_a_driver_that_hangs_is_given_up_on(tmp_path):
    # Opening a pipe that nobody writes to never returns.
    subprocess.run(["mkfifo", tmp_path / "stuck.so"], check=True)
    discovery = Discovery(
        Workers(tmp_path / "cache", step_timeout_s=15),
        [icd(tmp_path, "a.icd", tmp_path / "stuck.so")],
    )
    (problem,) = asyncio.run(discovery.survey()).problems
    assert problem.cause == "no answer for 15 s"


def test_a_driver_that_lists_a_device_and_builds_nothing_is_found_out(tmp_path, monkeypatch):
    assert survey(POCL, exercise=True).found
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-Dkernel=@")
    machine = survey(POCL, cache=tmp_path, exercise=True)
    assert not machine.found
    assert "fails a trivial kernel" in machine.problems[0].cause


def test_a_fingerprint_without_a_build_id_ignores_only_the_install_path(tmp_path):
    def fingerprint(name, prefix, code):
        # An ELF header with no segments, and so no build id.
        header = bytearray(Path(sys.executable).resolve().read_bytes()[:64])
        header[32:48], header[56:58], header[60:64] = bytes(16), bytes(2), bytes(4)
        (tmp_path / name).write_bytes(
            header + b"\0" + f"{prefix}/share".encode().ljust(255, b"\0") + code
        )
        return identify(tmp_path / name, tmp_path)

    original = fingerprint("a.so", "/opt/conda", b"code")
    assert fingerprint("b.so", "/home/someone/envs/cl", b"code") == original
    assert fingerprint("a.so", "/opt/conda", b"other code") != original


@pytest.mark.heavy
def test_one_cpu_under_four_drivers_is_one_device():
    others = map(installed, ("intel-2026.2.1", "pocl-6.0", "pocl-7.1"))
    machine = survey(POCL, *others)
    targets = [found.target for found in machine.found]
    assert len({driver_id(target.driver) for target in targets}) == 4
    assert all(target.device == targets[0].device for target in targets)
    assert [len(machine.sibling_driver_ids(target)) for target in targets] == [0, 2, 2, 2]
