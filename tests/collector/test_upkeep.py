"""Commands that copy or thin out a store."""

import stat
import subprocess
import sys

import psutil
import pytest

from clfleet_collector.folder import DataFolder
from tests.support import histories
from tests.support.processes import eventually
from tests.support.scripted import ScriptedAgent
from tests.support.stores import Store, run


@pytest.mark.parametrize("served", [True, False])
def test_a_backup_is_private_and_restores_whole(lab, tmp_path, served):
    agent = ScriptedAgent(lab.serve(), "a").connect()
    eventually(lambda: lab.rows("jobs")[0]["state"] == "done")
    before = [lab.rows(*words) for words in (["compare"], ["jobs"], ["sql", "FROM epochs"])]
    if not served:
        lab.stop()
    lab.collector("backup", file := tmp_path / "backup.tar")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "holds a store" in lab.refusal("restore", file)
    lab.stop()
    lab.data = tmp_path / "restored"
    (tmp_path / "torn.tar").write_bytes(file.read_bytes()[:-300_000])
    assert "cut short" in lab.refusal("restore", tmp_path / "torn.tar")
    lab.collector("restore", file)
    assert [lab.rows(*words) for words in (["compare"], ["jobs"], ["sql", "FROM epochs"])] == before
    assert not [f for f in lab.data.rglob("*") if f.stat().st_mode & 0o077]
    agent.leave()
    lab.serve()
    agent.connect()
    lab.run()
    assert len(lab.rows("results")) == 12


def test_pruning_takes_old_samples_and_nothing_else(lab):
    with Store(lab.data) as store:
        store.add("a", *(run(days_ago=days) for days in (400, 380, 2)))
    before = lab.rows("results")
    assert "of 2 results" in lab.collector("prune", "--samples-before", "52w").stderr
    assert lab.rows("results") == before
    assert lab.rows("sql", "SELECT run_id FROM samples") == [{"run_id": before[-1]["run_id"]}]


@pytest.mark.parametrize("served", [True, False])
def test_an_export_that_is_terminated_leaves_no_file(lab, served):
    histories.make(lab.data, devices=120, weeks=52)
    if served:
        lab.serve()
    (out := lab.folder / "out").mkdir()
    export = lab.start("export", "collector", "export", out / "all.csv", "--data", lab.data)
    eventually(lambda: any(file.stat().st_size for file in out.iterdir()))
    export.terminate()
    assert export.wait() == 130
    assert list(out.iterdir()) == []
    eventually(
        lambda: not [file for file in DataFolder(lab.data).scratch.rglob("*") if file.is_file()]
    )


ENDLESS = """
import duckdb
from clfleet_collector.cli.main import collector, main

@collector.command()
def endless():
    # A further thread could take up the statement, and the exit would wait for its end.
    connection = duckdb.connect(config={"threads": 1})
    print(flush=True)
    connection.execute("SELECT sum(hash(n)) FROM range(1e15::BIGINT) t(n)").fetchall()

main()
"""


def test_a_signal_during_a_statement_ends_a_command_quietly():
    words, pipe = [sys.executable, "-c", ENDLESS, "endless"], subprocess.PIPE
    with subprocess.Popen(words, stdout=pipe, stderr=pipe, text=True) as command:
        try:
            command.stdout.readline()
            used = psutil.Process(command.pid).cpu_times
            at_start = used().user
            eventually(lambda: used().user > at_start + 0.2)
            command.terminate()
            assert (command.communicate(timeout=60)[1].strip(), command.returncode) == ("", 130)
        finally:
            command.kill()
