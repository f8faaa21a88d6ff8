import csv
import io
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clfleet_collector.importers import times
from clfleet_collector.store.annotations import Note, add_note
from clfleet_proto.errors import BadInput
from clfleet_proto.table import iso_time
from clfleet_proto.vocabulary import EXPORT_FORMATS
from tests.support.stores import NOW_MS, Store, run, target

HEADER = "time,host,model,driver,metric,value,unit\n"
ROWS = "2026-03-04T10:00Z,né,X,550.10,a.b,1234.5,GB/s\n2026-03-14T10:00Z,né,X,550.10,a.b,7,GB/s\n"
CLEAN = HEADER + ROWS
EXPECTED = [
    ("2026-03-04T10:00:00.000Z", "né", "550.10", 1234.5, "higher"),
    ("2026-03-14T10:00:00.000Z", "né", "550.10", 7, "higher"),
]
SEMICOLONS = CLEAN.replace(",", ";")


def dated(first, second):
    return CLEAN.replace("2026-03-04T10:00Z", first).replace("2026-03-14T10:00Z", second)


SAVED = {
    "decimal commas": SEMICOLONS.replace("1234.5", "1234,5").replace("550.10", "550,10"),
    "grouped, with decimal commas": SEMICOLONS.replace("1234.5", "1.234,5"),
    "grouped by spaces": SEMICOLONS.replace("1234.5", "1\N{NO-BREAK SPACE}234,5"),
    "grouped": CLEAN.replace("1234.5", '"1,234.5"'),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 and tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "header's case, and spaces": HEADER.title().replace(",", ", ") + ROWS.replace(",", " , "),
    "title and blank rows": "sep=,\nLab results, March\n\n" + CLEAN.replace("s\n", "s\n\n,,,,,,\n"),
    "joined end to end": CLEAN + CLEAN,
    "guarded text": CLEAN.replace("550.10", '"=""550.10"""'),
    "day first": dated("04/03/2026 10:00", "14/03/2026 10:00"),
    "month first": dated("3/4/26 10:00 AM", "3/14/26 10:00 AM"),
    "dots and names": dated("4.3.2026 10:00", "14 Mar 2026 11:00 GMT+1"),
    "numbers for times": dated("1772618400", "46095.4166667"),
    "date and time apart": "date," + CLEAN.replace("T10:00Z", ",10:00"),
    "JSON Lines": "\n".join(map(json.dumps, csv.DictReader(io.StringIO(CLEAN)))),
}


def stored(store):
    return store.ask("results", "time", "host", "driver", "value", "better")


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it_is_the_clean_one(store, name):
    store.import_text(SAVED[name])
    assert stored(store) == EXPECTED
    (again,) = store.import_text(CLEAN)
    assert (again.results, again.already_there) == (0, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (dated("04/03/2026", "05/03/2026"), "line 2: .* day or month first; give --dates"),
        (dated("March 2026", "x"), "line 2: time 'March 2026' is no date"),
        (dated("2026-03-04 10:00 IST", "x"), "line 2: .* names a zone"),
        (CLEAN.replace("1234.5", '"1,234"'), "line 2: .* give --decimal"),
        (CLEAN.replace("1234.5", "1234,5"), "line 2: it has more cells"),
        (CLEAN.replace(",7,", ',"7,5",'), "line 3: value '7,5' is no number"),
        (
            "\n\n" + CLEAN.replace("\n2026-03-14", "\n\n2026-03-14").replace(",7,", ",inf,"),
            "line 6: value 'inf'",
        ),
        (CLEAN.replace(",7,", ",-7,"), "line 3: value '-7'"),
        (CLEAN.replace(",7,", ",,"), "line 3: its value is empty"),
        (CLEAN.replace("GB/s", "W"), "line 2: the unit 'W' does not tell"),
        (CLEAN.replace("a.b", "=a"), "line 2: metric '=a'"),
        (CLEAN + "Total,,,,,9,\n", "line 4: its host is empty"),
        (CLEAN + '"open,,,\n', "line 4: "),
        (CLEAN.replace("host,", "where,"), "no host; give --host"),
        (CLEAN.encode("cp1252"), "line 2 is not utf-8 text"),
        ('[{"metric": "a", "driver": 550.10}]', "write it as text"),
        ('[{"metric": "a"', "cannot be read"),
        (HEADER, "no rows"),
        ("", "empty"),
        (b"PK\x03\x04", "save the table as CSV"),
        (CLEAN.replace("né", "other").replace(",7,", ",8,"), "line 3: the store has a.b as 7"),
    ],
)
def test_a_bad_file_names_its_line_and_nothing_comes_in(store, text, message):
    with pytest.raises(BadInput, match=f"^file1: .*{message}"):
        store.import_text(CLEAN.replace("né", "other"), text)
    assert store.sql("SELECT (SELECT count(*) FROM hosts), count(*) FROM runs") == [(0, 0)]


def test_options_settle_what_a_file_leaves_open(store):
    text = dated("04/03/2026", "05/03/2026").replace("1234.5", '"1,234"').encode("cp1252")
    store.import_text(text, dates="mdy", decimal=".", encoding="cp1252")
    assert stored(store)[0] == ("2026-04-03T00:00:00.000Z", "né", "550.10", 1234, "higher")


@given(
    st.integers(0, 4 * 10**9),
    st.sampled_from(["%d.%m.%Y %H:%M:%S", "%Y/%m/%d %X", "%b %d, %Y %r", "%c"]),
)
def test_any_moment_reads_back(seconds, layout):
    text = datetime.fromtimestamp(seconds, UTC).strftime(layout)
    assert times.unix_ms(text, times.order_shown([text])) == 1000 * seconds


def test_files_may_add_metrics_to_a_run_and_runs_to_a_day(store):
    day = HEADER + "2026-03-04,n,X,1,a.b,1,ms\n2026-03-04,n,X,1,a.b,2,ms\n"
    for text in (day, day.replace("a.b", "a.c"), day):
        store.import_text(text)
    assert store.sql("SELECT list(value) FROM results GROUP BY run_id ORDER BY 1") == [
        ([1, 1],),
        ([2, 2],),
    ]
    assert store.ask("devices", "device", "problem") == [("gpu0", None)]


def test_rows_find_the_device_and_driver_that_agents_reported(store):
    store.add(
        "n",
        run(on=target(parts={"a": "b"})),
        run(on=target(model="Y", slot=1)),
        run(on=target(model="Y", slot=2)),
    )
    store.import_text(
        HEADER
        + "2026-03-04,N,X100,550.10,a.b,1,ms\n".replace(
            "550.10", store.sql("SELECT driver FROM runs")[0][0]
        )
    )
    assert store.sql("SELECT (SELECT count(*) FROM devices), count(*) FROM drivers") == [(3, 2)]
    with pytest.raises(BadInput, match="n has several Y; add the column device"):
        store.import_text(HEADER + "2026-03-04,n,Y,1,a.b,1,ms\n")


NAMES = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8)
VIEWS = (
    "results",
    "samples",
    "hosts",
    "devices",
    "drivers",
    "epochs",
    "notes",
    "(SELECT * EXCLUDE received FROM runs)",
)


@pytest.mark.parametrize("form", EXPORT_FORMATS)
@settings(max_examples=4)
@given(name=NAMES, value=st.floats(0, 1e30))
def test_an_export_reads_back_whole(tmp_path_factory, form, name, value):
    with (
        Store(tmp_path_factory.mktemp("a")) as first,
        Store(tmp_path_factory.mktemp("b")) as second,
    ):
        first.ingest.new_host(f"={name}", {"rack": name})
        add_note(
            first.connection, first.sql("SELECT host_id FROM hosts")[0][0], Note(NOW_MS, name, True)
        )
        runs = [
            run(
                {"a.b": value, "a.c": "wrong"}, target(f"'{name}", f"-{name}"), 3, ["2"], job_id="7"
            ),
            run(
                on=target("2", parts={"key": name}, label="@x"),
                tags={"k": name},
                context={"value": "1"},
            ),
            run(on=target("2", parts={"other": "build"}), days_ago=1, profile="quick"),
            run(on=target("2"), days_ago=2, suite="1"),
        ]
        for made in runs:
            made.suite = "1"
        runs[0].results[1].reason = 'line, "one"\nline two'
        first.add(f"={name}", *runs)
        content = first.export(form)
        second.import_text(content)
        assert [
            counts.results for store in (first, second) for counts in store.import_text(content)
        ] == [0, 0]
        for view in VIEWS:
            assert second.sql(f"FROM {view} ORDER BY ALL") == first.sql(f"FROM {view} ORDER BY ALL")
        if form == "csv":
            cells = [cell for row in csv.reader(io.StringIO(content.decode())) for cell in row]
            assert not [cell for cell in cells if cell.startswith(("=", "-", "@"))]


def clpeak(store, text):
    store.import_text(text, host="n", time="2026-03-04")
    rows = store.ask("results")
    assert {(row["host"], row["time"]) for row in rows} == {("n", iso_time(1772582400000))}
    return {row["metric"].removeprefix("clpeak."): row for row in rows}


@pytest.mark.parametrize(
    ("file", "metric", "value", "unit", "version", "driver"),
    [
        ("1.1.2-h100.txt", "kernel_launch_latency", 7.08, "us", 1, "580.178.04"),
        (
            "1.1.2-h100.txt",
            "transfer_bandwidth.enqueuereadbuffer_nonblocking",
            9.6,
            "GB/s",
            1,
            "580.178.04",
        ),
        ("1.1.2-pocl.xml", "transfer_bandwidth.enqueuemapbuffer", None, "GB/s", 1, "3.1+debian"),
        ("2.1.2-h100.txt", "integer_compute_char.char4", 32240.46, "GOP/s", 2, "580.178.04"),
        ("2.1.2-h100.txt", "transfer_bandwidth.enqueueunmap", None, "GB/s", 2, "580.178.04"),
        (
            "2.1.2-h100.json",
            "single_precision_compute.float",
            64386.957,
            "GFLOP/s",
            2,
            "580.178.04",
        ),
        ("2.1.2-pocl.csv", "half_precision_compute.half", None, "GFLOP/s", 2, "7.1"),
        ("2.1.2-pocl.xml", "kernel_launch_latency.dispatch", 22.413, "us", 2, "7.1"),
    ],
)
def test_clpeaks_formats(store, file, metric, value, unit, version, driver):
    row = clpeak(store, sample(file))[metric]
    assert (row["value"], row["unit"], row["version"], row["driver"]) == (
        value,
        unit,
        version,
        driver,
    )


def sample(name):
    return (Path(__file__).with_name("clpeak") / f"clpeak-{name}").read_text()


def test_clpeaks_text_and_json_name_things_alike(tmp_path):
    with Store(tmp_path / "a") as one, Store(tmp_path / "b") as other:
        text, full = clpeak(one, sample("2.1.2-h100.txt")), clpeak(other, sample("2.1.2-h100.json"))
    valued = {metric: row["value"] for metric, row in full.items() if row["value"]}
    assert {m: r["value"] for m, r in text.items() if r["value"]} == pytest.approx(
        valued, abs=0.0051
    )


def test_clpeak_with_two_cards_an_infinity_and_another_backend(store):
    card = "Device {}: X\nDriver version : 1 (x) (Win32)\nwarning: x\nTransfer bandwidth (GBPS)\n"
    card += "enqueueReadBuffer : 5.{}\nenqueueMapBuffer(for read) : inf\n"
    devices = card.format(0, 1) + card.format(1, 2)
    text = f"Backend: CUDA\n{devices}Backend: OpenCL\nPlatform 0: P\n{devices}"
    with pytest.raises(BadInput, match="give --time and --host"):
        store.import_text(text)
    clpeak(store, text.replace("\n", "\r\n"))
    assert store.ask("results", "device", "driver", "value") == [
        (f"gpu{card}", "1 (x)", value)
        for card in (0, 1)
        for value in (5.1 + card * (5.2 - 5.1), None)
    ]


def test_clpeaks_first_json_and_csv(store):
    entry = {
        "platform": "P",
        "device": "X",
        "driver": "1",
        "test": "t",
        "metric": "m",
        "unit": "us",
    }
    as_csv = f"{','.join(entry)},value\n{','.join(entry.values())},2.5\n"
    assert clpeak(store, json.dumps([entry | {"value": 2.5}])) == clpeak(store, as_csv)
    assert store.ask("results", "metric", "value", "version") == [("clpeak.t.m", 2.5, 1)]
