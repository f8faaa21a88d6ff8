import shutil
from contextlib import closing
from pathlib import Path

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
    next_release(
        monkeypatch,
        tmp_path,
        results,
        "UPDATE store.readings SET value_digits = 101, decimals = 0;",
    )
    assert values(folder) == values(folder) == [101]
    monkeypatch.undo()
    with pytest.raises(BadInput, match="newer clfleet"):
        values(folder)


def test_a_failed_migration_changes_nothing(folder, monkeypatch, tmp_path):
    next_release(monkeypatch, tmp_path, results, "DELETE FROM store.readings; SELECT error('no');")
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


def test_a_store_of_the_first_schema_opens_whole(monkeypatch, tmp_path):
    (schema := tmp_path / "schema").mkdir()
    shutil.copy(results.SCHEMA / "001_start.sql", schema)
    views, file = ("results", "runs", "samples", "epochs"), tmp_path / "results.duckdb"
    with monkeypatch.context() as patch:
        patch.setattr(results, "SCHEMA", schema)
        with results.open_for_writing(file) as old:
            old.execute(Path(__file__).with_name("first_schema_rows.sql").read_text())
            before = [old.execute(f"FROM {view} ORDER BY ALL").fetchall() for view in views]
    with Store(tmp_path) as store:
        assert [store.sql(f"FROM {view} ORDER BY ALL") for view in views] == before
        assert store.ask("compare", "metric", "value", metrics=["*"]) == [
            ("m.x", 1e-9),
            ("m.y", 0.1 + 0.2),
        ]
        store.add("a", run())
        assert len(store.ask("results")) == 6
