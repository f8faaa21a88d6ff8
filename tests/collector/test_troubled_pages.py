"""The daemon hands its findings to the pages as they are, so each kind must have what they show."""

import html
import re

from clfleet_proto.v1.results_pb2 import Inventory, Problem
from tests.support.stores import Store, run, target


def nights(store, host, drivers, slot=0, value=lambda night: 100):
    on = (target(driver, slot=slot) for driver in drivers)
    store.add(host, *(run({"memory.read": value(n)}, t, 40 - n) for n, t in enumerate(on)))


def test_every_link_leads_to_a_page_whatever_is_wrong(lab):
    with Store(lab.data) as store:
        nights(store, "pulled", "A" * 24 + "BB")
        nights(store, "pulled", "AAAA", slot=1)
        nights(store, "unloaded", "AAAA")
        store.list_devices("unloaded", Inventory(problems=[Problem(source="x", cause="no device")]))
        nights(store, "crashing", "AAAACCCC", value=lambda night: "crashed" if night > 3 else 100)
        nights(store, "miscounting", "A" * 8, value=lambda night: "wrong" if night > 5 else 100)
        nights(store, "slowed", "AAAADDDD", value=lambda night: 100 - 20 * (night > 3) + night / 99)
    fetch = lab.serve().dashboard()
    pages, waiting = {}, {"/fleet"}
    while waiting:
        path = waiting.pop()
        pages[path] = fetch(path)
        waiting |= set(map(html.unescape, re.findall(r'href="(/[^"]+)"', pages[path]))) - set(pages)
    assert {"gone", "wrong", "broken", "regressed"} <= set(
        re.findall(r'tag bad">(\w+)', pages["/fleet"])
    )
    assert {path.partition("?")[0] for path in pages} >= {"/device", "/drivers", "/evidence"}
    lab.collector("report", lab.folder / "report.html")


def test_a_pair_on_many_models_shows_the_worst_and_says_so(lab):
    with Store(lab.data) as store:
        for model in range(14):
            for night, driver in enumerate("AAAABBBB"):
                value = 100 - 2 * model * (driver == "B") + night / 99
                store.add("a", run({"memory.read": value}, target(driver, f"M{model}"), 9 - night))
    lab.collector("report", lab.folder / "pair.html", "--base=A", "--new=B")
    page = (lab.folder / "pair.html").read_text()
    assert re.findall(r"<h3>M(\d+) <small>CUDA</small>", page) == [str(n) for n in range(13, 1, -1)]
    assert "2 more models not shown" in page
