"""Stores with years of a made-up fleet's results, written straight into the tables."""

from contextlib import closing
from pathlib import Path

from clfleet_collector.store.control import open_control
from clfleet_collector.store.members import Members
from clfleet_kernels import suite
from clfleet_proto.v1.results_pb2 import Device, Plan
from tests.support.stores import Store, driver

GPUS_PER_HOST = 4
MAX_RESULTS = 120_000_000
_RUNS_AT_ONCE = 16_000


def make(folder: Path, devices, weeks, models=4, drivers=3, metrics=None, per_week=1, samples=True):
    """Each driver is rolled out over six weeks, and the last makes reductions 8% slower.

    Values span seven orders of magnitude, and have six digits and 10 to 14 raw samples, as the
    suite's do. One device in 97 has slow memory, and one in 301 stops half way.
    """
    names = [(b.name, b.unit) for b in suite.built_in().values() if b.profile != "full"][:metrics]
    rounds = weeks * per_week
    assert devices * rounds * len(names) <= MAX_RESULTS
    with Store(folder) as store:
        with store.ingest.change() as registry:
            for name, unit in names:
                registry.metric_key(name, 1, unit.symbol, unit.better)
            for number in range(drivers):
                registry.driver_key(driver(f"{550 + 5 * number}.10"))
            for number in range(devices):
                host, slot = divmod(number, GPUS_PER_HOST)
                host_id, _ = registry.named_host(f"node{host}", {"rack": str(host // 20)})
                card = Device(
                    locator=f"pci:{slot}",
                    type="gpu",
                    name=f"gpu{slot}",
                    model=f"Model {host % models}",
                )
                registry.device_key(host_id, card)
        script = Path(__file__).with_suffix(".sql").read_text()
        shape = {"devices": devices, "weeks": weeks, "drivers": drivers, "per_week": per_week}
        step = max(_RUNS_AT_ONCE // devices, 1)
        for first in range(0, rounds, step):
            last = min(first + step, rounds)
            store.connection.execute(
                script.format(first=first, last=last, samples=samples, **shape)
            )


def add_agents(folder: Path):
    """Give such a fleet its credentials, inventories and past jobs."""
    with Store(folder) as store, closing(open_control(store.folder.control_file)) as control:
        store.connection.execute(
            "INSERT INTO store.inventory SELECT host_id, device_key, max(driver_key), MAP {}"
            " FROM store.runs JOIN store.devices USING (device_key) WHERE device_key % 301 <> 300"
            " GROUP BY ALL; UPDATE store.hosts SET inventory_digest = 'made up'"
        )
        control.execute("PRAGMA synchronous = OFF")
        members = {
            key: Members(control).add("agent", name, key).member_id
            for key, name in store.sql("SELECT host_id, host FROM hosts")
        }
        plan = Plan(profile="standard", repeat=1).SerializeToString()
        with control:
            for job_id, began in store.sql(
                "SELECT job_id, epoch(min(time)) FROM runs GROUP BY ALL"
            ):
                job = (job_id, began, began + 86400, plan)
                control.execute(
                    "INSERT INTO jobs VALUES (?, ?, ?, ?, 'schedule', 'weekly', 0)", job
                )
                control.executemany(
                    "INSERT INTO tasks VALUES (?, ?, ?, x'', ?, 'done', '', ?)",
                    ((job_id, member, host, began, began + 60) for host, member in members.items()),
                )
