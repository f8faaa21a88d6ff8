"""What `agent devices` and `agent bench` print."""

import itertools
import sys
from collections.abc import Sequence
from decimal import Decimal

import click

from clfleet_agent.discovery import Machine
from clfleet_proto.console import output
from clfleet_proto.console.text import printable
from clfleet_proto.findings import findings
from clfleet_proto.identity import driver_id, driver_names
from clfleet_proto.table import RESULT_COLUMNS, Record, Table
from clfleet_proto.v1.results_pb2 import Catalog
from clfleet_proto.vocabulary import BETTER_WORDS

_DEVICE_BRIEF = ("device", "model", "platform", "driver")
_DEVICE_COLUMNS = (
    *("device", "type", "model", "platform", "driver", "driver_id", "locator", "opencl_name"),
    *("compute_units", "memory_mib", "source", "problem", "cure"),
)
_METRIC_COLUMNS = (
    *("metric", "version", "unit", "better", "kind", "profile", "measures", "counted", "checked"),
)
_MAX_NOTE_CHARS = 160


def print_devices(machine: Machine, form: str) -> None:
    names = driver_names(found.target.driver for found in machine.found)
    devices = [
        {
            "device": target.device.name,
            "type": target.device.type,
            "model": target.device.model,
            "platform": target.driver.platform,
            "driver": names[driver_id(target.driver)],
            "driver_id": driver_id(target.driver),
            "locator": target.device.locator,
            "opencl_name": target.details.get("opencl_name"),
            "compute_units": int(target.details.get("compute_units", 0)),
            "memory_mib": int(target.details.get("memory_mib", 0)),
            "source": library,
        }
        for target, library in ((found.target, found.library) for found in machine.found)
    ]
    problems = [{"source": p.source, "problem": p.cause, "cure": p.cure} for p in machine.problems]
    if form != "table":
        output.write(Table.of(_DEVICE_COLUMNS, [*devices, *problems]), form)
        return
    if devices:
        output.write(Table.of(_DEVICE_BRIEF, devices), form)
    for problem in machine.problems:
        click.echo(printable(f"! {problem.source}: {problem.cause}; {problem.cure}"))


def print_metrics(catalog: Catalog, form: str) -> None:
    records = (
        {name: getattr(metric, name) for name in _METRIC_COLUMNS[1:]}
        | {"metric": metric.name, "better": BETTER_WORDS[metric.better]}
        for metric in catalog.metrics
    )
    brief = ("metric", "unit", "kind", "profile", "measures", "counted", "checked")
    output.write(Table.of(_METRIC_COLUMNS, records), form, brief)


def print_runs(records: Sequence[Record], form: str) -> None:
    """Each run ends with its findings, which go to standard error beside a format for programs."""
    if form != "table":
        output.write(Table.of(RESULT_COLUMNS, records), form, RESULT_COLUMNS)
    prose = sys.stdout if form == "table" else sys.stderr
    for _, group in itertools.groupby(records, key=lambda record: record["run_id"]):
        run = list(group)
        notes = list(findings(run))
        if form == "table" or notes:
            heading = "{device}: {model}, under {platform} {driver}".format_map(run[0])
            print(printable(heading), file=prose)
        if form == "table":
            columns = ("metric", "value", "unit", "± %", "note")
            output.write(Table.of(columns, map(_brief, run)), form, columns)
            print()
        if notes:
            output.write_notes(notes, prose)


def _brief(record: Record) -> Record:
    if record["status"] != "ok":
        note = f"{record['status']}: {record.get('reason', '')}"
        return {"metric": record["metric"], "note": note[:_MAX_NOTE_CHARS]}
    half_width_pct = 50 * (record["ci_high"] - record["ci_low"]) / record["value"]
    note = "; ".join(filter(None, (record.get("variant"), record["flags"])))
    return {**record, "± %": Decimal(f"{half_width_pct:.1f}"), "note": note}
