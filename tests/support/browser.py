"""Headless Chromium, which fails a test on any console error or request to another place."""

import shutil
from contextlib import contextmanager
from urllib.parse import urljoin, urlsplit

from playwright.sync_api import sync_playwright

from tests.support.processes import PATIENCE_S


@contextmanager
def browsing(**options):
    complaints, places = [], set()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 900}, **options)
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on(
            "console", lambda message: message.type == "error" and complaints.append(message.text)
        )
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: places.add(urlsplit(request.url).netloc))
        yield page
        browser.close()
    assert complaints == []
    assert len(places) == 1


def tour(page):
    """From the fleet page, the address of each page that links lead to."""

    def first(part):
        links = page.locator(f"a[href*='{part}']")
        return links.count() and urljoin(page.url, links.first.get_attribute("href"))

    found = {name: first(f"/{name}") for name in ("fleet", "drivers", "device", "compare", "jobs")}
    page.goto(found["drivers"])
    if forest := first("base="):
        page.goto(forest)
        found |= {"forest": forest, "evidence": first("/evidence")}
    return found
