"""A tester watches the live page while things happen to the collector, in each browser."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from selenium.webdriver import ActionChains, Keys

from hushcount import Plan
from tests.browsers import CUT_OFF, resize
from tests.collector.page.reader import wait_until
from tests.collector.page.showroom import PLAN as SHOWN
from tests.collector.page.showroom import SCREENS
from tests.collector.running import BINARY, NASTY, Running, binary, copies, lines, write_plan
from tests.support import need, plan_of

UPLOAD = "the-token-that-apps-hold"
PLAN = Plan({name: SHOWN.metrics[name] for name in ("screen", "crashed")})


def arrive(collector, counts):
    batch = [report for name, n in counts.items() for report in copies(n, "screen", name, PLAN)]
    collector.receipt(binary(batch))


def test_an_empty_collector_says_what_to_do_and_why_it_refuses_uploads(reader, tmp_path):
    need(shutil.which("curl"), "needs curl")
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

        # The page's own rehearsal, as a reader would paste it.
        reader.sees("DATA.csv needs a column screen; a column weight", "#start")
        (tmp_path / "DATA.csv").write_text("screen,weight\nscreen 1,5\nscreen 2,1\n")
        write_plan(tmp_path / "plan.json", PLAN)
        command = f'hushcount() {{ "{sys.executable}" -m hushcount "$@"; }}\n'
        command += reader.text("#start section > pre").replace("curl", "curl --noproxy '*'")
        command = command.replace("PLAN", "plan.json")
        subprocess.run(
            ["bash", "-ec", command], cwd=tmp_path, env=os.environ | variables, check=True
        )
        reader.sees("New reports\n1,000\n", "#arrivals")
        reader.sees("screen 1", "#answer tbody tr")
        assert reader.all("#start") == []


def test_what_a_reader_is_doing_survives_arriving_reports(reader, tmp_path):
    def change(counts):
        """Wait until the estimate has taken in more reports."""
        before = reader.text("#answer .note")
        arrive(collector, counts)
        reader.until(lambda: reader.text("#answer .note") != before)

    with Running(tmp_path, plans=[PLAN]) as collector:
        arrive(collector, dict.fromkeys(SCREENS[:30], 5))
        reader.open(collector.page)
        reader.press("Show more")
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
            leap = "const now = Date.now; Date.now = () => now() + 45000"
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


@pytest.mark.parametrize("victim", ["collector", "drawing"])
def test_the_process_that_draws_is_replaced_and_never_outlives_the_collector(tmp_path, victim):
    need(sys.platform == "linux", "reads /proc")

    def alive(pid):
        stat = Path(f"/proc/{pid}/stat")
        return stat.exists() and " Z " not in stat.read_text()

    with Running(tmp_path, plans=[PLAN]) as collector:
        arrive(collector, {SCREENS[0]: 5})
        assert collector.get("/v1/live.csv").status == 200
        lists = Path(f"/proc/{collector.process.pid}/task").glob("*/children")
        children = [int(pid) for each in lists for pid in each.read_text().split()]
        [drawer] = [n for n in children if "spawn_main" in Path(f"/proc/{n}/cmdline").read_text()]
        os.kill(drawer if victim == "drawing" else collector.process.pid, signal.SIGKILL)
        wait_until(lambda: not alive(drawer))
        if victim == "drawing":
            assert collector.get("/v1/live.csv").status == 200
