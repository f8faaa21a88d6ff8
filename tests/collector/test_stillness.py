"""Other processes read the store while runs pour in."""

import asyncio
from collections import Counter

import duckdb
import pytest

from clfleet_collector import api
from tests.support.crowd import METRICS, Agent, enrol
from tests.support.processes import command

WHOLE = """
SELECT (SELECT count(*) FROM runs) AS runs, (SELECT count(*) FROM results) AS results,
       (SELECT sum(len(samples)) FROM samples) AS samples
"""


@pytest.mark.heavy
def test_sql_and_backups_see_whole_runs_and_all_that_were_acknowledged(lab, tmp_path):
    def read():
        for turn in range(3):
            acknowledged = counts["stored"]
            lab.collector("backup", tmp_path / "backup.tar")
            command("collector", "restore", tmp_path / "backup.tar", "--data", tmp_path / str(turn))
            for folder in (lab.data, tmp_path / str(turn)):
                (seen,) = api.connect(folder).sql(WHOLE)
                assert seen["runs"] >= acknowledged
                assert seen["samples"] == 12 * seen["results"] == 12 * len(METRICS) * seen["runs"]

    async def beside_a_crowd():
        agents = [Agent(access, counts) for access in accesses]
        lives = [asyncio.create_task(agent.live()) for agent in agents]
        reader = None
        while not (reader and reader.done()):
            for agent in agents:
                agent.measure(4 * (agent.made == agent.stored))
            await asyncio.sleep(0.1)
            if counts["stored"] and not reader:
                reader = asyncio.create_task(asyncio.to_thread(read))
        for life in lives:
            life.cancel()
        await asyncio.gather(*lives, return_exceptions=True)
        await reader

    counts, accesses = Counter(), enrol(lab, 8, lambda _: {})
    lab.serve()
    asyncio.run(beside_a_crowd())
    with pytest.raises(duckdb.IOException, match="lock"):
        duckdb.connect(lab.data / "results.duckdb", read_only=True)
