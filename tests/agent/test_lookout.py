import asyncio
import os
from dataclasses import replace

from clfleet_agent.discovery import Discovery
from clfleet_agent.linux import hardware, load, upgrades
from clfleet_agent.lookout import Lookout
from clfleet_agent.neighbours import Neighbours, pause
from clfleet_agent.state import State
from clfleet_agent.workers import Workers
from tests.support.drivers import KERNEL_CACHE, PATIENT_S, POCL, survey


def neighbours(folder, command=""):
    return Neighbours(State(folder), Workers(KERNEL_CACHE, PATIENT_S), command)


def test_a_change_to_any_file_of_a_driver_unsettles_it(tmp_path):
    machine = survey(POCL)
    assert {"libpocl", "libLLVM"} <= {file.name[:7] for file in machine.files}
    (part := tmp_path / "libcompiler.so").write_text("1")
    machine = replace(machine, files=machine.files | {part})
    near = neighbours(tmp_path)
    lookout = Lookout(Discovery(near.workers, [POCL]), near, machine, PATIENT_S)
    assert not lookout.is_unsettled()
    part.write_text("22")
    assert lookout.is_unsettled()


def test_a_package_manager_at_work_is_seen(tmp_path):
    (lock := tmp_path / "var/lib/dpkg/lock").parent.mkdir(parents=True)
    (tmp_path / "proc").mkdir()
    with lock.open("w") as file:
        stat = os.fstat(file.fileno())
        assert not upgrades.packages_are_changing(tmp_path)
        place = f"{os.major(stat.st_dev):02x}:{os.minor(stat.st_dev):02x}:{stat.st_ino}"
        (tmp_path / "proc/locks").write_text(f"1: POSIX  ADVISORY  WRITE 7 {place} 0 EOF\n")
        assert upgrades.packages_are_changing(tmp_path)


def test_a_busy_command_that_cannot_tell_means_busy(tmp_path):
    def answer(command):
        return asyncio.run(neighbours(tmp_path, command).machine_in_use())

    assert answer("false") == ""
    assert "in use" in answer("echo job | grep -q .")
    assert "exit code 127" in answer("no-such-scheduler 2>/dev/null")


def test_a_pause_ends_by_itself(tmp_path):
    pause(State(tmp_path), "lunch", 10**6)
    assert neighbours(tmp_path).paused().endswith("Z: lunch")
    pause(State(tmp_path), "", -5)
    assert neighbours(tmp_path).paused() == ""


def test_use_of_the_cpu_leaves_out_waiting_theft_and_other_cpus():
    stat = "cpu  9 9 9 9 9 9 9 9\ncpu0 1 2 4 800 900 8 16 700\ncpu1 50 0 0 0 0 0 0 0\nintr 5"
    assert load.busy_ticks(stat, {0}) == 31


def test_an_amd_cards_sensors(tmp_path):
    card = tmp_path / "sys/bus/pci/devices/a"
    files = {
        "hwmon/h/power1_cap": "225000000",
        "ras/umc_err_count": "ue: 2\nce: 9",
        "current_link_width": "8",
    }
    for name, text in files.items():
        (card / name).parent.mkdir(parents=True, exist_ok=True)
        (card / name).write_text(text)
    found = {key: value for key, value in hardware.sensors("a", tmp_path).items() if value}
    assert found == {"power_limit_w": "225", "memory_errors": "2", "pcie_width": "8"}
