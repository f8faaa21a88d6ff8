"""Each dashboard page in a browser, at scale: python -m tests.perf.pages [DEVICES [WEEKS [FOLDER]]]

With a folder, it leaves a screenshot of each there.
"""

import sys
import time
from pathlib import Path

from tests.support import histories
from tests.support.browser import browsing, tour
from tests.support.processes import temporary_lab


def main(lab, devices=1000, weeks=52, shots=None):
    histories.make(lab.data, int(devices), int(weeks))
    began = time.perf_counter()
    link = lab.serve().collector("dashboard").stdout.strip()
    with browsing() as page:
        page.goto(link, timeout=300_000)
        print(f"from the daemon's start to its first page: {time.perf_counter() - began:.1f} s")
        for name, url in tour(page).items():
            began = time.perf_counter()
            page.goto(url)
            page.evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
            print(f"{name}: {time.perf_counter() - began:.2f} s")
            if shots:
                page.screenshot(path=Path(shots, f"{name}.png"))


if __name__ == "__main__":
    with temporary_lab() as made:
        main(made, *sys.argv[1:])
