"""Verdicts and outliers from real stores."""

import random

import pytest

from clfleet_collector import curation
from clfleet_collector.cli import charts, verdicts
from clfleet_collector.gates import objection
from clfleet_proto.errors import BadInput
from clfleet_proto.v1.admin_pb2 import AckRequest, NoteRequest, QueryRequest, Selector
from clfleet_proto.v1.results_pb2 import Inventory, Problem
from clfleet_proto.vocabulary import VERDICTS
from tests.support.stores import DAY_MS, NOW_MS, run, target

PLAIN = {"memory.read": 100, "memory.write": 100, "launch.roundtrip": 10}
SLOW = {"memory.read": 90}


def live(store, host, drivers, changes=None, slot=0, edit=lambda made, letter: None, start=40):
    """One run a night, under the driver of each letter. `changes` are by letter, in any case."""
    noise, runs = random.Random(f"{host}{slot}{start}"), []
    for night, letter in enumerate(drivers):
        values = PLAIN | (changes or {}).get(letter, {})
        values = {
            m: v if isinstance(v, str) else v * noise.gauss(1, 0.001)
            for m, v in values.items()
            if v
        }
        if letter != " ":
            runs.append(run(values, target(letter.upper(), slot=slot), days_ago=start - night))
            edit(runs[-1], letter)
    store.add(host, *runs)


def judged(store, name="regressions", **question):
    rows = store.ask(name, **question)
    return {(r["from_driver"] + r["to_driver"], r["metric"]): r for r in rows}


def words(store, **question):
    return {
        k: r["verdict"] for k, r in judged(store, **question).items() if r["verdict"] != "unchanged"
    }


def test_a_staggered_rollout_is_one_event_and_eight_gpus_are_one_host(store):
    changes = {"B": {"memory.read": 90, "launch.roundtrip": 8}}
    live(store, "a", "AAAAAABBBBBB", changes)
    for slot in range(8):
        live(store, "b", "AAA AAAAB BB", changes, slot)
    for host in "cde":
        live(store, host, "A" * 12)
    rows = store.ask("regressions")
    assert [(r["metric"], r["verdict"], r["hosts"], r["controls"]) for r in rows] == [
        ("memory.read", "regressed", 2, 3),
        ("launch.roundtrip", "improved", 2, 3),
        ("memory.write", "unchanged", 2, 3),
    ]
    assert [round(r["change_pct"]) for r in rows] == [-10, 25, 0]
    assert rows[0]["ci_low_pct"] < rows[0]["change_pct"] < rows[0]["ci_high_pct"]
    assert store.ask("regressions", metrics=["*read"]) == rows[:1]
    assert store.ask("regressions", "hosts", "controls", hosts=["a"])[0] == (1, 3)
    assert store.ask("regressions", since_unix_ms=NOW_MS) == []
    assert store.ask("regressions", until_unix_ms=NOW_MS - 36 * DAY_MS) == []
    text = "\n".join(verdicts.rollouts(rows, ["regressed"], 100))
    assert text.count("X100: A to B") == 1
    assert "1 regressed, 1 improved, 1 unchanged" in text


def test_what_the_controls_do_too_is_not_the_drivers_doing(store):
    live(store, "a", "AAAAABBBBB", {"B": SLOW})
    assert words(store) == {("AB", "memory.read"): "regressed"}
    assert "no controls" in store.ask("regressions")[0]["caveat"]
    for host in "bcd":
        live(store, host, "AAAAAaaaaa", {"a": SLOW})
    assert words(store) == {}


def test_rollbacks_and_skipped_versions_are_changes_of_their_own(store):
    live(store, "a", "AAAABBBBAAAACCCC", {"B": SLOW})
    live(store, "b", "AAAAAAAAAABBBBCCCC", {"B": SLOW})
    assert words(store) == {
        ("AB", "memory.read"): "regressed",
        ("BA", "memory.read"): "improved",
        ("BC", "memory.read"): "improved",
    }
    assert judged(store)["AC", "memory.read"]["hosts"] == 1
    assert len(store.ask("drivers", base="A", new="C", hosts=["b"])) == 3
    assert words(store, name="drivers", base="C", new="B") == {("CB", "memory.read"): "regressed"}


def test_a_pinned_base_shows_slow_decay(store):
    letters = "ABCDEFGH"
    decay = {letter: {"memory.read": 100 - 0.5 * n} for n, letter in enumerate(letters)}
    live(store, "ci", "".join(letter * 5 for letter in letters), decay)
    assert "regressed" not in words(store).values()
    assert words(store, name="drivers", base="A", new="H") == {("AH", "memory.read"): "regressed"}


def test_one_run_a_side_is_inconclusive_and_says_what_would_settle_it(store):
    live(store, "a", "AB", {"B": SLOW})
    row = judged(store)["AB", "memory.read"]
    assert (row["verdict"], row["ci_low_pct"], round(row["change_pct"])) == (
        "inconclusive",
        None,
        -10,
    )
    assert "twice more" in row["note"]
    assert objection([row], strict=False) == ""
    assert objection([row], strict=True) == "1 inconclusive"


def test_one_run_a_build_borrows_the_noise_of_earlier_builds(store):
    live(store, "ci", "ABCDEFGHIJ", {"J": SLOW})
    assert words(store)["IJ", "memory.read"] == "regressed"


@pytest.mark.parametrize(
    ("drivers", "after", "verdict", "note"),
    [
        ("AAAABB", "wrong", "broken", "now wrong in 2 of 2 runs"),
        ("AAAAB", "crashed", "inconclusive", "now crashed in 1 of 1 run; run it again"),
        ("AAAAB", "unsupported", "broken", "now unsupported in 1 of 1 run"),
        ("AAAABB", None, "broken", "the metric is gone"),
        ("AAAAB", None, "inconclusive", "not measured under the new driver"),
    ],
)
def test_a_metric_that_is_lost_shuts_the_gate(store, drivers, after, verdict, note):
    live(store, "a", drivers, {"B": {"memory.read": after}})
    row = judged(store)["AB", "memory.read"]
    assert (row["verdict"], row["note"]) == (verdict, note)
    assert objection(store.ask("regressions"), strict=False)


def test_fixed_flaky_and_busy(store):
    def busy(made, letter):
        made.results[1].flags.extend(["busy"] * letter.islower())

    changes = {
        "A": {"memory.read": "wrong"},
        "b": {"memory.write": 50, "launch.roundtrip": "timeout"},
    }
    live(store, "a", "AAAAABbBBB", changes, edit=busy)
    assert words(store) == {("AB", "memory.read"): "fixed"}


def test_a_smaller_profile_loses_no_metric(store):
    def profile(made, letter):
        made.profile = "quick" if letter == "B" else "standard"

    live(store, "a", "AAAABBB", {"B": {"memory.read": None}}, edit=profile)
    assert words(store) == {("AB", "memory.read"): "inconclusive"}


def test_what_changed_with_the_driver_is_said(store):
    def edit(made, letter):
        made.context["os_kernel"] = letter
        made.results[0].variant, made.results[0].size_bytes = f"shape {letter}", ord(letter)
        made.results[0].flags.extend(["throttled"] * (letter == "B"))
        made.results[1].version = ord(letter) - 64

    live(store, "a", "AAAABBBB", {"B": {"memory.read": 90, "memory.write": 50}}, edit=edit)
    read, write = (judged(store)["AB", f"memory.{name}"] for name in ("read", "write"))
    assert read["note"] == (
        "throttled in 100% of runs, against 0%; the winning variant changed too, from shape A to "
        "shape B; the size in bytes changed too, from 65 to 66"
    )
    assert "OS kernel B against A on 1 host" in read["caveat"]
    assert (write["verdict"], write["change_pct"], write["no_data"]) == (
        "inconclusive",
        None,
        False,
    )
    assert "version (1, 2) changed too" in write["note"]


def test_side_by_side_is_no_change_and_pairs_cancel_a_noisy_machine(store):
    noise, runs = random.Random(1), []
    for turn in range(8):
        level = noise.uniform(0.5, 1)
        for place, (one, other) in enumerate(noise.sample(["AB", "BA"], 2)):
            value = (95 if one == "B" else 100) * level * noise.gauss(1, 0.005)
            when = 1 - turn / 10 - place / 100
            runs.append(
                run({"memory.read": value}, target(one), when, other, job_id="1", repeat=turn)
            )
    store.add("a", *runs)
    assert store.ask("regressions") == []
    (row,) = store.ask("drivers", base="A", new="B")
    assert (row["verdict"], round(row["change_pct"])) == ("regressed", -5)
    assert sorted(store.ask("drivers", "driver", "state")) == [
        ("A", "installed"),
        ("B", "installed"),
    ]


def test_a_build_that_lists_no_device_does_not_pass(store):
    live(store, "ci", "AAA")
    problem = Problem(source="new.icd", cause="lists no device")
    store.list_devices("ci", Inventory(problems=[problem]))
    assert "no data" in objection(store.ask("drivers", base="A", new="B", gate=True), strict=False)
    with pytest.raises(BadInput, match="no driver matches 'B'"):
        store.ask("drivers", base="A", new="B")
    assert set(store.ask("regressions", "verdict", "to_driver", "note")) == {
        ("broken", "none", "the device is gone: ci gpu0; new.icd: lists no device")
    }


def test_a_device_that_its_host_left_behind_is_broken(store):
    live(store, "a", "AAAABBB")
    live(store, "a", "AAAA", slot=1)
    assert set(words(store).values()) == {"broken"}


def ack(store, **fields):
    return curation.acknowledging(store.connection, store.folder, AckRequest(**fields))(
        store.ingest
    )


def test_a_known_finding_passes_until_it_gets_worse(store):
    def gate(new):
        return objection(store.ask("drivers", base="A", new=new), strict=False)

    live(store, "ci", "AAAABBBBCCCCDDDD", {"B": SLOW, "C": SLOW, "D": {"memory.read": 80}})
    finding = store.ask("drivers", base="A", new="B")[0]["finding"]
    assert gate("B") == "1 regressed"
    ack(store, findings=[finding], question=QueryRequest(name="drivers", base="A", new="B"))
    assert (gate("B"), gate("C"), gate("D")) == ("", "", "1 regressed")
    ack(store, findings=[finding], remove=True)
    assert gate("B") == "1 regressed"
    with pytest.raises(BadInput, match="no finding 'nope'"):
        ack(store, findings=["nope"])


def fleet(store):
    for number in range(8):
        level = 100 + 1.5 * (number % 4 - 1.5)
        live(store, f"n{number}", "A" * 16, {"A": {"memory.read": level}}, edit=link)


def link(made, letter):
    made.context["pcie_width"] = "8" if letter == "a" else "16"


def test_outliers(store):
    def throttle(made, letter):
        made.results[0].flags.extend(["throttled"] * letter.islower())

    fleet(store)
    assert store.ask("outliers") == []
    live(store, "trails", "a" * 16, {"a": {"memory.read": 80}}, edit=link)
    live(store, "fell", "A" * 10 + "a" * 6, {"a": {"memory.read": 95}}, edit=link)
    live(store, "wrong", "A" * 14 + "aa", {"a": {"memory.write": "wrong"}})
    live(store, "hot", "A" * 12 + "aaaa", edit=throttle)
    live(store, "blip", "A" * 14 + "aA", {"a": {"memory.read": 50, "memory.write": "timeout"}})
    live(store, "upgraded", "A" * 8 + "B" * 8, {"B": {"memory.read": 50}})
    rows = store.ask("outliers")
    assert [
        (r["host"], r["kind"], r["change_pct"] and round(r["change_pct"]), r["differs"])
        for r in rows
    ] == [
        ("wrong", "wrong", None, None),
        ("trails", "trails", -20, "PCIe width 8 against 16 on its peers"),
        ("fell", "fell", -5, "PCIe width 8 against 16 before"),
        ("hot", "throttles", 0, None),
    ]
    assert rows[2]["since"] == store.ask("results", hosts=["fell"], metrics=["*read"])[10]["time"]
    assert store.ask("outliers", "peers", hosts=["trails"]) == [(12,)]
    assert "PCIe width 8" in "\n".join(verdicts.outliers(rows, 100))
    ack(store, question=QueryRequest(selector=Selector(hosts=["fell"])))
    assert [r["host"] for r in store.ask("outliers") if r["known"]] == ["fell"]


def test_a_warm_room_makes_no_outlier(store):
    for number in range(6):
        live(store, f"n{number}", "A" * 10 + "a" * 6, {"a": {"memory.read": 96}})
    assert store.ask("outliers") == []


def test_a_note_shows_in_history_and_can_start_a_baseline(store):
    def note(text, days_ago, **fields):
        when = NOW_MS - int(days_ago * DAY_MS)
        request = NoteRequest(selector=Selector(hosts=["a"]), unix_ms=when, text=text, **fields)
        curation.noting(store.connection, request)(store.ingest)

    live(store, "a", "AAAABBBBBBbbbb", {"b": SLOW})
    assert store.ask("outliers", "kind") == [("fell",)]
    note("slower memory", 30.5, baseline=True)
    note("dusted", 0)
    assert (store.ask("outliers"), words(store)) == ([], {})
    rows = store.ask("history", metrics=["*read"])
    events = [(n, row["event"].partition(" of ")[0]) for n, row in enumerate(rows) if row["event"]]
    assert events == [(4, "driver was A"), (10, "new baseline"), (13, "then note")]
    lines = list(charts.render([rows], 80))
    assert "under B: driver was A" in "\n".join(lines)
    assert max(map(len, lines)) <= 80
    assert "".join(lines).count("•") == 14
    note("slower memory", 0, remove=True)
    assert store.ask("outliers", "kind") == [("fell",)]


def test_long_lists_fit_the_terminal(store):
    many = {f"memory.matrix_x4_restrict/{n}": 5 for n in range(30)}
    live(store, "a", "AAAABBBB", {"A": many, "B": dict.fromkeys(many, "crashed") | SLOW})
    lines = list(verdicts.rollouts(store.ask("regressions"), VERDICTS, 100))
    assert max(map(len, lines)) <= 100
    assert len(lines) < 15


def test_knowing_of_a_lost_device_excuses_no_regression(store):
    live(store, "ci", "AAAA")
    store.list_devices("ci", Inventory(problems=[Problem(source="b.icd", cause="lists no device")]))
    ack(store, question=QueryRequest(name="regressions"))
    assert objection(store.ask("regressions"), strict=False) == ""
    store.list_devices("ci", Inventory(targets=[target("C")]))
    live(store, "ci", "CCCC", {"C": SLOW}, start=30)
    assert objection(store.ask("regressions"), strict=False) == "1 regressed"


def test_two_labels_on_one_build_are_said_to_be_so(store):
    def label(made, letter):
        made.target.driver.label = {"A": "monday", "a": "tuesday"}[letter]

    live(store, "ci", "AAAAaaaa", edit=label)
    rows = store.ask("drivers", base="monday", new="tuesday")
    assert {row["caveat"].partition(",")[0] for row in rows} == {"both labels are on one build"}


def test_a_lost_device_hides_no_regression_of_the_others(store):
    live(store, "a", "AAAABBBB", {"B": SLOW})
    live(store, "a", "AAAA", slot=1)
    assert words(store)["AB", "memory.read"] == "regressed"
    ack(
        store,
        question=QueryRequest(name="regressions", selector=Selector(metrics=["*write", "launch*"])),
    )
    assert objection(store.ask("regressions"), strict=False) == "1 regressed"


@pytest.mark.parametrize("has_agent", [False, True])
def test_a_device_that_went_weeks_before_a_driver_came_is_not_its_doing(store, has_agent):
    live(store, "a", "A" * 24 + "BBBB")
    live(store, "a", "AAAA", slot=1)
    if has_agent:
        store.list_devices("a", Inventory(targets=[target("B")]))
    assert words(store) == {}
    assert store.ask("outliers", "device", "kind") == [("gpu1", "gone")]
