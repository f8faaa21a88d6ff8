"""Fresh environments, made from a copy of the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import command, refusal

pytestmark = pytest.mark.heavy
CHECKOUT = Path(__file__).parents[2]
LOCAL = ("collector", "run", "--local", "--format", "json", "--metric")


def shell(*words, cwd, env=None):
    ended = subprocess.run(
        words, cwd=cwd, env={**os.environ, **(env or {})}, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    return ended


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("CLFLEET_DATA", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    ignored = shutil.ignore_patterns(".*", "__pycache__", "dist", "tests")
    return shutil.copytree(CHECKOUT, tmp_path / "source", ignore=ignored)


def test_a_wheel_and_then_a_git_url_work_outside_the_checkout(source, tmp_path):
    def pip(*words):
        shell(bin / "python", "-m", "pip", *words, cwd=tmp_path)

    bin = tmp_path / "venv/bin"
    shell(sys.executable, "-m", "build", "--outdir", tmp_path, source, cwd=tmp_path)
    shell(sys.executable, "-m", "venv", bin.parent, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    pip("install", "--no-compile", wheel)
    assert "cpu0" in command("agent", "devices", bin=bin).stdout
    assert "[collector]" in refusal("collector", "query", code=2, bin=bin)
    pip("install", "--no-compile", f"{wheel}[collector]")
    command(*LOCAL, "memory.copy", bin=bin)

    pip("uninstall", "-y", "clfleet")
    for words in (
        ("init",),
        ("add", "."),
        ("-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m", "t"),
    ):
        shell("git", *words, cwd=source)
    pip(
        "install",
        f"clfleet[collector] @ git+file://localhost{source}",
        source / "docs/example-benchmark",
    )
    shutil.rmtree(source)
    command(*LOCAL, "lab.saxpy", bin=bin)
    rows = json.loads(command("collector", "query", "results", "--format", "json", bin=bin).stdout)
    assert [(row["metric"], row["status"]) for row in rows] == [
        ("memory.copy", "ok"),
        ("lab.saxpy", "ok"),
    ]


def test_the_quickstart_sets_up_once_and_adds_to_one_history(source, tmp_path):
    first, second = (
        shell(source / "deploy/quickstart.sh", cwd=tmp_path, env={"PYTHON": sys.executable})
        for _ in "12"
    )
    assert "installing clfleet" in first.stderr
    assert "installing" not in second.stderr
    assert "making" not in second.stderr
    assert all("compute.fp32" in ended.stdout for ended in (first, second))
    words = ("collector", "query", "history", "--metric", "compute.fp32", "--format", "json")
    rows = json.loads(command(*words, bin=source / ".venv/bin").stdout)
    assert len(rows) == 2
    assert rows[0]["device_id"] == rows[1]["device_id"]
