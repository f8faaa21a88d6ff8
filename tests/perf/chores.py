"""The commands that change or copy a store, once each: python -m tests.perf.chores [SHAPE...]

With 100 million results it takes 40 minutes, and 30 GB of disk.
"""

import os
import shlex
import subprocess
import sys
from functools import partial

from clfleet_collector import api
from tests.perf.shapes import benchmark
from tests.perf.sizes import peak_gb
from tests.perf.timing import timed
from tests.support.scripted import ScriptedAgent
from tests.support.webhook import Webhook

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


def measure(lab):
    found, scratch = {}, lab.folder
    call = partial(
        subprocess.run,
        stdout=subprocess.PIPE,
        check=True,
        timeout=_PATIENCE_S,
        cwd=scratch,
        env=os.environ | {"XDG_CACHE_HOME": str(scratch)},
    )

    def clock(name, work, *arguments, **options):
        found[name] = f"{timed(work, *arguments, **options)[1]:.2f}"
        print(f"{name}: {found[name]} s", file=sys.stderr)

    def once(command, remark="", data=None, **given):
        words = shlex.split(command.format(**given))
        clock(command + remark, call, ["collector", *words, f"--data={data or lab.data}"])

    def serve():
        clock("serve, until it is ready", lab.serve)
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
    once("backup all.tar")
    found["the daemon's peak memory so far, GB"] = f"{peak_gb(lab.daemon.pid):.2f}"
    lab.stop()
    lab.data = scratch / "restored"
    once("restore all.tar")
    (scratch / "all.tar").unlink()
    serve()
    once("login {string}", data="laptop", string=lab.invite("--role", "viewer"))
    once("logout", data="laptop")
    agent = ScriptedAgent(lab, "ada", baseline=False).connect()
    once("run --host ada", ", which answers at once")
    clock("API run, likewise", api.connect(lab.data).run, host="ada")
    agent.leave()
    once("publish shared --site oslo", ", with those two runs")
    once("query regressions --sites shared", ", with those two runs")
    # A further host, which slows down so that there is a finding to acknowledge.
    rows = (f"2026-12-{10 + n},spare,Model 0,550.10,own.copy,{9 - n // 9},GB/s" for n in range(12))
    (scratch / "one.csv").write_text("\n".join(["time,host,model,driver,metric,value,unit", *rows]))
    hook = Webhook(lab)
    for command in CHANGES:
        once(command, hook=hook.url)
    lab.stop()
    for remark in (", cold", ""):
        once("run --local --force --metric launch.roundtrip", remark)
    return found


if __name__ == "__main__":
    benchmark(measure, __doc__)()
