"""The live page's speed, and its cost to uploads: python -m tests.benchmarks.page

The collector is a real process on loopback. The map is the example's, of 806 cells.
"""

import re
import statistics
import tempfile
import threading
import time
from contextlib import closing, contextmanager, nullcontext
from html import unescape
from pathlib import Path

import numpy as np

from hushcount.database import Database
from tests.analysis.render.shown import ITALY
from tests.collector.page.showroom import YESTERDAY, crowd, with_ids
from tests.collector.running import BINARY, Running, binary
from tests.support import plan_of

PLAN = plan_of(None, ITALY, period="1h")
_RNG = np.random.default_rng()


def _reports(count, period):
    return crowd("m", 400 + _RNG.zipf(1.5, count) % 300, period, _RNG, plan=PLAN)


@contextmanager
def _serving(periods, each):
    with tempfile.TemporaryDirectory() as folder:
        with closing(Database(Path(folder, "reports.db"), [PLAN])) as database:
            hours = range(YESTERDAY, YESTERDAY - periods * 3600, -3600)
            database.add(report for start in hours for report in _reports(each, start))
        with Running(folder, "--rate", "1000000", plans=[PLAN]) as collector:
            yield collector


class _Page:
    """Asks as the page's script does."""

    def __init__(self, collector):
        self.collector, self.parts = collector, {}

    def ask(self, query=""):
        """The slow parts, and the seconds taken. Only those with a new address are fetched."""
        began = time.perf_counter()
        page = self.collector.get(f"/v1/live?{query}").body.decode()
        for address, name in re.findall(r'data-src="(v1/live/(\w+).*?)"', page):
            while self.parts.get(name, ("",))[0] != address:
                text = self.collector.get(f"/{unescape(address)}").body.decode()
                self.parts[name] = "" if "data-unfinished" in text else address, text
        return "".join(text for _, text in self.parts.values()), time.perf_counter() - began

    def time_to(self, query="", words=""):
        """Seconds until all of a view is drawn. It must have those words."""
        text, seconds = self.ask(query)
        assert words in text
        return seconds

    def unchanged(self, query=""):
        return min(self.ask(query)[1] for _ in range(5))

    @contextmanager
    def watching(self):
        def watch():
            while self.ask() and not done.wait(1):
                pass

        done, thread = threading.Event(), threading.Thread(target=watch)
        thread.start()
        yield
        done.set()
        thread.join()


def _uploads(collector, page):
    """Seconds for each batch of 100 with the page shut and open, taking turns."""
    times, samples = {False: [], True: []}, _reports(100, YESTERDAY)
    for watched in (False, True) * 3:
        with page.watching() if watched else nullcontext(), collector.connect() as connection:
            until = time.perf_counter() + 3
            while time.perf_counter() < until:
                body, began = binary(with_ids(samples, _RNG)), time.perf_counter()
                connection.request("POST", "/v1/reports", body, BINARY)
                connection.getresponse().read()
                times[watched].append(time.perf_counter() - began)
        page.time_to()
    return times[False], times[True]


def _timings():
    with _serving(1, 1_000_000) as collector:
        page = _Page(collector)
        yield "first view of a million reports, with the process's start", page.time_to()
        collector.receipt(binary(_reports(1, YESTERDAY)))
        yield "after one more report", page.time_to(words="1,000,001 reports, period")
        yield "a zoom", page.time_to("window=41,11,43,14")
        page.time_to()
        yield "a refresh with nothing new", page.unchanged()
        for state, times in zip(("shut", "open"), _uploads(collector, page), strict=True):
            yield f"{state}: an upload of 100, mean", statistics.fmean(times)
            yield f"{state}: an upload of 100, 99th percentile", np.quantile(times, 0.99)
    with _serving(8760, 50) as collector:
        page = _Page(collector)
        yield "first view of a year of hours", page.time_to("value=:401")
        yield "a refresh of it with nothing new", page.unchanged("value=:401")
        yield "the whole year's trend", page.time_to("value=:401&span=10000")


def rows():
    """(path, our seconds an operation, peer, the peer's seconds, target)"""
    for path, seconds in _timings():
        yield f"live page, {path}", seconds, None, None, None


if __name__ == "__main__":
    for path, seconds in _timings():
        print(f"{path:60} {seconds * 1000:,.1f} ms", flush=True)
