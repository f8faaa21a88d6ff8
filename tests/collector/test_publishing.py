"""What `publish` writes, and what it need not read."""

import shutil

import duckdb
import pytest

from clfleet_collector.sites import publishing
from clfleet_proto.errors import BadInput
from tests.support.stores import DAY_MS, Store, run


class Site:
    def __init__(self, lab):
        self.lab, self.shared = lab, lab.folder / "shared"
        self.add(*(run({"m.a": days, "m.b": days}, days_ago=days) for days in (200, 100, 1)))

    def add(self, *runs):
        with Store(self.lab.data) as store:
            store.add("a", *runs)
        self.folder = store.folder

    def publish(self):
        return publishing.publish(self.folder, self.shared, "oslo")

    def files(self):
        return sorted(self.shared.rglob("*.parquet"))

    def is_whole(self):
        query = "SELECT run_id, metric, value FROM read_parquet(?) ORDER BY ALL"
        published = duckdb.connect().execute(query, [list(map(str, self.files()))]).fetchall()
        stored = self.lab.rows("results")
        return published == sorted((row["run_id"], row["metric"], row["value"]) for row in stored)


@pytest.fixture
def site(lab):
    made = Site(lab)
    assert made.publish() == 3
    return made


@pytest.mark.parametrize("served", [True, False])
def test_only_a_month_that_has_changed_is_read(site, served):
    site.files()[0].write_text("unreadable")
    site.add(run(days_ago=1))
    if served:
        site.lab.serve()
    assert (site.publish(), site.publish()) == (1, 0)


def test_a_damaged_file_is_named_and_written_again_once_it_is_deleted(site):
    (file := site.files()[0]).write_text("unreadable")
    site.add(run(days_ago=200))
    with pytest.raises(BadInput, match=f"{file.name}.*delete"):
        site.publish()
    file.unlink()
    assert site.publish() == 2
    assert site.is_whole()


def test_files_under_other_names_count_for_what_they_hold(site):
    for file in site.files():
        file.rename(file.with_name("part-3f9c01ab77e20d14.parquet"))
    site.add(run(days_ago=100))
    assert (site.publish(), site.publish()) == (1, 0)
    assert site.is_whole()


def test_results_that_an_import_adds_to_a_published_run_follow_it(site):
    row = site.lab.rows("results")[0]
    with Store(site.lab.data) as store:
        store.import_text(
            "time,host,model,driver,metric,value,unit,run_id\n"
            "{time},a,X100,550.10,m.c,7,GB/s,{run_id}".format_map(row)
        )
    assert (site.publish(), site.publish()) == (1, 0)
    assert site.is_whole()


def test_after_a_restore_new_runs_are_published_and_resent_ones_are_not(site):
    earlier = shutil.copytree(site.lab.data, site.lab.folder / "earlier")
    site.add(resent := run(days_ago=100))
    assert site.publish() == 1
    site.lab.data = earlier
    site.add(run(days_ago=100))
    assert site.publish() == 1
    resent.started.unix_ms += 50 * DAY_MS
    site.add(resent)
    assert site.publish() == 0
    assert site.is_whole()
