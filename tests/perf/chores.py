"""The commands that change or copy a store, once each: python -m tests.perf.chores [SHAPE...]

With 100 million results it takes half an hour, and 25 GB of disk.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.perf.scale import benchmark, peak_gb
from tests.support.peers import Webhook

# On a restored copy, since some cannot be undone.
CHANGES = (
    "invite",
    "dashboard",
    "import one.csv",
    "note node0 checked",
    "ack --all",
    "query acks",
    "run --no-wait",
    "cancel --all",
    "schedule add @daily --name daily",
    "schedule list",
    "schedule remove daily",
    "alerts add {hook} --name hook",
    "alerts test",
    "alerts list",
    "alerts remove hook",
    "move 127.0.0.1:1",
    "agents label '*' room=1",
    "agents rename node0 old",
    "agents merge old spare",
    "agents revoke spare",
    "agents retire spare",
    "prune --samples-before 52w",
)
_PATIENCE_S = 3600


def size(folder):
    return f"{sum(file.stat().st_size for file in folder.rglob('*') if file.is_file()) / 1e6:,.1f}"


def measure(lab, scratch):
    found, scratch = {}, Path(scratch)

    def once(command, remark="", **given):
        words = ["collector", *shlex.split(command.format(**given)), f"--data={lab.data}"]
        began, environment = time.perf_counter(), os.environ | {"XDG_CACHE_HOME": str(scratch)}
        subprocess.run(
            words,
            stdout=subprocess.PIPE,
            check=True,
            timeout=_PATIENCE_S,
            cwd=scratch,
            env=environment,
        )
        found[command + remark] = taken = f"{time.perf_counter() - began:.2f}"
        print(f"{command}{remark}: {taken} s", file=sys.stderr)

    def serve():
        began = time.perf_counter()
        lab.serve()
        found["serve, until it is ready"] = f"{time.perf_counter() - began:.2f}"
        lab.collector("query", "regressions")

    serve()
    once("export all.parquet")
    (scratch / "all.parquet").unlink()
    (shared := scratch / "shared").mkdir()
    for remark in ("", ", with nothing new"):
        once("publish shared --site oslo", remark)
    found["what was published, MB"] = size(shared)
    for remark in ("", ", with nothing new"):
        once("query regressions --sites shared", remark)
    for folder in (shared, scratch / "clfleet"):
        shutil.rmtree(folder)
    once("backup all.tar")
    found["the daemon's peak memory so far, GB"] = f"{peak_gb(lab.daemon.pid):.2f}"
    lab.stop()
    lab.data = scratch / "restored"
    once("restore all.tar")
    (scratch / "all.tar").unlink()
    serve()
    # A further host, which slows down so that there is a finding to acknowledge.
    rows = (f"2026-12-{10 + n},spare,Model 0,550.10,own.copy,{9 - n // 9},GB/s" for n in range(12))
    (scratch / "one.csv").write_text("\n".join(["time,host,model,driver,metric,value,unit", *rows]))
    hook = Webhook(lab)
    for command in CHANGES:
        once(command, hook=hook.url)
    lab.stop()
    return found


if __name__ == "__main__":
    benchmark(measure, __doc__)()
