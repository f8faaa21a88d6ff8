import pytest

from clfleet_collector.cli.comparison import render
from clfleet_proto.vocabulary import HEADLINE_METRICS
from tests.support.stores import run, target

TYPICAL = dict(zip(HEADLINE_METRICS, (66_700, 33_500, 3214, 3283, 3064, 12.9), strict=True))


def fill(store, count, domain):
    models = ("NVIDIA H100 80GB HBM3", "Intel Xeon Platinum 8568Y+ @ 2.30GHz, 192 threads")
    runs = [
        store.arrival(
            f"node{n % 75}.{domain(n % 75)}.lab.example.org",
            run(
                {m: v / (1 + n % 2) for m, v in TYPICAL.items()},
                target("2026.22.11.0.18_160000.xmain-hotfix", models[n % 2], n // 75),
            ),
        )
        for n in range(count)
    ]
    store.ingest.store(runs)


@pytest.mark.parametrize("count", [1, 3, 4, 5, 300])
@pytest.mark.parametrize("domain", [lambda _: "compute", lambda n: f"rack{n % 3}"])
def test_every_value_fits_in_100_columns(store, count, domain):
    fill(store, count, domain)
    lines = list(render(store.ask("compare"), 100))
    assert max(map(len, lines)) <= 100
    assert "\n".join(lines).count("3,214") + "\n".join(lines).count("1,607") == count
    assert len(lines) <= count + 20


def test_a_few_devices_stand_side_by_side_with_their_marks(store):
    store.add("b", run({"memory.read": 3000, "launch.roundtrip": 20}, version=2))
    store.add("a", run({"memory.read": 1500, "launch.roundtrip": "wrong"}, days_ago=40, version=2))
    store.add("c", run({"memory.read": 9000}, target(model="Y")))
    assert "\n".join(render(store.ask("compare"), 100)) == SIDE_BY_SIDE


SIDE_BY_SIDE = """\
                           a gpu0      b gpu0       c gpu0
                             X100        X100            Y
                             CUDA        CUDA         CUDA
                           550.10      550.10       550.10
--------------------  -----------  ----------  -----------
memory.read     GB/s  *1,500  50%  3,000 100%  ~9,000
launch.roundtrip  us   wrong       20.00 100%

% share of the best
* old: over 30 days, or from a driver that is no longer installed
~ another version of the metric, and so not compared
a gpu0, launch.roundtrip: wrong: because"""


def test_many_devices_are_grouped_by_kind_in_natural_order(store):
    for number in (10, 2, 1, 11, 3, 4):
        store.add(f"n{number}", run({"memory.read": 90 if number == 3 else 100}))
    store.add("a", run({"memory.read": 10}, target(model="Slow")))
    lines = list(render(store.ask("compare"), 100))
    assert [line.split()[0] for line in lines[3:12]] == [
        "X100,",
        "n1",
        "n2",
        "n3",
        "n4",
        "n10",
        "n11",
        "Slow,",
        "a",
    ]
    assert lines[6].split() == ["n3", "gpu0", "90.00", "90%"]
