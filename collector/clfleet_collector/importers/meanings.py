"""What the words in a row stand for: its metric, and the device and driver that it is about."""

import json
import re
from collections.abc import Mapping

from google.protobuf import json_format

from clfleet_collector.store.annotations import Note
from clfleet_collector.store.imports import Foreign
from clfleet_proto import models
from clfleet_proto.errors import BadInput
from clfleet_proto.v1.results_pb2 import BETTER_HIGHER, BETTER_LOWER, MetricInfo, Target

type Cells = Mapping[str, str]

_UNITS = {
    **{unit.lower(): unit for unit in ("GFLOP/s", "TFLOP/s", "GOP/s", "TOP/s", "ns", "us", "ms")},
    **dict.fromkeys(("gflops", "gflops/s"), "GFLOP/s"),
    **dict.fromkeys(("gops", "giops"), "GOP/s"),
    **dict.fromkeys(("\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"), "us"),
    **dict.fromkeys(("gb/s", "gbps"), "GB/s"),
    "tflops": "TFLOP/s",
    "tops": "TOP/s",
}
# Bits are not bytes.
_AS_WRITTEN = ("Gb/s", "Gbps")
_RATE = re.compile(r"(/s|/sec|ps|hz)$", re.IGNORECASE)
_DURATION = re.compile(r"[num]?s(ec)?|seconds?|min", re.IGNORECASE)
_CPU = re.compile(r"\b(cpu|pthread|xeon|epyc|ryzen|threads|core(?=\(TM| i))\b", re.IGNORECASE)


def _require(cells: Cells, *names: str) -> None:
    for name in names:
        if not cells[name]:
            raise BadInput(f"its {name} is empty")


def metric(cells: Cells) -> MetricInfo:
    _require(cells, "metric", "unit")
    unit, word = cells["unit"], cells["better"].lower()
    unit = unit if unit in _AS_WRITTEN else _UNITS.get(unit.lower(), unit)
    if word not in ("", "higher", "lower"):
        raise BadInput(f"better is {cells['better'][:60]!r}; write higher or lower")
    if not (word or _RATE.search(unit) or _DURATION.fullmatch(unit)):
        raise BadInput(f"the unit {unit[:60]!r} does not tell what is better; add a column better")
    if not (version := re.fullmatch(r"(\d{1,9})([.,]0+)?", cells["version"] or "1")):
        raise BadInput(f"version is {cells['version'][:60]!r}; write a whole number")
    described = MetricInfo(name=cells["metric"], version=int(version[1]), unit=unit)
    higher = word == "higher" if word else _RATE.search(unit)
    described.better = BETTER_HIGHER if higher else BETTER_LOWER
    try:
        models.MetricInfo.check(described)
    except BadInput as error:
        raise BadInput(f"metric {cells['metric'][:60]!r}: {error}") from None
    return described


def target(cells: Cells, run_cell: str | None, note_lists: list[str | None] | None) -> Foreign:
    """`run_cell` is the first that its rows have. `note_lists` are those in any, as JSON."""
    _require(cells, "host", "model", "driver")
    cells = {name: text.replace("\N{NO-BREAK SPACE}", " ") for name, text in cells.items()}
    # A spreadsheet takes 550.10 for a number, and writes it in its own way.
    cells["driver"] = re.sub(r"^(\d+),(\d+)$", r"\1.\2", cells["driver"])
    if re.fullmatch(r"\d[.,]\d+E[+-]\d+", cells["driver"], re.IGNORECASE):
        raise BadInput(f"driver {cells['driver']!r} was saved as a number; format it as text")
    try:
        about = json.loads(run_cell or "{}")
        told = json_format.ParseDict(about.get("target", {}), Target(), ignore_unknown_fields=True)
        labels = dict(about.get("labels") or {})
        notes = dict.fromkeys(
            Note(**note) for text in note_lists or () for note in json.loads(text or "[]")
        )
    except ValueError, TypeError, AttributeError, json_format.ParseError:
        raise BadInput("its run cell is damaged; empty it") from None
    device, driver = told.device, told.driver
    # A cell that was edited wins over what the run cell remembers.
    shown = re.sub(r"#[0-9a-f]{6}$", "", cells["driver"])
    if (driver.label or driver.version) != shown:
        if cells["driver_id"]:
            driver.label, driver.version = shown * bool(driver.version), driver.version or shown
        else:
            driver.Clear()
            driver.version = cells["driver"]
    driver.platform = cells["platform"] or driver.platform
    if device.model != cells["model"]:
        device.Clear()
    guess = "cpu" if cells["device"].startswith("cpu") or _CPU.search(cells["model"]) else "gpu"
    device.type = cells["type"].lower() or device.type or guess
    device.model, device.name = cells["model"], cells["device"] or f"{device.type}0"
    ids = (cells["host_id"], cells["device_id"], cells["driver_id"])
    foreign = Foreign(told, cells["host"], bool(cells["device"]), ids, labels, list(notes))
    models.Foreign.check(foreign)
    return foreign
