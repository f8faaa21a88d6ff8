"""`query regressions`, and `query drivers` with a base and a new driver."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from clfleet_collector.queries.inquiry import Inquiry
from clfleet_collector.queries.known import Known
from clfleet_collector.queries.lost import Lost
from clfleet_collector.queries.rulings import EVENT, Event, Rulings, describe, event_of
from clfleet_collector.queries.sides import sides
from clfleet_proto.console.text import some_of
from clfleet_proto.table import Record, Table, grouped, iso_time
from clfleet_proto.vocabulary import BAD_VERDICTS, VERDICTS

COLUMNS = (
    *("model", "metric", "from_driver", "to_driver", "verdict"),
    *("change_pct", "ci_low_pct", "ci_high_pct", "hosts", "controls"),
    *("note", "caveat", "platform", "changed", "no_data", "open", "known", "finding"),
    *("from_driver_id", "to_driver_id"),
)
_NAMED = 5


def table(inquiry: Inquiry) -> Table:
    with inquiry.snapshot():
        found = records(inquiry, inquiry.selected_models())
    return Table.of([*COLUMNS, *["count"] * inquiry.request.brief], found)


def records(inquiry: Inquiry, models: set[str]) -> list[Record]:
    """Worst first, a rollout at a time. Findings have the columns that `ack` needs as well."""
    pair = sides(inquiry) if inquiry.request.name == "drivers" else []
    is_selected, known = inquiry.selection.has_metric, Known(inquiry.connection)
    wanted = {row.name for key, row in inquiry.metrics.items() if is_selected(key)}
    lost = (one for one in _in_question(inquiry, pair) if one.model in models)
    gone = [row for row in _lost_records(inquiry, lost) if row["metric"] in wanted]
    rows = {
        (event_of(row), row["metric"] or row["verdict"]): row
        for row in Rulings(inquiry, pair, wanted, unfolded=set(map(event_of, gone))).rows(models)
    }
    for row in gone:
        key = (event_of(row), row["metric"])
        rows[key] = _with_loss(rows[key], row) if key in rows else row
    for row in rows.values():
        row |= _finding(row, known)
    return [*own for own in grouped(sorted(rows.values(), key=_badness), *EVENT)]


def _badness(row: Record) -> tuple[object, ...]:
    return (
        VERDICTS.index(row["verdict"]),
        row["change_pct"] or 0,
        row["changed"],
        event_of(row),
        row["metric"],
    )


def _in_question(inquiry: Inquiry, pair: list[set[int]]) -> list[Lost]:
    selection = inquiry.selection
    lost = [x for x in inquiry.lost if x.by_a_driver and selection.has_device(x.device_key)]
    if not pair:
        return [x for x in lost if any(map(selection.has_driver, (x.driver_key, x.new_key)))]
    base, new = pair
    return [x for x in lost if x.driver_key in new or (x.driver_key in base and x.new_key in new)]


def _with_loss(judged: Record, lost: Record) -> Record:
    """What the other devices show must not hide behind the lost one, which may be known."""
    if judged["verdict"] in BAD_VERDICTS:
        return judged | {"note": "; ".join(filter(None, (judged["note"], lost["note"])))}
    return judged | {name: lost[name] for name in ("verdict", "note", "hosts", "gone")}


def _finding(row: Record, known: Known) -> Record:
    if not (row["verdict"] in BAD_VERDICTS or row["no_data"]):
        return {"known": False}
    # Without the new driver, so that tomorrow's build does not raise it afresh. A lost device is
    # another trouble, and knowing of it excuses no later regression.
    identity = (row["model"], row["from_driver_id"], *["gone"] * ("gone" in row))
    subject = "{model}, from {from_driver}".format_map(row)
    return known.columns(subject, identity, row, valued=row["verdict"] == "regressed")


def _lost_records(inquiry: Inquiry, lost: Iterable[Lost]) -> Iterator[Record]:
    hit: defaultdict[tuple[Event, str], list[tuple[Lost, Record]]] = defaultdict(list)
    for one in lost:
        about = describe(inquiry, one.device_key, one.driver_key, one.new_key)
        for name in {inquiry.metrics[key].name for key in one.metric_keys}:
            hit[event_of(about), name].append((one, about | {"metric": name}))
    for own in hit.values():
        (first, row), names = own[0], sorted(f"{one.host} {one.device}" for one, _ in own)
        notes = (f"the device is gone: {some_of(names, _NAMED)}", first.problem)
        yield (
            dict.fromkeys(COLUMNS)
            | row
            | {
                "verdict": "broken",
                "gone": True,
                "note": "; ".join(filter(None, notes)),
                "hosts": len({one.host_id for one, _ in own}),
                "controls": 0,
                "changed": iso_time(first.time_ms),
                "no_data": False,
                "open": False,
                "count": 1,
            }
        )
