"""The two commands, run as users run them."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

BIN = Path(sys.executable).parent
PATIENCE_S = int(os.environ.get("TEST_PATIENCE_S", "500"))
CHEAP = ("--metric", "launch.roundtrip")


def command(*words, check=True, env=None, stdin=None, bin=BIN):
    ended = subprocess.run(
        [str(bin / words[0]), *map(str, words[1:])],
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        env={**os.environ, **(env or {})},
        input=stdin,
    )
    assert "Traceback" not in ended.stderr, ended.stderr
    assert not check or ended.returncode == 0, ended.stderr
    return ended


def refusal(*words, code, **options):
    """The one line that a bad call gets."""
    ended = command(*words, check=False, **options)
    assert (ended.returncode, ended.stdout) == (code, ""), ended.stderr
    (line,) = ended.stderr.splitlines()
    return line


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def free_port(but=""):
    """Below the range that the kernel hands out, so that it stays free across a restart."""
    for port in range(20000 + os.getpid() % 500 * 20, 32000):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            if not but.endswith(f":{port}"):
                return port
    raise AssertionError("no free port")


class Lab:
    """A collector and its agents on loopback. Every process that it started ends with it."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.data = folder / "data"
        self.address = f"127.0.0.1:{free_port()}"
        self.processes = []
        self.closers = []
        self.daemon = None

    def __enter__(self):
        return self

    def start(self, name, *words, env=None, before=()):
        with (
            (self.folder / f"{name}.err").open("a") as err,
            (self.folder / f"{name}.out").open("a") as out,
        ):
            process = subprocess.Popen(
                [*before, str(BIN / words[0]), *map(str, words[1:])],
                stdout=out,
                stderr=err,
                env={**os.environ, **(env or {})},
            )
        self.processes.append(process)
        return process

    def log(self, name):
        return (self.folder / f"{name}.err").read_text()

    def serve(self, *options, before=()):
        words = ("collector", "serve", "--data", self.data, "--listen", self.address, *options)
        starts = self.log("collector").count("ready;") if self.daemon else 0
        self.daemon = self.start("collector", *words, before=before)
        eventually(
            lambda: self.log("collector").count("ready;") > starts or self.daemon.poll() is not None
        )
        assert self.daemon.poll() is None, self.log("collector")
        return self

    def stop(self):
        self.daemon.terminate()
        assert self.daemon.wait(PATIENCE_S) == 0

    def collector(self, *words, **options):
        return command("collector", *words, "--data", self.data, **options)

    def refusal(self, *words, code=2, **options):
        return refusal("collector", *words, "--data", self.data, code=code, **options)

    def dashboard(self):
        """A function from a path to its page."""
        site, _, token = self.collector("dashboard").stdout.strip().partition("/?token=")

        def fetch(path):
            request = urllib.request.Request(
                site + path, None, {"Authorization": f"Bearer {token}"}
            )
            with urllib.request.urlopen(request, timeout=PATIENCE_S) as response:
                return response.read().decode()

        return fetch

    def run(self, *words, **options):
        """Forced, since other tests are using the CPU."""
        return self.collector("run", "--force", *words, **options)

    def rows(self, *words):
        return json.loads(self.collector("query", *words, "--format", "json").stdout)

    def invite(self, *words):
        return self.collector("invite", *words).stdout.strip()

    def join(self, name, *words, string=None, baseline=False):
        state = self.folder / name
        command(
            "agent",
            "join",
            string or self.invite(),
            "--state",
            state,
            "--name",
            name,
            *words,
            *["--no-baseline"] * (not baseline),
        )
        return state

    def agent(self, name, *words, **options):
        return self.start(name, "agent", "serve", "--state", self.folder / name, *words, **options)

    def await_online(self, *names):
        eventually(
            lambda: (
                {r["host"] for r in self.rows("devices") if r["agent"] == "online"} >= set(names)
            )
        )

    def __exit__(self, *_):
        for close in self.closers:
            close()
        for process in self.processes:
            process.kill()
            process.wait()
        for log in self.folder.glob("*.err"):
            assert "Traceback" not in log.read_text(), log.read_text()


@contextmanager
def temporary_lab():
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        yield lab
