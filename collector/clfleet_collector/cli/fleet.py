"""`collector agents`, `schedule`, `alerts`, `cancel` and `move`."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import click
lazy from tzlocal import get_localzone_name

from clfleet_collector.cli import parameters
from clfleet_collector.cli.showing import show
from clfleet_proto.console import entry, options
from clfleet_proto.console.text import counted, some_of
from clfleet_proto.errors import Failure
from clfleet_proto.table import Record
lazy from clfleet_collector.client import connect
lazy from clfleet_proto.v1.admin_pb2 import Order

_NAMED = 20
_listing = options.together(parameters.data, options.output_format)


def _order(given: dict[str, Any], **body: Any) -> list[Record]:
    with closing(connect(parameters.folder_of(given))) as collector:
        return collector.manage(Order(selector=parameters.selector_of(given), **body)).records()


def _names(records: Sequence[Record]) -> str:
    return some_of([record["name"] for record in records], _NAMED)


def _list(name: str, given: dict[str, Any]) -> None:
    with parameters.collector_of(given).stream(parameters.question_of(name, given)) as table:
        show(name, table, given["form"])


@click.group(epilog="Example: collector agents list")
@parameters.data
def agents(**_: Any) -> None:
    """The machines and people that have joined."""


@agents.command("list", epilog="Example: collector agents list --label rack=a3")
@options.together(parameters.hosts, _listing)
def list_agents(**given: Any) -> None:
    """Each one's state, versions and labels."""
    _list("agents", given)


@agents.command(epilog="Example: collector agents label 'node1*' rack=a3 spare-")
@click.argument("host")
@click.argument("changes", metavar="K=V|K-...", nargs=-1, required=True)
@parameters.data
def label(host: str, changes: Sequence[str], **given: Any) -> None:
    """Set labels on the hosts that HOST matches, or remove those written KEY-."""
    remove = [text[:-1] for text in changes if text.endswith("-") and "=" not in text]
    pairs = options.parse_pairs([text for text in changes if text[:-1] not in remove])
    done = _order(given | {"hosts": [host]}, label={"set": pairs, "remove": remove})
    entry.say(f"Labelled {_names(done)}.")


@agents.command(epilog="Example: collector agents rename node7 gpu-box")
@click.argument("host")
@click.argument("name")
@parameters.data
def rename(host: str, name: str, **given: Any) -> None:
    """Give a host another name. Its history stays with it."""
    entry.say(f"It is now {_names(_order(given | {'hosts': [host]}, rename=name))}.")


@agents.command(epilog="Example: collector agents revoke node7")
@click.argument("name", required=False)
@click.option("--invitations", is_flag=True, help="All join strings that could still be used.")
@parameters.data
def revoke(name: str | None, invitations: bool, **given: Any) -> None:
    """End a host's or a person's credential, and its calls with it."""
    if bool(name) == invitations:
        raise click.UsageError("Give a name, or --invitations.")
    if invitations:
        count = _order(given, revoke_invitations=True)[0]["invitations"]
        entry.say(f"Revoked {counted(count, 'invitation')}.")
    else:
        entry.say(f"Revoked {_names(_order(given, revoke=name))}.")


@agents.command(epilog="Example: collector agents retire node7")
@click.argument("hosts", metavar="HOST...", nargs=-1, required=True)
@parameters.data
def retire(**given: Any) -> None:
    """Revoke hosts, and leave them out of comparisons and alerts. Their results stay."""
    entry.say(f"Retired {_names(_order(given, retire=True))}.")


@agents.command(epilog="Example: collector agents merge node7-2 node7")
@click.argument("host")
@click.argument("into")
@parameters.data
def merge(host: str, into: str, **given: Any) -> None:
    """Make two hosts one, named INTO, as after a reinstall. The live agent goes on as it."""
    entry.say(f"Merged into {_names(_order(given | {'hosts': [host]}, merge_into=into))}.")


@click.group(epilog="Example: collector schedule list")
@parameters.data
def schedule(**_: Any) -> None:
    """Jobs that recur."""


@schedule.command(
    "add", epilog="Example: collector schedule add '30 2 * * *' --type gpu --profile quick"
)
@click.argument("cron")
@click.option("--name", default="", help="Default: its profile's.")
@click.option("--tz", "--time-zone", "--timezone", "zone", help="Default: this machine's.")
@options.duration("--spread", "1h", "Hosts start at their own moments within this time.")
@options.together(parameters.hosts, parameters.devices, options.plan, parameters.data)
def add_schedule(cron: str, name: str, zone: str | None, spread: int, **given: Any) -> None:
    """Measure at the times of a cron expression: minute, hour, day, month, weekday."""
    fields = {
        "name": name,
        "cron": cron.strip(),
        "time_zone": zone or get_localzone_name() or "UTC",
    }
    plan, selector = options.take_plan(given), parameters.selector_of(given)
    done = _order(
        given, add_schedule={**fields, "plan": plan, "selector": selector, "spread_s": spread}
    )
    entry.say(f"Added the schedule {_names(done)}, in the time zone {fields['time_zone']}.")


@schedule.command("list", epilog="Example: collector schedule list")
@_listing
def list_schedules(**given: Any) -> None:
    """Each schedule, and when it is next due."""
    _list("schedules", given)


@schedule.command("remove", epilog="Example: collector schedule remove weekly")
@click.argument("name")
@parameters.data
def remove_schedule(name: str, **given: Any) -> None:
    """End a schedule, and its jobs that are still open."""
    entry.say(f"Removed the schedule {_names(_order(given, remove_schedule=name))}.")


@click.group(epilog="Example: collector alerts list")
@parameters.data
def alerts(**_: Any) -> None:
    """Webhooks that hear when something is wrong."""


@alerts.command("add", epilog="Example: collector alerts add https://hooks.example.org/abc")
@click.argument("url")
@click.option("--name", default="", help="Default: its server's.")
@click.option("--slack", is_flag=True, help="Post Slack's form, as is done for hooks.slack.com.")
@parameters.data
def add_webhook(url: str, name: str, slack: bool, **given: Any) -> None:
    """Post alerts to URL (or - to read it from the input), as JSON."""
    done = _order(
        given, add_webhook={"name": name, "url": options.pasted([url]).strip(), "slack": slack}
    )
    entry.say(f"Added the webhook {_names(done)}; `collector alerts test` tries it.")


@alerts.command("list", epilog="Example: collector alerts list")
@_listing
def list_webhooks(**given: Any) -> None:
    """Each webhook, and how its deliveries fare."""
    _list("webhooks", given)


@alerts.command(epilog="Example: collector alerts test")
@click.argument("name", default="")
@parameters.data
def test(name: str, **given: Any) -> None:
    """Post a test alert to one webhook, or to all."""
    records = _order(given, test_webhook=name)
    if working := [record for record in records if not record["error"]]:
        entry.say(f"Delivered to {_names(working)}.")
    if failed := ["{name}: {error}".format_map(record) for record in records if record["error"]]:
        raise Failure("; ".join(failed))


@alerts.command("remove", epilog="Example: collector alerts remove hooks.example.org")
@click.argument("name")
@parameters.data
def remove_webhook(name: str, **given: Any) -> None:
    """Stop posting to a webhook."""
    entry.say(f"Removed the webhook {_names(_order(given, remove_webhook=name))}.")


@click.command(epilog="Example: collector cancel 3f9c01ab77e2")
@click.argument("job", default="")
@click.option("--all", "everything", is_flag=True, help="Every open job.")
@options.together(parameters.hosts, parameters.data)
def cancel(job: str, everything: bool, **given: Any) -> None:
    """Stop a job, on all hosts or on some. Runs that have finished are kept."""
    if bool(job) == everything:
        raise click.UsageError("Give a job's id, or --all.")
    done = _order(given, cancel=job.strip().lower())
    entry.say(f"Cancelled on {_names(done)}." if done else "Nothing was open.")


@click.command(epilog="Example: collector move lab2.example.org:7470")
@click.argument("address", metavar="HOST:PORT")
@parameters.data
def move(address: str, **given: Any) -> None:
    """Tell the agents where the collector will be. They try there whenever it is not here."""
    offline = _order(given, move=address)
    entry.say("The agents that are online know. Move the data folder, and serve it there.")
    if offline:
        entry.say(
            "Offline, and told when they come back or by `agent serve --collector`:"
            f" {_names(offline)}."
        )
