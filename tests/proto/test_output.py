import csv
import json
from io import StringIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clfleet_proto.console import output
from clfleet_proto.console.text import figure
from clfleet_proto.table import Table


def written(rows, form, brief=()):
    out = StringIO()
    output.write(Table(["name", "value"], rows), form, brief, out)
    return out.getvalue()


rows = st.lists(st.tuples(st.text(), st.floats(allow_nan=False, allow_infinity=False)))


@given(rows)
def test_json_reads_back(rows):
    assert [tuple(r.values()) for r in json.loads(written(rows, "json"))] == rows


@given(rows)
def test_csv_reads_back_and_holds_no_formula(rows):
    _, *read = csv.reader(StringIO(written(rows, "csv"), newline=""))
    assert [(name.removeprefix("'"), float(value)) for name, value in read] == rows
    assert not any(name.startswith(("=", "+", "-", "@")) for name, _ in read)


@given(rows.filter(bool), st.sampled_from(["table", "markdown"]))
def test_a_row_stays_on_its_line_and_cannot_drive_the_terminal(rows, form):
    lines = written(rows, form).split("\n")[:-1]
    assert len(lines) == len(rows) + 2
    assert all(line.isprintable() for line in lines)


def test_text_stays_text():
    assert "550.10" in written([("550.10", 1)], "table")
    assert r"\<b\>a\|b\</b\> \_c\_ d_e" in written([("<b>a|b</b> _c_ d_e", 1)], "markdown")


@pytest.mark.parametrize(
    ("value", "text"), [(65412.3, "65,412"), (18.1, "18.10"), (0.0123456, "0.01235"), (0.0, "0")]
)
def test_figures(value, text):
    assert figure(value) == text
