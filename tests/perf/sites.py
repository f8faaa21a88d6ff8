"""Publishing a site, and querying what was published: python -m tests.perf.sites"""

import os
import tempfile
import time
from pathlib import Path

from tests.support import histories
from tests.support.processes import command

DEVICES, WEEKS = 250, 52


def main(folder):
    def timed(what, *words):
        began = time.perf_counter()
        command("collector", *words, "--data", folder / "data")
        print(f"{what}: {time.perf_counter() - began:.1f} s")

    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    histories.make(folder / "data", DEVICES, WEEKS)
    (shared := folder / "shared").mkdir()
    for turn in ("first", "again"):
        timed(f"publish, {turn}", "publish", shared, "--site", "oslo")
    for turn in ("first", "again"):
        timed(f"query regressions --sites, {turn}", "query", "regressions", "--sites", shared)
    size = sum(file.stat().st_size for file in shared.rglob("*.parquet"))
    print(f"{size / 1e6:,.0f} MB of Parquet for {DEVICES} devices and {WEEKS} weeks")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
