import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clfleet_collector.store.ingest import Ingest
from clfleet_proto.v1.results_pb2 import Inventory, Result
from tests.support.stores import run, target, temporary_store

histories = st.lists(
    st.tuples(
        st.sampled_from(["a", "b"]),
        st.sampled_from(["1.0", "2.0"]),
        st.dictionaries(
            st.sampled_from(["m.x", "m.y"]), st.floats(0, 1e9) | st.just("wrong"), min_size=1
        ),
    ),
    min_size=1,
    max_size=8,
)


@settings(max_examples=20)
@given(histories, st.data())
def test_any_order_batching_or_repetition_gives_the_same_store(history, data):
    runs = [
        (host, run(values, target(v), days_ago=9 - n))
        for n, (host, v, values) in enumerate(history)
    ]
    deliveries = data.draw(
        st.permutations(runs + data.draw(st.lists(st.sampled_from(runs), max_size=4)))
    )
    size = data.draw(st.integers(1, 5))
    with temporary_store() as store:
        for start in range(0, len(deliveries), size):
            store.ingest.store(
                [store.arrival(*entry) for entry in deliveries[start : start + size]]
            )
        rows = [
            (h, v, m, None if x == "wrong" else x)
            for h, v, values in history
            for m, x in sorted(values.items())
        ]
        assert (
            store.sql("SELECT host, driver, metric, value FROM results ORDER BY time, metric")
            == rows
        )
        assert store.sql("SELECT count(*) FROM samples") == [
            (sum(row[3] is not None for row in rows),)
        ]
        latest = store.ask(
            "compare", "host", "driver", "metric", "value", drivers=["*"], metrics=["*"]
        )
        assert {row[:3]: row[3] for row in latest} == {row[:3]: row[3] for row in rows}


def test_everything_about_a_run_is_kept(store):
    made = run(tags={"key": "k", "value": "'); --"}, context={"load": "0.5"}, suite="1")
    made.results[0].samples[:] = [1.5, 0.25, 3]
    store.add("a", made)
    assert store.sql("SELECT tags, context, suite FROM runs") == [
        (dict(made.tags), {"load": "0.5"}, "1")
    ]
    assert store.sql("SELECT run_id, samples FROM samples") == [(made.id, [1.5, 0.25, 3])]


def test_a_failed_commit_leaves_nothing_behind(store):
    good, bad = run(on=target("new", "New")), run(sequence=2**63)
    with pytest.raises(duckdb.Error):
        store.add("a", good, bad)
    assert (
        store.sql("SELECT count(*) FROM results")
        == store.sql("SELECT count(*) FROM drivers")
        == [(0,)]
    )
    assert store.ingest.mark(*store.arrival("a", good)[2:4]) == 0
    store.add("a", good)
    assert store.sql("SELECT model, driver FROM results") == [("New", "new")]


def test_the_mark_is_per_host_and_spool_and_survives_a_restart(store):
    store.add("a", run(sequence=7), run(sequence=5))
    store.add("b", run(sequence=2))
    for ingest in (store.ingest, Ingest(store.connection)):
        a, b = (ingest.named_host(name)[0] for name in "ab")
        assert [ingest.mark(a, "5b001000"), ingest.mark(b, "5b001000"), ingest.mark(a, "0")] == [
            7,
            2,
            0,
        ]


def test_hosts_that_want_one_name_get_two(store):
    assert [store.ingest.new_host(name, {})[1] for name in ("node", "NODE", "node")] == [
        "node",
        "NODE-2",
        "node-3",
    ]


def test_a_swapped_card_is_a_new_device_and_the_old_one_is_gone(store):
    store.add("a", run(on=target(model="Old")))
    store.list_devices("a", Inventory(targets=[target(model="New")]))
    assert store.ask("devices", "device", "model", "problem") == [
        ("gpu0", "Old", "gone: no driver lists it any more"),
        ("gpu1", "New", None),
    ]


def test_one_product_has_one_model_whatever_its_drivers_call_it(store):
    for host, name in (("a", "gfx906"), ("b", "Radeon MI50")):
        card = target(model=name)
        card.device.model_id = "1002:66a1:02"
        store.add(host, run(on=card))
    assert store.sql("SELECT DISTINCT model FROM devices") == [("gfx906",)]


def test_two_builds_with_one_version_are_told_apart(store):
    store.add("a", run(on=target("3614", parts={"lib": "a"}), days_ago=1))
    assert store.sql("SELECT driver FROM drivers") == [("3614",)]
    store.add("a", run(on=target("3614", parts={"lib": "b"})))
    assert store.sql("SELECT count(DISTINCT driver), min(driver[:5]) FROM results") == [
        (2, "3614#")
    ]
    assert len(store.ask("results", drivers=["3614"])) == 2


@pytest.mark.parametrize(
    ("steps", "epochs"),
    [
        ("A A B B", [("A", 2, True), ("B", 2, False)]),
        # A rollback starts a third epoch, whatever the version numbers say.
        ("B A B", [("B", 1, True), ("A", 1, True), ("B", 1, False)]),
        ("A AB BA AB", [("A", 3, False), ("B", 1, False)]),
        ("AB BA BC CB", [("A", 1, True), ("B", 2, False), ("C", 1, False)]),
    ],
)
def test_epochs(store, steps, epochs):
    """Each step is the driver that ran, then any installed beside it. They arrive backwards."""
    runs = [run(on=target(s[0]), beside=s[1:], days_ago=9 - n) for n, s in enumerate(steps.split())]
    store.add("a", run(on=target("Z", platform="other"), days_ago=7.5), *reversed(runs))
    query = "SELECT driver, runs, replaced_at IS NOT NULL FROM epochs WHERE driver <> 'Z'"
    assert store.sql(f"{query} ORDER BY first_run") == epochs


amounts = st.floats(0, 2e38) | st.floats(1e-12, 1e9).map(lambda x: float(f"{x:.6g}"))


@settings(max_examples=10)
@given(st.lists(st.tuples(amounts, amounts | st.none(), amounts | st.none()), min_size=40))
def test_every_number_comes_back_to_the_last_bit(triples):
    made = run({f"m.{n:04}": value for n, (value, _, _) in enumerate(triples)})
    for result, (_, low, high) in zip(made.results, triples, strict=True):
        result.ClearField("ci_low")
        result.ClearField("ci_high")
        result.MergeFrom(Result(ci_low=low, ci_high=high))
    with temporary_store() as store:
        store.add("a", made)
        assert store.sql("SELECT value, ci_low, ci_high FROM results ORDER BY metric") == triples


def test_the_suites_numbers_are_stored_as_whole_ones(store):
    store.add("a", run({"m.x": 0.0409439, "m.y": 66239.1}))
    assert store.sql("SELECT value_digits FROM store.readings") == [(409439,), (662391,)]
