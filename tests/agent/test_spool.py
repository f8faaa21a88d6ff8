import os
import stat
import tempfile
import time
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from clfleet_agent.spool import KEEP_STORED_S, Spool, sequence_of
from tests.support.stores import run


def unsent(spool):
    return [sequence_of(file) for file in spool.unsent()]


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(["add", "ack", "refuse", "restart"]) | st.integers(0, 6), max_size=20)
)
def test_a_run_is_offered_until_the_collector_has_it(steps):
    with tempfile.TemporaryDirectory() as folder:
        spool, states = Spool(Path(folder)), {}
        spool_id = spool.id
        for step in steps:
            if step == "add":
                made = run()
                spool.add(made)
                assert made.sequence == len(states) + 1
                states[made.sequence] = "new"
            elif step == "restart":
                spool = Spool(Path(folder))
                states |= {n: "new" for n, state in states.items() if state == "refuse"}
            elif isinstance(step, int):
                spool.reopen_above(step)
                states |= {n: "new" for n, state in states.items() if state == "ack" and n > step}
            elif files := spool.unsent():
                spool.settle(files[0], stored=step == "ack")
                states[sequence_of(files[0])] = step
            assert unsent(spool) == [n for n, state in states.items() if state == "new"]
        assert spool.id == spool_id


@settings(max_examples=40)
@given(st.data())
def test_a_damaged_file_is_never_misread_and_blocks_none(data):
    with tempfile.TemporaryDirectory() as folder:
        spool, first, second = Spool(Path(folder)), run(id="ab" * 16, job_id="aa"), run(job_id="bb")
        file, behind = spool.add(first), spool.add(second)
        content = bytearray(file.read_bytes())
        at = data.draw(st.integers(0, 60))
        content[at] ^= 0x10
        file.write_bytes(data.draw(st.sampled_from([0, 1])) * content or content[:at])
        assert spool.read(file) in (None, first)
        assert spool.read(behind) == second
        assert spool.runs_of("bb") == [second]


def test_only_old_stored_runs_are_dropped_and_the_sequence_goes_on(tmp_path):
    spool = Spool(tmp_path / "spool")
    files = [spool.add(run()) for _ in range(3)]
    assert stat.S_IMODE(files[0].stat().st_mode) == 0o600
    for file in files[1:]:
        spool.settle(file, stored=True)
    long_ago = time.time() - KEEP_STORED_S - 60
    for file in (tmp_path / "spool").iterdir():
        os.utime(file, (long_ago, long_ago))
    spool.add(run())
    spool.reopen_above(0)
    assert unsent(spool) == [1, 4]
