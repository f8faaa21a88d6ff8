"""A real driver replaced under a real agent: python -m tests.perf.whole_loop OLD.icd NEW.icd

With default settings and no command given, the webhook should get one alert. It needs a machine
that is otherwise idle.
"""

import shutil
import sys
import time

from tests.support.processes import eventually, temporary_lab
from tests.support.webhook import Webhook

AFTERWARDS_S = 90


def main(lab, old, new):
    hook, icd = Webhook(lab), shutil.copy(old, lab.folder / "driver.icd")
    lab.serve().collector("alerts", "add", hook.url)
    lab.join("ada", baseline=True)
    lab.agent("ada", "--icd", icd)
    eventually(lambda: ": done" in lab.log("ada"))
    began = time.monotonic()
    shutil.copy(new, icd)
    eventually(lambda: hook.alerts)
    print(f"after {time.monotonic() - began:.0f} s:")
    time.sleep(AFTERWARDS_S)
    print(
        *(alert["text"] for alert in hook.alerts), lab.collector("query", "jobs").stdout, sep="\n\n"
    )
    assert len(hook.alerts) == 1


if __name__ == "__main__":
    with temporary_lab() as made:
        main(made, *sys.argv[1:])
