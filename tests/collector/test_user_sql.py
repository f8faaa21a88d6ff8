import pytest

from clfleet_collector.queries import user_sql
from clfleet_proto.errors import BadInput
from tests.support.stores import Store, run


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    with Store(tmp_path_factory.mktemp("sql")) as store:
        store.add("a", run(tags={"k": "v"}))
    return store.folder.results_file


def test_values_of_every_type_come_out_flat(file):
    table = user_sql.run(
        """SELECT value, value, tags, [1.5, 2], 1.25::DECIMAL(4, 2), 'nan'::DOUBLE, NULL, true,
                  TIMESTAMP '2027-01-02 03:04:05', TIMESTAMPTZ '2027-01-02 03:04:05+01',
                  DATE '2027-01-02'
           FROM results JOIN runs USING (run_id);""",
        file,
    )
    assert table.columns[:2] == ["value", "value_2"]
    (row,) = table.rows
    assert row[:8] == [100, 100, '{"k": "v"}', "[1.5, 2.0]", 1.25, "nan", None, True]
    assert row[8:] == ["2027-01-02T03:04:05.000Z", "2027-01-02T02:04:05.000Z", "2027-01-02"]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM store.readings",
        "WITH d AS (DELETE FROM store.readings RETURNING *) SELECT * FROM d",
        "COMMIT; DELETE FROM store.readings",
        "WITH c AS (COPY (SELECT 1) TO '{folder}/out.csv') SELECT 1",
        "COPY results TO '{folder}/out.csv'",
        "SELECT * FROM read_blob('{folder}/control.sqlite')",
        "SELECT * FROM glob('{folder}/*')",
        "ATTACH '{folder}/out.db'",
        "SET enable_external_access = true",
        "INSTALL httpfs",
        "SELEC 1",
        " -- nothing",
    ],
)
def test_sql_neither_writes_nor_reaches_a_file(file, sql):
    before = {path: path.read_bytes() for path in file.parent.iterdir()}
    with pytest.raises(BadInput) as refused:
        user_sql.run(sql.format(folder=file.parent), file)
    assert "\n" not in str(refused.value)
    assert {path: path.read_bytes() for path in file.parent.iterdir()} == before


def test_a_long_query_ends_at_the_limit(file):
    with pytest.raises(BadInput, match="limit of 1 s"):
        user_sql.run("SELECT sum(hash(i)) FROM range(1e15::BIGINT) t(i)", file, time_limit_s=1)


def test_a_hungry_query_ends_at_the_limit(file):
    with pytest.raises(BadInput, match="2 GiB of memory"):
        user_sql.run("SELECT md5(repeat('x', 3_000_000_000 + count(*))) FROM runs", file, 300)


def test_a_huge_answer_ends_at_the_limit(file):
    with pytest.raises(BadInput, match="add a LIMIT"):
        user_sql.run("SELECT repeat('x', 10_000) FROM range(1e9::BIGINT)", file, 300)
