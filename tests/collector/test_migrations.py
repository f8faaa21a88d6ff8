import shutil
from contextlib import closing

import duckdb
import pytest

from clfleet_collector import client
from clfleet_collector.store import control, results
from clfleet_proto.errors import BadInput
from clfleet_proto.v1.admin_pb2 import QueryRequest
from tests.support.stores import Store, run


@pytest.fixture
def folder(tmp_path):
    with Store(tmp_path / "data") as store:
        store.add("a", run())
    return store.folder


def next_release(monkeypatch, tmp_path, module, script):
    schema = shutil.copytree(module.SCHEMA, tmp_path / "schema")
    (schema / "900_next.sql").write_text(script)
    monkeypatch.setattr(module, "SCHEMA", schema)


def values(folder):
    with closing(client.connect(folder)) as collector:
        return [row["value"] for row in collector.query(QueryRequest(name="results")).records()]


def test_even_a_query_migrates_an_older_store_and_the_older_release_then_declines(
    folder, monkeypatch, tmp_path
):
    next_release(monkeypatch, tmp_path, results, "UPDATE store.measurements SET value = value + 1;")
    assert values(folder) == values(folder) == [101]
    monkeypatch.undo()
    with pytest.raises(BadInput, match="newer clfleet"):
        values(folder)


def test_a_failed_migration_changes_nothing(folder, monkeypatch, tmp_path):
    next_release(
        monkeypatch, tmp_path, results, "DELETE FROM store.measurements; SELECT error('no');"
    )
    with pytest.raises(duckdb.Error):
        results.open_for_writing(folder.results_file)
    monkeypatch.undo()
    assert values(folder) == [100]


def test_the_control_store_migrates_whole_or_not_at_all(folder, monkeypatch, tmp_path):
    next_release(monkeypatch, tmp_path, control, "INSERT INTO settings VALUES ('a', 'b'); nonsense")
    with pytest.raises(BadInput):
        control.open_control(folder.control_file)
    (control.SCHEMA / "900_next.sql").write_text("INSERT INTO settings VALUES ('a', 'c');")
    for _ in range(2):
        with closing(control.open_control(folder.control_file)) as connection:
            assert control.setting(connection, "a") == "c"
