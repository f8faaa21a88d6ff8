import json
import shutil

import pytest

from clfleet_collector import api
from clfleet_collector.sites import gathering, publishing
from tests.support.processes import command, refusal
from tests.support.stores import Store, run, target

pytestmark = pytest.mark.heavy


def nights(driver, value, days):
    return [run({"memory.read": value + day % 3 / 10}, target(driver), day) for day in days]


def test_sites_publish_what_is_new_and_are_queried_as_one(tmp_path, monkeypatch):
    def publish(site):
        return command(
            "collector", "publish", shared, "--site", site, "--data", tmp_path / site
        ).stderr

    def rows(*words):
        return json.loads(
            command("collector", "query", *words, "--sites", shared, "--format", "json").stdout
        )

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (shared := tmp_path / "shared").mkdir()
    assert "no site has published" in refusal("collector", "query", "--sites", shared, code=2)
    with Store(tmp_path / "oslo") as oslo, Store(tmp_path / "pune") as pune:
        oslo.add("node1", *nights("A", 100, range(5, 40, 5)))
        pune.add("node1", *nights("A", 50, [*range(5, 40, 5), 4, 3, 2]))
    assert (publish("oslo"), publish("pune"), publish("oslo")) == tuple(
        f"Published {n} runs.\n" for n in (7, 10, 0)
    )
    assert [row["host"] for row in rows("devices")] == ["oslo/node1", "pune/node1"]

    with Store(tmp_path / "oslo") as oslo:
        oslo.add("node1", *nights("B", 90, [4, 3, 2]))
    assert publish("oslo") == "Published 3 runs.\n"
    assert [(row["verdict"], row["hosts"], row["controls"]) for row in rows("regressions")] == [
        ("regressed", 1, 1)
    ]
    assert len(rows("results", "--label", "site=pune")) == 10
    command("collector", "report", tmp_path / "all.html", "--sites", shared)
    assert "pune/node1" in (tmp_path / "all.html").read_text()
    shutil.rmtree(shared / "site=pune")
    assert {row["host"] for row in rows("results")} == {"oslo/node1"}


def test_many_small_files_lose_no_note_and_a_damaged_one_is_named(lab, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(lab.folder / "cache"))
    shared = lab.folder / "shared"
    for day in (90, 50, 10):
        with Store(lab.data) as store:
            store.add("node1", *nights("A", 100, [day]))
        lab.collector("note", "node1", f"note {day}")
        publishing.publish(store.folder, shared, "oslo")
    file = sorted(shared.rglob("*.parquet"))[-1]
    file.write_bytes(file.read_bytes()[:-9])
    assert str(file) in refusal("collector", "query", "--sites", shared, code=2)
    file.unlink()
    publishing.publish(store.folder, shared, "oslo")
    for _ in ("after the error", "afresh"):
        sites = api.Collector(gathering.gathered(shared, lambda _: None))
        assert len(sites.results()) == 3
        notes = sites.sql("SELECT text FROM notes ORDER BY time")
        assert [row["text"] for row in notes] == ["note 90", "note 50", "note 10"]
        shutil.rmtree(lab.folder / "cache")


def test_a_run_that_two_sites_hold_counts_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    both = nights("A", 100, [5, 4])
    for site, value in (("bergen", 50), ("oslo", 60)):
        with Store(tmp_path / site) as store:
            store.add("node1", *both, run({"memory.read": value}, id="0123456789"))
        publishing.publish(store.folder, tmp_path / "shared", site)
    rows = api.Collector(gathering.gathered(tmp_path / "shared", lambda _: None)).results()
    assert sorted(row["value"] for row in rows) == [50, 60, 100.1, 100.2]
