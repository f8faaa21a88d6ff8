from clfleet_collector.queries import timeline
from tests.support import histories
from tests.support.stores import Store


def test_reading_only_what_can_matter_gives_the_same_answers(tmp_path, monkeypatch):
    histories.make(tmp_path, devices=48, weeks=90, models=1)
    with Store(tmp_path) as store:
        questions = [
            ("regressions", {}),
            ("outliers", {}),
            ("drivers", {"base": "555.10", "new": "560.10"}),
        ]
        whole = [store.ask(name, **given) for name, given in questions]
        monkeypatch.setattr(timeline, "LARGE_RUNS", 0)
        assert [store.ask(name, **given) for name, given in questions] == whole
    assert {row["metric"][:7] for row in whole[0] if row["verdict"] == "regressed"} == {"reduce."}
    assert {(row["host"], row["device"]) for row in whole[1]} == {("node1", "gpu0")}
