"""`collector run`."""

from collections.abc import Callable, Sequence
from typing import Any
lazy import socket

import click

from clfleet_collector.cli import parameters
from clfleet_collector.cli.showing import show
from clfleet_proto.console import entry, options
from clfleet_proto.console.text import counted, some_of
from clfleet_proto.errors import Failure
from clfleet_proto.vocabulary import OPEN_TASK_STATES
lazy from clfleet_collector import local
lazy from clfleet_collector.folder import DataFolder
lazy from clfleet_proto.console.progress import StatusLine
lazy from clfleet_proto.v1.admin_pb2 import JobRequest, QueryRequest, Selector, Task

_LOCAL_ONLY = {"icds": "--icd", "driver_labels": "--driver-label", "name": "--name"}
_FLEET_ONLY = {"hosts": "--host", "labels": "--label", "no_wait": "--no-wait"}
# A job on more hosts than this ends with the headline metrics, not all that it measured.
_MAX_HOSTS_IN_FULL = 4
_HOSTS_NAMED = 20


@click.command(epilog="Example: collector run --label rack=a3 --type gpu --profile quick")
@options.together(parameters.hosts, parameters.devices, options.plan)
@click.option("--local", is_flag=True, help="Measure this machine, with no daemon or join needed.")
@options.together(options.drivers, options.host_name("With --local: the host to record."))
@click.option("--no-wait", is_flag=True, help="Print the job's id and return.")
@click.option("--force", is_flag=True, help="Measure even where someone is using the machine.")
@options.duration("--wait-offline", "30s", "How long to wait here for an agent that is offline.")
@options.duration("--expire", "24h", "How long the job waits for one that is offline or busy.")
@options.together(parameters.data, options.output_format)
def run(local: bool, **given: Any) -> None:
    """Measure the selected devices, with live progress and then the results."""
    for name, flag in (_FLEET_ONLY if local else _LOCAL_ONLY).items():
        if given[name]:
            raise click.UsageError(f"{flag} {'does not go with' if local else 'needs'} --local.")
    plan = options.take_plan(given)
    request = JobRequest(plan=plan, selector=parameters.selector_of(given), ttl_s=given["expire"])
    request.force = local or given["force"]
    folder = parameters.folder_of(given)
    if local:
        _run_here(folder, request, given)
        return
    submitted = parameters.collector_of(given).submit(request)
    entry.say(f"Job {submitted.job_id}, for {counted(submitted.hosts, 'host')}.")
    if given["no_wait"]:
        click.echo(submitted.job_id)
        return
    try:
        _see_through(request, submitted.job_id, given, lambda: None)
    except KeyboardInterrupt:
        entry.say(f"The job goes on; `collector cancel {submitted.job_id}` stops it.")
        raise


def _run_here(folder: DataFolder, request: JobRequest, given: dict[str, Any]) -> None:
    arguments = [f"--icd={path.absolute()}" for path in given["icds"]]
    arguments += [f"--driver-label={label}" for label in given["driver_labels"]]
    options.require_labels_to_fit(given["icds"], given["driver_labels"])
    status = StatusLine()
    with (
        local.collector(folder, lambda: status.show(0, "waiting for another local run")) as remote,
        local.agent(folder, remote, given["name"] or socket.gethostname(), arguments) as agent,
    ):
        status.show(0, "looking for devices")
        request.member_id = agent.member_id
        try:
            submitted = remote.submit(request, agent.require_alive)
        finally:
            status.clear()
        _see_through(request, submitted.job_id, given, agent.require_alive)


def _see_through(
    request: JobRequest,
    job_id: str,
    given: dict[str, Any],
    meanwhile: Callable[[], None],
) -> None:
    collector = parameters.collector_of(given)
    tasks = collector.follow(job_id, given["wait_offline"], meanwhile)
    name = "compare" if given["form"] == "table" else "results"
    question = QueryRequest(name=name, selector=Selector(job_id=job_id))
    question.all_metrics = bool(request.plan.metrics) or len(tasks) <= _MAX_HOSTS_IN_FULL
    with collector.stream(question) as table:
        rows = list(table.rows)
    if rows or given["form"] != "table":
        show(name, table._replace(rows=rows), given["form"])
    _report(tasks, job_id)


def _report(tasks: Sequence[Task], job_id: str) -> None:
    """Say each note once, and fail if any host did not finish."""
    notes: dict[str, list[str]] = {}
    for task in sorted(tasks, key=lambda task: (task.state != "done", task.host)):
        note = task.note if task.state == "done" else f"{task.state}: {task.note}".rstrip(": ")
        if task.state in OPEN_TASK_STATES:
            note = "offline; the job waits for it until it expires"
        if note:
            notes.setdefault(note, []).append(task.host)
    for note, hosts in notes.items():
        entry.say(f"{some_of(hosts, _HOSTS_NAMED)}: {note}")
    if unfinished := sorted(task.host for task in tasks if task.state != "done"):
        raise Failure(
            f"{counted(len(unfinished), 'host')} did not finish: {', '.join(unfinished)}; "
            f"see `collector query jobs --job {job_id}`"
        )
