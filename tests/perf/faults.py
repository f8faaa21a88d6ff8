"""A fleet under many faults, as root: python -m tests.perf.faults [FAULTS]

Beyond the short test, the agents are in a network namespace behind a link that is cut, both sides
have small disks that are really filled, a driver hangs, and frozen peers are timed. It makes its
own network and mount namespaces, so that it touches nothing of the machine's.
"""

import contextlib
import os
import pprint
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.drivers import FAULTY, KERNEL_CACHE, POCL
from tests.support.faults import Ordeal
from tests.support.processes import Lab, eventually


def shell(line):
    subprocess.run(line, shell=True, check=True)


class LongOrdeal(Ordeal):
    KINDS = (*Ordeal.KINDS, "cut_link")

    def set_up(self):
        lab = self.lab
        self.far = subprocess.Popen(["unshare", "--net", "sleep", "7200"])
        lab.processes.append(self.far)
        eventually(
            lambda: (
                Path(f"/proc/{self.far.pid}/ns/net").readlink()
                != Path("/proc/self/ns/net").readlink()
            )
        )
        self.enter = ["nsenter", f"--net=/proc/{self.far.pid}/ns/net"]
        shell(f"ip link set lo up && ip link add near type veth peer name far netns {self.far.pid}")
        shell("ip addr add 10.9.0.1/24 dev near && ip link set near up")
        shell(
            f"{' '.join(self.enter)} sh -c 'ip addr add 10.9.0.2/24 dev far && ip link set far up'"
        )
        self.disks = [lab.data, *(lab.folder / name for name in self.agents)]
        for disk in self.disks:
            shell(f"mkdir {disk} && mount -t tmpfs -o size=64m,mode=700 disk {disk}")
        lab.address = "10.9.0.1:7470"
        super().set_up()
        (self.signals / "hang").touch()
        self.done["hang_driver"] += 1

    def start_agent(self, name):
        return self.lab.agent(name, before=self.enter)

    def cut_link(self):
        shell("ip link set near down")
        self.a_while()
        self.a_while()
        shell("ip link set near up")

    def fill(self, disk):
        with contextlib.suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
            while True:
                ballast.write(bytes(2**20))
        time.sleep(3)
        (disk / "ballast").unlink()

    def fill_collectors_disk(self):
        self.fill(self.lab.data)

    def fill_agents_disk(self):
        self.fill(self.chance.choice(self.disks[1:]))

    def time_frozen_peers(self):
        """The collector must notice a frozen agent, and then an agent the frozen collector."""
        lab, (first, second, *_) = self.lab, self.agents
        lab.await_online(*self.agents)

        def seconds(process, noticed):
            began = time.monotonic()
            process.send_signal(signal.SIGSTOP)
            eventually(noticed)
            process.send_signal(signal.SIGCONT)
            return round(time.monotonic() - began)

        agent_s = seconds(
            self.agents[first],
            lambda: lab.rows("devices", "--host", first)[0]["agent"] == "offline",
        )
        complaints = lab.log(second).count("cannot reach")
        return agent_s, seconds(
            lab.daemon, lambda: lab.log(second).count("cannot reach") > complaints
        )


def main(folder, faults):
    (signals := folder / "signals").mkdir()
    os.environ.update(PYTHONPATH=str(FAULTY), FAULTY_FOLDER=str(signals), OCL_ICD_VENDORS=str(POCL))
    os.environ["CLFLEET_CACHE"] = str(KERNEL_CACHE)
    lab = Lab(folder)
    ordeal = LongOrdeal(lab, signals, ["ada", "bo", "cy"], seed=2)
    try:
        with lab:
            pprint.pp(ordeal.endure(faults))
            frozen = ordeal.time_frozen_peers()
            print("seconds to notice a frozen agent and a frozen collector:", frozen)
    finally:
        shell(f"umount -l {' '.join(map(str, ordeal.disks))}")


if __name__ == "__main__":
    if "IN_NAMESPACES" not in os.environ:
        command = ["unshare", "--net", "--mount", *sys.orig_argv]
        os.execvpe("unshare", command, os.environ | {"IN_NAMESPACES": "1"})
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 200)
