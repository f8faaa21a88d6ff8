from datetime import UTC, datetime

import pytest

from clfleet_collector.cli import showing
from clfleet_collector.moments import moment_ms
from clfleet_proto.errors import BadInput
from clfleet_proto.table import RESULT_COLUMNS, Table, grouped
from clfleet_proto.v1.results_pb2 import Inventory
from tests.support import histories
from tests.support.stores import DAY_MS, NOW_MS, run, target


def test_the_share_of_the_best_follows_the_metrics_direction(store):
    store.add("a", run({"memory.read": 200, "launch.roundtrip": 20}))
    store.add("b", run({"memory.read": 50, "launch.roundtrip": 10, "other.metric": 1}))
    store.add("c", run({"memory.read": "wrong"}))
    assert store.ask("compare", "host", "metric", "share_pct") == [
        ("a", "memory.read", 100),
        ("a", "launch.roundtrip", 50),
        ("b", "memory.read", 25),
        ("b", "launch.roundtrip", 100),
        ("c", "memory.read", None),
    ]


def test_another_version_is_marked_and_never_the_best(store):
    store.add("a", run({"memory.read": 506}, version=1))
    store.add(
        "b", run({"memory.read": 506}, version=1, days_ago=1), run({"memory.read": 112}, version=2)
    )
    assert store.ask("compare", "value", "share_pct", "other_version") == [
        (506, None, True),
        (112, 100, False),
    ]


def test_a_value_is_old_by_age_or_once_its_driver_is_replaced(store):
    for host, days in (("aged", 31), ("fresh", 29), ("upgraded", 0)):
        store.add(host, run(days_ago=days))
    store.list_devices("upgraded", Inventory(targets=[target("new")]))
    assert store.ask("compare", "host", "old") == [
        ("aged", True),
        ("fresh", False),
        ("upgraded", True),
    ]


def test_compare_shows_replaced_drivers_only_when_asked(store):
    store.add("a", run(on=target("1"), days_ago=3))
    store.add(
        "a",
        run(on=target("2"), days_ago=2, beside="3"),
        run(on=target("3"), days_ago=1, beside="2"),
    )
    assert store.ask("compare", "driver") == [("2",), ("3",)]
    assert store.ask("compare", "driver", drivers=["*"]) == [("1",), ("2",), ("3",)]
    assert store.ask("compare", "driver", until_unix_ms=NOW_MS - 3 * DAY_MS) == [("1",)]


def test_history_marks_changes_and_never_compares_versions(store):
    steps = [("1", 10, 1), ("1", "crashed", 1), ("2", 20, 1), ("2", 5, 2)]
    for n, (version, value, metric_version) in enumerate(steps):
        store.add(
            "a", run({"launch.roundtrip": value}, target(version), 9 - n, version=metric_version)
        )
    assert store.ask("history", "value", "change_pct", "event") == [
        (10, None, None),
        (None, None, None),
        (20, -50, "driver was 1"),
        (5, None, "metric version was 1"),
    ]


def test_drivers_side_by_side_are_no_change(store):
    for n, (version, other, value) in enumerate([("1", "2", 10), ("2", "1", 20), ("1", "2", 11)]):
        store.add("a", run({"memory.read": value}, target(version), 9 - n, beside=other))
    assert store.ask("history", "change_pct", "event") == [(None, None), (None, None), (10, None)]


def test_findings_gather_a_devices_latest_results_from_all_runs(store):
    store.add("a", run({"reduce.local_tree": 1}, days_ago=1), run({"reduce.work_group": 3}))
    store.add("b", run({"math.sin": "wrong"}))
    assert store.ask("findings", "host", "finding") == [
        ("a", "work_group_reduce_add is 3.0 times as fast as the hand-written tree."),
        ("b", "It computes wrongly in math.sin."),
    ]


@pytest.fixture
def fleet(store):
    store.ingest.new_host("Node1", {"rack": "A3"})
    store.add("Node1", run({"m.a": 1}, target("550.10", "Graphics [0x56a0]"), 3, tags={"pr": "17"}))
    store.add("Node1", run({"m.a": 2}, target("3.1", "Zen", type="cpu", platform="PoCL"), 2))
    store.add("o'brien%", run({"m.a": 3, "n.b": 4}, target("550.1", label="nightly"), 1))
    return store


@pytest.mark.parametrize(
    ("selector", "values"),
    [
        ({}, [1, 2, 3, 4]),
        ({"hosts": ["node*"]}, [1, 2]),
        ({"hosts": ["O'Brien%", "node1"], "type": "gpu"}, [1, 3, 4]),
        ({"labels": {"RACK": "a*"}}, [1, 2]),
        ({"devices": ["CPU0"]}, [2]),
        ({"models": ["graphics [0x56a0]"]}, [1]),
        ({"platforms": ["pocl"]}, [2]),
        ({"drivers": ["550.10"]}, [1]),
        ({"drivers": ["550.1"]}, [3, 4]),
        ({"drivers": ["NIGHTLY"], "metrics": ["n.*"]}, [4]),
        ({"tags": {"pr": "17"}}, [1]),
        ({"since_unix_ms": NOW_MS - 2 * DAY_MS, "until_unix_ms": NOW_MS - 2 * DAY_MS}, [2]),
        ({"hosts": ["node1"], "metrics": ["n.b"]}, []),
    ],
)
def test_selectors_mean_the_same_in_every_query(fleet, selector, values):
    for name in ("results", "compare", "history"):
        assert sorted(value for (value,) in fleet.ask(name, "value", **selector)) == values


def test_a_selector_that_matches_nothing_is_a_typo(fleet):
    for field in ("hosts", "devices", "models", "platforms", "drivers", "metrics"):
        with pytest.raises(BadInput, match="matches 'nope'"):
            fleet.ask("results", **{field: ["*", "nope"]})
    for field in ("labels", "tags"):
        with pytest.raises(BadInput, match="rack=nope"):
            fleet.ask("results", **{field: {"rack": "nope"}})
    with pytest.raises(BadInput, match="no job 'nope'"):
        fleet.ask("results", job_id="nope")


def test_the_view_and_the_query_share_their_columns(fleet):
    view = tuple(name for name, *_ in fleet.sql("DESCRIBE results"))
    assert view == tuple(fleet.ask("results")[0]) == RESULT_COLUMNS


@pytest.mark.parametrize(
    ("text", "end", "expected"),
    [
        ("2027-01-02", False, "2027-01-02T00:00"),
        ("2027-01-02", True, "2027-01-02T23:59:59.999"),
        ("2027-01-02 15:04+01:00", True, "2027-01-02T14:04"),
        ("2027-01-02t15:04:05z", False, "2027-01-02T15:04:05"),
        ("36h", False, "2027-01-08T12:00"),
        (" 1W", True, "2027-01-03T00:00"),
    ],
)
def test_times(text, end, expected):
    found = moment_ms(text, end=end, now=datetime(2027, 1, 10, tzinfo=UTC))
    assert found == round(datetime.fromisoformat(f"{expected}Z").timestamp() * 1000)


@pytest.mark.parametrize("text", ["01/02/2027", "yesterday", "3M", "7", "999999999w", ""])
def test_an_ambiguous_time_is_refused(text):
    with pytest.raises(BadInput, match="not a time"):
        moment_ms(text, end=False, now=datetime(2027, 1, 10, tzinfo=UTC))


def test_a_long_history_is_cut_between_devices_and_keeps_the_latest(store, monkeypatch, capsys):
    monkeypatch.setattr(showing, "_MAX_TABLE_ROWS", 4)
    monkeypatch.setattr(showing, "_LONG_HISTORY_ROWS", 4)
    for host in ("ada", "bob"):
        store.add(host, *(run({"memory.read": 100 + n}, days_ago=9 - n) for n in range(8)))
    records = store.ask("history")
    showing.show("history", Table.of(list(records[0]), records), "table")
    out, err = capsys.readouterr()
    assert [line.split()[6] for line in out.splitlines()[2:7]] == [f"10{n}.0" for n in range(3, 8)]
    assert "bob" not in out
    assert "Only the first 8 rows" in err


def test_the_rollout_counts_hosts_from_just_before_a_drivers_time_to_just_after(store):
    for host, drivers in (("a", "ABCC"), ("b", "AABC")):
        store.add(host, *(run(on=target(d), days_ago=9 - n) for n, d in enumerate(drivers)))
    steps = grouped(store.ask("rollout"), "driver")
    assert {own[0]["driver"]: [row["hosts"] for row in own] for own in steps} == {
        "A": [2, 1, 0],
        "B": [0, 1, 1, 0],
        "C": [0, 1, 2],
    }


def test_a_long_table_of_jobs_keeps_the_latest_in_order(lab):
    histories.make(lab.data, devices=400, weeks=81, metrics=1, samples=False)
    histories.add_agents(lab.data)
    jobs = [row["job_id"] for row in lab.rows("jobs")]
    shown = lab.collector("query", "jobs")
    assert [line.split()[0] for line in shown.stdout.splitlines()[2:]] == jobs[100:]
    assert "Only the latest 8,000 rows" in shown.stderr
