"""What a real collector does by itself, with scripted agents."""

import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from clfleet_collector.store.schedules import next_due
from clfleet_proto.v1.admin_pb2 import Schedule
from clfleet_proto.v1.results_pb2 import Inventory, Problem
from tests.support.processes import eventually
from tests.support.scripted import ScriptedAgent
from tests.support.stores import target
from tests.support.webhook import Webhook

pytestmark = pytest.mark.heavy

NEW = Inventory(targets=[target("new")])


def fleet(lab, count, *options):
    string = lab.serve("--gather", "0s", *options).invite()
    agents = [ScriptedAgent(lab, f"n{number}", string).connect() for number in range(count)]
    eventually(lambda: origins(lab).count("baseline") == count)
    return agents


def origins(lab, *words):
    return [row["origin"] for row in lab.rows("jobs", *words) if row["state"] == "done"]


def hooked(lab, *words, **options):
    hook = Webhook(lab, **options)
    lab.collector("alerts", "add", hook.url, *words)
    return hook


def test_a_baseline_at_joining_and_after_a_suite_upgrade_and_no_other_time(lab):
    (agent,) = fleet(lab, 1)
    plain = ScriptedAgent(lab, "plain", baseline=False).connect()
    for suite in "122":
        agent.leave()
        agent.suite = suite
        agent.connect()
        eventually(lambda: all(row["state"] == "done" for row in lab.rows("jobs")))
    assert (origins(lab), plain.jobs) == (["baseline", "baseline"], [])
    assert [row["baseline_age_days"] for row in lab.rows("devices")] == [0, None]


def test_one_alert_for_a_rollout_after_controls_and_fresh_runs_retried_and_not_repeated(lab):
    first, second, *_ = agents = fleet(lab, 7)
    hook = hooked(lab, refusals=[500, 302])
    first.values["reduce.local_tree"] = 5
    first.install(NEW)
    (alert,) = eventually(lambda: hook.alerts)
    assert alert["title"] == "Driver regression: old to new"
    assert "- reduce.local_tree -" in alert["text"]
    assert [row["metric"] for row in alert["items"][0]["verdicts"]] == ["reduce.local_tree"]
    assert origins(lab, "--host", "n0") == ["baseline", "driver change", "confirmation"]
    assert origins(lab).count("control") == 8

    lab.stop()
    lab.serve("--gather", "0s")
    second.inventory, second.values["reduce.local_tree"] = NEW, 5
    for agent in agents:
        agent.leave()
        agent.connect()
    eventually(lambda: "driver change" in origins(lab, "--host", "n1"))
    # A later trouble of another kind shows that the review has seen all of that.
    agents[-1].values["memory.read"] = "wrong"
    lab.run("--host", "n6")
    assert "memory.read, on n6" in eventually(lambda: hook.of("wrong"))[0]["text"]
    assert len(hook.of("regression")) == 1
    assert "s3cret" not in lab.log("collector") + lab.collector("alerts", "list").stdout


def test_a_harmless_driver_is_measured_and_nothing_more(lab):
    (agent,) = fleet(lab, 1)
    hook = hooked(lab)
    agent.install(Inventory())
    agent.install(NEW)
    eventually(lambda: origins(lab) == ["baseline", "driver change"])
    agent.values["code.new"] = "wrong"
    lab.run()
    eventually(lambda: hook.of("wrong"))
    assert (hook.of("regression"), origins(lab)) == ([], ["baseline", "driver change", "admin"])


def test_many_machines_with_one_trouble_are_one_message(lab):
    agents = fleet(lab, 12, "--silent-after", "2s")
    problem = Problem(source="nvidia.icd", cause="old kernel module <!channel>", cure="reboot")
    for agent in agents[:8]:
        agent.install(Inventory(problems=[problem]))
    for agent in agents[8:]:
        agent.leave()
    lab.collector("agents", "retire", "n11")

    def troubles():
        with closing(sqlite3.connect(lab.data / "control.sqlite")) as control:
            return dict(control.execute("SELECT kind, count(*) FROM troubles GROUP BY 1"))

    eventually(lambda: troubles() == {"vanished": 8, "silent": 3})
    hook = hooked(lab, "--slack")
    eventually(lambda: len(hook.alerts) == 2)
    silent, vanished = sorted(alert["text"] for alert in hook.alerts)
    assert silent.startswith("3 silent agents\n")
    assert vanished.startswith("8 devices vanished on 8 hosts\n")
    assert vanished.count("old kernel module &lt;!channel&gt; (reboot)") == 1


def test_a_machine_that_falls_behind_alerts(lab):
    agents = fleet(lab, 4)
    hook = hooked(lab)
    agents[2].values["memory.read"] = 70
    lab.run("--host", "n2", "--repeat", 3)
    assert re.search(
        r"n2 gpu0: \w+ in memory.read \(-30%\)", eventually(lambda: hook.of("outlier"))[0]["text"]
    )


def test_webhooks_are_tested_listed_and_removed_with_no_daemon(lab):
    lab.serve().stop()
    hook = hooked(lab, "--name", "ops", refusals=[404])
    assert "ops: it answered HTTP 404" in lab.refusal("alerts", "test", code=1)
    lab.collector("alerts", "test", "ops")
    assert len(hook.of("test")) == 1
    assert "no webhook's URL" in lab.refusal("alerts", "add", "file:///etc/passwd")
    lab.collector("alerts", "remove", "ops")
    assert lab.collector("alerts", "list", "--format", "json").stdout == "[]\n"


def test_missed_nights_run_once_spread_out_and_a_removed_schedule_stays_so(lab):
    agents = fleet(lab, 2)
    assert "schedule weekly" in lab.log("collector")
    lab.collector("schedule", "remove", "weekly")
    lab.collector(
        "schedule",
        "add",
        "0 2 29 2 *",
        "--name",
        "rare",
        "--tz",
        "Asia/Tokyo",
        "--profile",
        "quick",
    )
    lab.stop()
    with closing(sqlite3.connect(lab.data / "control.sqlite")) as control, control:
        control.execute("UPDATE schedules SET due = 1e9")
    lab.serve()
    eventually(lambda: len(lab.rows("jobs")) == 4)
    for agent in agents:
        agent.leave()
        agent.connect()
    eventually(lambda: origins(lab).count("schedule rare") == 2)
    first, second = (agent.jobs[-1] for agent in agents)
    assert (first.plan.profile, first.automatic) == ("quick", True)
    assert first.delay_s != second.delay_s
    assert max(first.delay_s, second.delay_s) < 3600
    listed = lab.collector("schedule", "list", "--format", "csv").stdout.splitlines()[1:]
    assert [line.partition(",")[0] for line in listed] == ["rare"]
    assert len(lab.rows("jobs")) == 4
    for words, message in ((["* * *"], "no cron"), (["@daily", "--tz", "Mars"], "no time zone")):
        assert message in lab.refusal("schedule", "add", *words)


@pytest.mark.parametrize(
    ("after", "due"),
    [
        ("2027-01-04T12:00", "2027-01-05T01:30"),
        # The night that has no 2:30, and the one that has two.
        ("2027-03-27T12:00", "2027-03-28T01:00"),
        ("2027-10-31T00:31", "2027-11-01T01:30"),
    ],
)
def test_a_schedule_keeps_its_time_zone(after, due):
    start, end = (datetime.fromisoformat(t).replace(tzinfo=UTC).timestamp() for t in (after, due))
    assert next_due(Schedule(cron="30 2 * * *", time_zone="Europe/Paris"), start) == end


def test_a_job_says_which_metrics_an_agent_lacks(lab):
    fleet(lab, 1)
    newer = ScriptedAgent(lab, "newer", baseline=False)
    newer.suite, newer.values["code.new"] = "2", 1
    newer.connect()
    assert "n0: its suite, version 1, lacks code.new" in lab.run().stderr
