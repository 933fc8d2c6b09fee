"""A tester watches the live page while things happen to the collector, in each browser."""

import os
import re
import shutil
import signal
import subprocess
import sys
from html import unescape
from pathlib import Path

from selenium.webdriver import ActionChains, Keys

from hushcount import Plan
from hushcount.analysis import read_tallies
from tests.browsers import CUT_OFF, resize
from tests.collector.page.reader import wait_until
from tests.collector.page.showroom import PLAN as SHOWN
from tests.collector.page.showroom import SCREENS
from tests.collector.running import BINARY, NASTY, Running, binary, copies, lines
from tests.support import need, plan_of

UPLOAD = "the-token-that-apps-hold"
PLAN = Plan({name: SHOWN.metrics[name] for name in ("screen", "crashed")})


def arrive(collector, counts):
    """Without noise, so that the order of the rows is known."""
    batch = [
        report._replace(response=bytes([SCREENS.index(name)]))
        for name, count in counts.items()
        for report in copies(count, "screen", name, PLAN)
    ]
    collector.receipt(binary(batch))


def test_an_empty_collector_says_what_to_do_and_why_it_refuses_uploads(reader, tmp_path):
    variables = {"HUSHCOUNT_UPLOAD_TOKEN": UPLOAD}
    with Running(tmp_path, plans=[PLAN], environment=variables) as collector:
        resize(reader.browser, 390)
        reader.open(f"{collector.page}&metric=screen")
        reader.sees(f"as its token:\n\n{collector.url}", "#start")
        good, allowed = (
            copies(2, "screen", NASTY, PLAN),
            BINARY | {"Authorization": f"Bearer {UPLOAD}"},
        )
        collector.post(binary(good))
        collector.post(binary([good[0]._replace(response=b"\xff")]), allowed)
        collector.post(binary(copies(3, plan=plan_of())), allowed)
        collector.post(lines(good), allowed | {"Content-Type": "text/plain"})
        collector.request("POST", "/v1/report", binary(good), allowed)
        reader.until(lambda: len(reader.all(".refusals li")) == 5)
        for words in [
            "1 upload without the upload token",
            "1 report rejected: screen: ",
            "3 reports left on the device: m: no plan that was given has this version",
            "1 upload refused: Content-Type must be",
            "1 upload refused: its address does not end in /v1/reports",
        ]:
            assert words in reader.text(".refusals")
        assert reader.run(CUT_OFF) == []
        assert reader.text("#start section > pre").endswith(f"reports.jsonl {collector.url}")
        reader.sees("DATA.csv needs a column screen; a column weight", "#start")


def test_the_rehearsal_on_an_empty_page_works_as_pasted(tmp_path):
    need(shutil.which("curl"), "needs curl")
    variables = {"HUSHCOUNT_UPLOAD_TOKEN": UPLOAD}
    (tmp_path / "DATA.csv").write_text("screen,weight\nscreen 1,5\nscreen 2,1\n")
    with Running(tmp_path, plans=[PLAN], environment=variables) as collector:
        page = collector.get("/v1/live?metric=screen").body.decode()
        shown = re.search("<pre>(hushcount .*?)<span data-fill", page, re.DOTALL)[1]
        command = (
            unescape(shown).replace("curl", "curl --noproxy '*'").replace("PLAN", "plan0.json")
        )
        script = (
            f'hushcount() {{ "{sys.executable}" -m hushcount "$@"; }}\n{command}{collector.url}'
        )
        subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=os.environ | variables, check=True
        )
    estimate = read_tallies(PLAN, "screen", [collector.database]).tallies[0].estimate()
    assert (estimate.reports, SCREENS[estimate.count.argmax()]) == (1000, "screen 1")


def test_what_a_reader_is_doing_survives_arriving_reports(reader, tmp_path):
    def change(counts):
        """Wait until the estimate has taken in more reports."""
        before = reader.text("#answer .note")
        arrive(collector, counts)
        reader.until(lambda: reader.text("#answer .note") != before)

    with Running(tmp_path, plans=[PLAN]) as collector:
        reader.open(collector.page)
        reader.find("#start")
        arrive(collector, dict.fromkeys(SCREENS[:30], 5))
        reader.press("Show more")
        reader.sees("New reports\n150\n", "#uploads")
        assert reader.all("#start") == []
        reader.run(
            "(window.list = document.querySelector('#answer details .scroll')).scrollTop = 300"
        )
        reader.run("scrollTo(0, 500)")
        place = (
            "return [scrollY, list.isConnected && list.scrollTop, document.activeElement.tagName]"
        )
        change({SCREENS[0]: 1})
        assert reader.run(place) == [500, 300, "SUMMARY"]
        # Another metric gets more and later reports, and the rows change their order.
        collector.receipt(binary(copies(900, "crashed", True, PLAN, period=1_790_000_000)))
        change(dict.fromkeys(SCREENS[20:], 9))
        assert reader.text("#answer h2") == "screen"
        assert reader.run("return list.checkVisibility() && list.scrollTop > 0")
        assert reader.run(place)[2] == "SUMMARY"

        reader.run("getSelection().selectAllChildren(document.querySelector('#answer .facts'))")
        selected = reader.run("return `${getSelection()}`")
        arrive(collector, {SCREENS[0]: 7})
        reader.sees("while you have them selected", "#status")
        assert reader.run("return `${getSelection()}`") == selected
        reader.run("getSelection().empty(); scrollTo(0, 0)")
        reader.until(lambda: reader.text("#answer .facts") != selected)

        # A slow click, under which a refusal would push the link down the page.
        reader.press("The database holds")
        ActionChains(reader.browser).click_and_hold(reader.find("a[href*=crashed]")).perform()
        collector.post(b"rubbish")
        arrive(collector, {SCREENS[0]: 1})
        reader.refreshes()
        ActionChains(reader.browser).release().perform()
        reader.sees("crashed", "#answer h2")
        reader.sees("1 upload refused", ".refusals")
        assert reader.run("return document.activeElement.textContent") == "crashed"


def test_a_reader_is_told_of_a_freeze_and_of_a_restart_and_is_let_in_again(reader, tmp_path):
    need(hasattr(signal, "SIGSTOP"), "needs a way to freeze a process")
    with Running(tmp_path, plans=[PLAN]) as first:
        reader.open(f"{first.page}&metric=screen")
        reader.sees("No reports of screen yet")
        resize(reader.browser, 390, 300)
        reader.run("scrollTo(0, 500)")
        first.process.send_signal(signal.SIGSTOP)
        try:
            # Each look at the page puts its clock 45 s ahead.
            leap = "const now = window.Date.now; window.Date.now = () => now() + 45000"
            reader.until(lambda: reader.run(leap) or reader.text("#alarm"))
            reader.sees("has not answered for", "#alarm")
            assert reader.run("return document.elementFromPoint(195, 10).id") == "alarm"
        finally:
            first.process.send_signal(signal.SIGCONT)
        reader.until(lambda: not reader.text("#alarm"))
    reader.sees("not answering", "#alarm")

    with Running(tmp_path, "--port", str(first.port), plans=[]) as second:
        reader.sees("makes a new link each time it starts", "#gate")
        assert (reader.text("#view"), reader.text("#alarm")) == ("", "")
        assert reader.find("#gate").value_of_css_property("border-top-left-radius") == "8px"
        reader.find("#gate input").send_keys(f" {second.page} ", Keys.ENTER)
        reader.sees("No reports of screen yet")
        for enter in (
            lambda: reader.browser.get(second.page),
            lambda: reader.find("#gate input").send_keys(second.token, Keys.ENTER),
        ):
            reader.browser.get(f"{first.page}&metric=screen")
            reader.sees("This link no longer works", "#gate")
            enter()
            reader.sees("No reports of screen yet")
            assert reader.text("#gate") == ""


def test_the_worker_is_replaced_if_killed_and_never_outlives_the_collector(tmp_path):
    need(sys.platform == "linux", "reads /proc")

    def alive(pid):
        stat = Path(f"/proc/{pid}/stat")
        return stat.exists() and " Z " not in stat.read_text()

    with Running(tmp_path, plans=[PLAN]) as collector:
        arrive(collector, {SCREENS[0]: 5})
        for victim in "worker", "collector":
            assert collector.get("/v1/live.csv").status == 200
            lists = Path(f"/proc/{collector.process.pid}/task").glob("*/children")
            children = [int(pid) for each in lists for pid in each.read_text().split()]
            [worker] = [n for n in children if "spawn_" in Path(f"/proc/{n}/cmdline").read_text()]
            if victim == "worker":  # While it is stuck, uploads and the quick parts go on.
                os.kill(worker, signal.SIGSTOP)
                arrive(collector, {SCREENS[0]: 2})
                assert b"<dt>New reports</dt><dd>7<" in collector.get("/v1/live").body
            os.kill(worker if victim == "worker" else collector.process.pid, signal.SIGKILL)
            wait_until(lambda worker=worker: not alive(worker))
