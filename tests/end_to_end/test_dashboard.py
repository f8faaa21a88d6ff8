import json
import re
import ssl
import urllib.error
import urllib.request

import pytest

from tests.support.browser import browsing, tour
from tests.support.processes import command, free_port
from tests.support.scripted import ScriptedAgent
from tests.support.stores import Store, run, target

MARKUP = "</title><img src=x onerror=alert(1)><script>alert(2)</script>\"'"
PHONE_WIDTH = 420


def status(url, context=None, **headers):
    handlers = (urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
    opener = urllib.request.build_opener(*handlers, urllib.request.HTTPCookieProcessor())
    try:
        with opener.open(urllib.request.Request(url, headers=headers)) as answer:
            return answer.status
    except urllib.error.HTTPError as error:
        with error:
            return error.code


def test_it_always_needs_a_viewers_credential(lab, tmp_path):
    agent = ScriptedAgent(lab.serve(), "a")
    (printed,) = re.findall(r"http://127\.0\.0\.1:\S+", (lab.folder / "collector.out").read_text())
    site, _, token = printed.partition("/?token=")
    assert token not in lab.log("collector")
    for page in ("", "drivers", "compare", "jobs"):
        assert (status(f"{site}/{page}"), status(f"{site}/{page}?token={token}")) == (401, 200)
    for page, code in (
        ("nope?", 404),
        ("device?id=x&", 400),
        ("evidence?", 400),
        ("?since=soon&", 400),
    ):
        assert status(f"{site}/{page}token={token}") == code
    assert status(site, Authorization=f"Bearer {agent.access.secret}") == 401

    laptop = ("--data", tmp_path / "laptop")
    command("collector", "login", lab.invite("--role", "viewer"), *laptop)
    link = command("collector", "dashboard", *laptop).stdout.strip()
    secret = json.loads((tmp_path / "laptop/credential.json").read_text())["access"]["secret"]
    assert status(link) == status(site, Authorization=f"Bearer {secret}") == 200
    lab.collector("agents", "revoke", "*@*")
    assert status(link) == status(site, Authorization=f"Bearer {secret}") == 401


def test_off_loopback_it_speaks_tls_alone(lab):
    port = free_port(but=lab.address)
    link = lab.serve("--web", f"0.0.0.0:{port}").collector("dashboard").stdout.strip()
    assert link.startswith(f"https://127.0.0.1:{port}/")
    assert status(link, ssl.create_default_context(cafile=lab.data / "ca.crt")) == 200
    with pytest.raises(ConnectionError):
        status(link.replace("https", "http"))


@pytest.mark.heavy
def test_every_page_on_real_results_and_live_progress(lab, faulty):
    sweeps = (
        "--metric",
        "memory.latency/*KiB",
        "--metric",
        "memory.bandwidth/[12]MiB",
        "--metric",
        "compute.roofline/[48]",
    )
    for label in ("one", "two"):
        lab.collector(
            "run", "--local", "--metric", "compute.fp32", *sweeps, "--driver-label", label
        )
    lab.serve().join("ada")
    lab.agent("ada")
    with browsing(color_scheme="dark") as page:
        page.goto(lab.collector("dashboard").stdout.strip())
        assert "token" not in page.url
        pages = tour(page)
        page.goto(f"{pages['drivers']}?base=one&new=two")
        assert page.inner_text("h1") == "one → two"
        page.goto(pages["device"])
        assert {"Memory latency", "Memory bandwidth", "Roofline"} <= set(
            page.locator("figure h3").all_inner_texts()
        )
        assert all(
            unit in page.text_content("main")
            for unit in ("GFLOP/s", "higher is better", "working set")
        )
        page.goto(pages["compare"])
        page.select_option("[name=type]", "cpu")
        page.get_by_text("Filter", exact=True).click()
        page.wait_for_url("**type=cpu*")
        assert "GFLOP/s" in page.inner_text("main")
        page.goto(pages["jobs"])
        lab.run("--metric", "faulty.gate", "--no-wait")
        page.get_by_text("cpu0 faulty.gate").wait_for()
        (faulty / "open").touch()
        page.get_by_text("cpu0 faulty.gate").wait_for(state="detached")


@pytest.mark.heavy
def test_markup_stays_text_on_every_page_and_in_the_report(lab, tmp_path):
    with Store(lab.data) as store:
        store.ingest.new_host(MARKUP, {MARKUP: MARKUP})
        runs = [
            run(
                {
                    "memory.read": 100 - 20 * (n > 3) + n % 2 / 10,
                    "code.fft": "failed" if n > 3 else 1,
                },
                target(f"{MARKUP}{n // 4}", MARKUP, platform=MARKUP, parts={MARKUP: MARKUP}),
                days_ago=9 - n,
                context={"os_kernel": f"{MARKUP}{n // 4}"},
            )
            for n in range(8)
        ]
        for made in runs:
            made.results[0].variant, made.results[1].reason = MARKUP, MARKUP
            made.results[0].unit = MARKUP[:20]
        store.add(MARKUP, *runs)
    lab.collector("note", "--host", "*", MARKUP)
    lab.collector("report", report := tmp_path / "report.html")
    ScriptedAgent(lab.serve(), MARKUP[:20], baseline=False).connect()
    lab.run("--no-wait", "--host", "*src=x*")

    def check(page):
        assert page.locator("img, script:not([src='/live.js'])").count() == 0
        assert MARKUP[:20] in page.text_content("main")
        page.set_viewport_size({"width": PHONE_WIDTH, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE_WIDTH

    with browsing() as page:
        page.goto(lab.collector("dashboard").stdout.strip())
        pages = tour(page)
        assert len(pages) == 7
        for url in pages.values():
            page.goto(url)
            check(page)
        for name in ("fleet", "drivers", "compare"):
            page.goto(f"{pages[name]}?type=cpu")
            assert "Nothing matches these filters" in page.inner_text("main")
    with browsing() as page:
        page.goto(report.as_uri())
        check(page)
        text = page.text_content("main")
        assert all(
            words in text
            for words in ("--metric memory.read --repeat 8", "fingerprint", "3 samples")
        )
        for anchor in page.locator("a[href]").evaluate_all(
            "links => links.map(a => a.getAttribute('href'))"
        ):
            assert page.locator(anchor).count() == 1
