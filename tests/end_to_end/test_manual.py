"""What the docs and `--help` promise."""

import re
from pathlib import Path

import click
import pytest

from clfleet_agent.cli import agent
from clfleet_collector import api
from clfleet_collector.cli.main import collector
from clfleet_proto.errors import BadInput
from tests.support.processes import command
from tests.support.scripted import ScriptedAgent
from tests.support.stores import Store, run, target

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_useful_queries_answer(lab):
    with Store(lab.data) as store:
        store.add("a", run({"memory.read": 1, "a.b": "wrong"}, target(parts={"lib": "1"})))
    queries = blocks("sql.md", "sql")
    assert len(queries) >= 7
    assert all(api.connect(lab.data).sql(query) for query in queries)


def test_the_api_as_documented(lab, monkeypatch):
    monkeypatch.setenv("CLFLEET_DATA", str(lab.data))
    ScriptedAgent(lab.serve(), "node1", baseline=False).connect()
    names = {}
    exec(*blocks("api.md", "python"), names)
    assert names["rows"] == lab.rows("results")
    assert str(names["frame"]["time"].dt.tz) == "UTC"
    fleet = names["fleet"]
    for name in (
        "devices",
        "compare",
        "history",
        "findings",
        "jobs",
        "drivers",
        "regressions",
        "outliers",
    ):
        assert getattr(fleet, name)(host="node*") == lab.rows(name)
    with pytest.raises(BadInput, match="no selector 'hots'"):
        fleet.results(hots="a")
    ScriptedAgent(lab, "absent")
    with pytest.raises(api.Unfinished, match="absent: waiting") as raised:
        fleet.run(wait_offline_s=1)
    assert {row["host"] for row in raised.value.results} == {"node1"}


def commands(group, words):
    for name, each in group.commands.items():
        yield (*words, name), each
        if isinstance(each, click.Group):
            yield from commands(each, (*words, name))


def test_every_command_has_an_example_of_itself():
    for words, each in (*commands(agent, ["agent"]), *commands(collector, ["collector"])):
        assert " ".join(words) in each.epilog
        assert each.epilog.startswith("Example: ")


@pytest.mark.parametrize(
    ("program", "typed", "offer"),
    [("collector", "query reg", "regressions"), ("agent", "bench --pro", "--profile")],
)
def test_shell_completion(program, typed, offer):
    env = {
        f"_{program.upper()}_COMPLETE": "bash_complete",
        "COMP_WORDS": f"{program} {typed}",
        "COMP_CWORD": "2",
    }
    assert command(program, env=env).stdout == f"plain,{offer}\n"


def test_every_link_in_the_docs_leads_somewhere():
    for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md"):
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            assert (page.parent / path).exists(), (page, path)
            if anchor:
                headings = re.findall(
                    r"^#+ (.*)", ((page.parent / path) if path else page).read_text(), re.M
                )
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
