"""Stores with years of a made-up fleet's results, written straight into the tables."""

from pathlib import Path

from clfleet_kernels import suite
from clfleet_proto.v1.results_pb2 import Device
from tests.support.stores import Store, driver

GPUS_PER_HOST = 4


def make(folder: Path, devices, weeks, models=4, drivers=3, metrics=None):
    """Each driver is rolled out over six weeks, and the last makes reductions 8% slower."""
    names = [(b.name, b.unit) for b in suite.built_in().values() if b.profile != "full"][:metrics]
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
        store.connection.execute(script.format(devices=devices, weeks=weeks, drivers=drivers))
