"""Options that several `collector` commands take."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from clfleet_collector.moments import moment_ms
from clfleet_proto.console import options
from clfleet_proto.errors import BadInput
from clfleet_proto.vocabulary import DEVICE_TYPES, DRIVER_THRESHOLD_PCT, OUTLIER_THRESHOLD_PCT
lazy from clfleet_collector.api import Collector
lazy from clfleet_collector.folder import DataFolder
lazy from clfleet_collector.sites.gathering import gathered
lazy from clfleet_proto.console.progress import StatusLine
lazy from clfleet_proto.v1.admin_pb2 import QueryRequest, Selector


def moment(_: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    end = parameter.name == "until_unix_ms"
    try:
        return None if text is None else moment_ms(text, end=end, now=datetime.now(UTC))
    except BadInput as error:
        raise click.BadParameter(str(error)) from None


def data_option(**extra: Any) -> options.Option:
    return click.option(
        "--data",
        type=click.Path(file_okay=False, path_type=Path),
        help="The data folder. Default: $CLFLEET_DATA, else the system service's, else your own.",
        **extra,
    )


data = data_option(callback=lambda context, _, value: options.inherited(context, "data", value))

sites = click.option(
    "--sites",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Answer from what all sites have published there.",
)

hosts = options.together(
    options.globs("--host", "hosts", "Host names. Globs match in any letter case, and repeat."),
    options.pairs("--label", "labels", "Hosts with this label."),
)
devices = options.together(
    options.globs("--device", "devices", "Device names, such as gpu0."),
    options.globs("--model", "models", "Hardware models."),
    options.globs("--platform", "platforms", "OpenCL platforms."),
    options.globs("--driver", "drivers", "Driver versions or labels."),
    click.option("--type", type=click.Choice(DEVICE_TYPES, case_sensitive=False)),
)
period = options.together(
    click.option(
        "--since",
        "since_unix_ms",
        metavar="TIME",
        callback=moment,
        help="ISO 8601, or an age: 7d.",
    ),
    click.option("--until", "until_unix_ms", metavar="TIME", callback=moment),
    click.option("--job", "job_id", metavar="ID", help="Just this job."),
)
results = options.together(
    hosts,
    devices,
    options.globs("--metric", "metrics", "Metric names."),
    options.pairs("--tag", "tags", "Runs with this tag."),
    period,
)
sides = options.together(
    click.option("--base", metavar="DRIVER", default="", help="A version, a label or an id."),
    click.option("--new", metavar="DRIVER", default="", help="The driver to judge against it."),
)


def _percentage(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is not None and not re.fullmatch(r"\d{0,2}([.,]\d+|\d?(?<=\d))%?", text.strip()):
        raise click.BadParameter(f"{text!r} is not a percentage such as 1 or 0.5.")
    return None if text is None else min(float(text.strip().rstrip("%").replace(",", ".")), 100)


threshold = click.option(
    "--threshold",
    "threshold_pct",
    metavar="PCT",
    callback=_percentage,
    help=f"The smallest change that matters. Default: {DRIVER_THRESHOLD_PCT:g} for drivers, "
    f"{OUTLIER_THRESHOLD_PCT:g} for outliers.",
)
gate = options.together(
    threshold,
    click.option("--fail", is_flag=True, help="Exit 1 on regressed, broken or no data."),
    click.option("--strict", is_flag=True, help="As --fail, and on inconclusive too."),
)


def folder_of(given: dict[str, Any]) -> DataFolder:
    return DataFolder.find(given["data"])


def collector_of(given: dict[str, Any]) -> Collector:
    if not given.get("sites"):
        return Collector(folder_of(given))
    status = StatusLine()
    try:
        return Collector(
            gathered(given["sites"], lambda done: status.show(done, "reading new files"))
        )
    finally:
        status.clear()


def selector_of(given: dict[str, Any]) -> Selector:
    names = Selector.DESCRIPTOR.fields_by_name
    return Selector(**{name: value for name, value in given.items() if name in names})


def question_of(name: str, given: dict[str, Any]) -> QueryRequest:
    if bool(given.get("base")) != bool(given.get("new")):
        raise click.UsageError("--base and --new go together.")
    extras: dict[str, Any] = {
        key: given.get(key) for key in ("sql", "base", "new", "threshold_pct", "brief")
    }
    gated = bool(given.get("fail") or given.get("strict"))
    return QueryRequest(name=name, selector=selector_of(given), gate=gated, **extras)
