"""Reading only some runs, reading in batches and remembering verdicts all change no answer."""

import io
import json
import random
import sqlite3
from contextlib import closing

import pandas
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from clfleet_collector.queries import batches, judgement, rollouts, screening, timeline
from clfleet_collector.queries.export import export
from clfleet_collector.queries.statements import statement
from clfleet_collector.store import annotations, hosts
from clfleet_proto.table import iso_time
from clfleet_proto.v1.admin_pb2 import ExportRequest
from tests.support import histories
from tests.support.processes import eventually
from tests.support.stores import DAY_MS, NOW_MS, Store, run, target, temporary_store

PAIR = {"base": "555.10", "new": "560.10"}


def answers(store, **pair):
    return [
        store.ask("regressions"),
        store.ask("outliers"),
        store.ask("drivers", gate=True, **pair),
    ]


def forget(store):
    for file in store.folder.path.glob("memos*"):
        file.unlink()


@pytest.fixture
def years(tmp_path):
    histories.make(tmp_path, devices=32, weeks=90, models=1, samples=False)
    with Store(tmp_path) as store:
        yield store


def test_reading_only_the_runs_near_a_change_gives_the_same_answers(years, monkeypatch):
    near = answers(years, **PAIR)
    assert {row["metric"][:7] for row in near[0] if row["verdict"] == "regressed"} == {"reduce."}
    assert {(row["host"], row["device"]) for row in near[1]} == {("node1", "gpu0")}
    forget(years)
    monkeypatch.setattr(rollouts._Group, "_beside", lambda _, old, young: old | ~old)
    monkeypatch.setattr(screening, "WINDOW_RUNS", 1000)
    assert answers(years, **PAIR) == near


def test_metric_sets_that_another_duckdb_hashed_give_the_same_answers(years):
    def everything():
        return [
            *answers(years, **PAIR),
            years.ask("compare"),
            years.ask("history", hosts=["node1"]),
        ]

    before = everything()
    years.sql("UPDATE store.runs SET metric_set = hash(metric_set) WHERE run_key > 1000")
    assert everything() == before


def test_windows_reach_past_any_number_of_busy_or_partial_runs(store):
    runs = []
    for night, letter in enumerate("A" * 8 + "a" * 20 + "b" * 20 + "B" * 8):
        values = {"memory.read": {"A": 100, "B": 90}.get(letter, 5) + night % 3 / 10}
        runs.append(
            run({"math.sin": 1} if letter == "b" else values, target(letter.upper()), 60 - night)
        )
        runs[-1].results[0].flags[:] = ["busy"] * (letter == "a")
    store.add("a", *runs)
    row = store.ask("regressions", metrics=["memory.read"])[0]
    assert (row["verdict"], round(row["change_pct"]), row["open"]) == ("regressed", -10, False)


def test_a_rollout_of_the_past_is_judged_once_and_a_damaged_memo_is_no_harm(years, monkeypatch):
    before, judge = years.ask("regressions"), judgement.judge
    monkeypatch.setattr(judgement, "judge", None)
    years.add("node0", run({"compute.fp32": 1}, target("560.10", "Model 0"), days_ago=0))
    assert years.ask("regressions") == before
    monkeypatch.setattr(judgement, "judge", judge)
    years.folder.memos_file.write_bytes(b"damaged" * 1000)
    assert years.ask("regressions") == years.ask("regressions") == before


def test_a_model_with_no_new_run_is_answered_without_its_runs(years, monkeypatch):
    def ask():
        starts = ({}, {"since_unix_ms": NOW_MS - 40 * 7 * DAY_MS})
        return [years.ask("regressions", **s) for s in starts], years.ask("drivers", **PAIR)

    narrow = years.ask("regressions", since_unix_ms=NOW_MS - 40 * 7 * DAY_MS)
    before = ask()
    assert before[0][1] == narrow
    assert len(before[0][0]) == 2 * len(narrow) > 0
    monkeypatch.setattr(timeline, "Timeline", None)
    assert ask() == before


steps = st.tuples(
    st.sampled_from(["run", "run", "import", "baseline", "note", "rename", "retire"]),
    st.sampled_from("abcd"),
    st.sampled_from("AB"),
    st.integers(0, 13),
)


@settings(max_examples=8)
@example([("note", "a", "A", 6), ("rename", "a", "A", 0), ("run", "b", "B", 1)])
@given(st.lists(steps, min_size=3, max_size=4))
def test_no_change_to_the_store_leaves_a_stale_answer(steps):
    noise = random.Random(0)
    with temporary_store() as store:
        for host, drivers in zip("abcd", ("AAAABBBB", "AAAAABBB", "A" * 8, "A" * 8), strict=True):
            values = ({"m.x": noise.gauss(70 if host == "d" else 100, 1)} for _ in drivers)
            store.add(host, *(run(next(values), target(d), 10 - n) for n, d in enumerate(drivers)))
        ids = dict(store.sql("SELECT host, host_id FROM hosts"))
        answers(store, base="A", new="B")
        for number, (kind, host, driver, day) in enumerate(steps):
            if kind == "run":
                store.add(host, run({"m.x": 60}, target(driver), day + 0.5))
            elif kind == "import":
                # It joins the run of that day, where there is one.
                moment = iso_time(NOW_MS - day * DAY_MS)
                store.import_text(
                    "time,host,host_id,model,platform,driver,metric,value,unit\n"
                    f"{moment},{host},{ids[host]},X100,CUDA,{driver},m.y{number},5,GB/s"
                )
            elif kind in ("baseline", "note"):
                note = annotations.Note(NOW_MS - day * DAY_MS, "new fan", kind == "baseline")
                annotations.add_note(store.connection, ids[host], note)
            elif kind == "rename":
                hosts.rename(store.connection, ids[host], f"renamed{number}")
            else:
                hosts.retire(store.connection, [ids[host]])
            remembered = answers(store, base="A", new="B")
            forget(store)
            assert remembered == answers(store, base="A", new="B")


settings_of_a_device = st.tuples(
    st.sampled_from("ab"),
    st.sampled_from(["A", "B", "C", "AB", "BA"]),
    st.integers(1, 3),
    st.booleans(),
)


@settings(max_examples=25)
@given(st.lists(settings_of_a_device, min_size=1, max_size=6))
def test_the_milestones_tell_the_same_epochs_as_all_runs(stretches):
    def epochs(source):
        return store.sql(
            f"WITH some_runs AS ({source}) SELECT * EXCLUDE (runs)"
            " FROM store.epochs_of('some_runs') ORDER BY ALL"
        )

    with temporary_store() as store:
        day = 30
        for host, (driver, *beside), runs, at_once in stretches:
            store.add(host, *(run(None, target(driver), day - n, beside) for n in range(runs)))
            day -= runs - at_once
        assert epochs(statement("milestones", devices="true")) == epochs("FROM store.runs")


def test_a_brief_answer_has_the_same_findings_and_counts(years):
    whole, brief = years.ask("regressions"), years.ask("regressions", brief=True)
    findings = [row for row in brief if row["finding"]]
    assert findings == [row | {"count": 1} for row in whole if row["finding"]]
    assert sum(row["count"] for row in brief) == len(whole) > 10 * len(brief)


def test_batches_join_up(tmp_path, monkeypatch):
    def everything():
        return {
            **{name: store.ask(name) for name in ("results", "history", "jobs")},
            "json": json.loads(store.export("json")),
            **{form: store.export(form) for form in ("csv", "jsonl")},
        }

    histories.make(tmp_path, devices=5, weeks=4, metrics=3)
    histories.add_agents(tmp_path)
    with Store(tmp_path) as store:
        whole = everything()
        monkeypatch.setattr(batches, "_FIRST", 1)
        assert everything() == whole
        assert store.import_text(store.export("parquet"))[0].already_there == 60
    assert [row["runs"] for row in whole["jobs"]] == [4, 1] * 4
    assert (
        len(whole["json"])
        == len(whole["results"])
        == len(pandas.read_csv(io.BytesIO(whole["csv"])))
        == 60
    )


def test_an_export_stops_after_the_batch_at_which_its_reader_goes(years, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    chunks = export(years.connection.cursor(), ExportRequest(format="parquet"), scratch)
    next(chunks)
    assert len(list(scratch.glob("*/*"))) == 1
    chunks.close()
    assert not list(scratch.iterdir())


@pytest.mark.heavy
def test_the_daemon_judges_the_past_before_anyone_asks(lab):
    def memos():
        with closing(sqlite3.connect(lab.data / "memos.sqlite")) as connection:
            return set(connection.execute("SELECT question, stamp FROM memos"))

    histories.make(lab.data, devices=16, weeks=70, models=2, drivers=4, metrics=5, samples=False)
    with Store(lab.data) as store:
        store.ask("regressions", brief=True)
        store.ask("regressions", in_use=True)
        store.ask("outliers")
        wanted = memos()
    with closing(sqlite3.connect(lab.data / "memos.sqlite")) as connection, connection:
        connection.execute("DELETE FROM memos")
    lab.serve()
    eventually(lambda: memos() == wanted)
    # For each model: three rollouts, all of them together, those in use, and its outliers.
    assert len(wanted) == 2 * 6
