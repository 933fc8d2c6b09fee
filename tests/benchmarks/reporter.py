"""The reporter beside Glean, which is given an uploader that sends nothing."""

import compileall
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import hushcount
from hushcount import testing
from tests.benchmarks.client import KEY, PEAK, best
from tests.reporter.rig import HOME, MIDNIGHT, PLAN, WORK, plan_with

GLEAN = """
from pathlib import Path
from glean import Configuration, Glean, metrics, net

class Nowhere(net.BaseUploader):
    def upload(self, request):
        return net.ping_uploader.UploadResult.HTTP_STATUS(200)

def about(name):
    return metrics.CommonMetricData(category="app", name=name, send_in_pings=["metrics"],
                                    lifetime=metrics.Lifetime.PING, disabled=False)

options = Configuration("http://127.0.0.1:1", ping_uploader=Nowhere(), allow_multiprocessing=False)
Glean.initialize("benchmark", "1", True, options, Path(folder, "glean"))
counter = metrics.CounterMetricType(about("minutes"))
counter.add(1)
"""
OURS = """
import hushcount
stats = hushcount.start("benchmark", folder + "/plan.json", url="http://127.0.0.1:1",
                        key=hushcount.keys.Raw(bytes(32)), path=folder + "/state.bin")
stats.add("minutes")
"""
# Glean queues each call for a thread of its own. Only the caller's processor time is counted, and
# the queue is drained between rounds.
GLEAN_CALLS = """
import timeit
flag, text = metrics.BooleanMetricType(about("dark")), metrics.StringMetricType(about("search"))
counter.test_get_value()
for call in (lambda: flag.set(True), lambda: counter.add(1), lambda: text.set("tide times")):
    rounds = []
    for _ in range(15):
        rounds.append(timeit.timeit(call, timer=time.thread_time, number=200) / 200)
        counter.test_get_value()
    print(min(rounds))
"""


def fresh(code, folder):
    """The numbers that a new process prints."""
    whole = f"import os, sys, time\nfolder = sys.argv[1]\n{code}\nsys.stdout.flush(); os._exit(0)"
    done = subprocess.run([sys.executable, "-c", whole, folder], capture_output=True, check=True)
    return [float(word) for word in done.stdout.split()]


def calls(folder):
    flag, counter, text = fresh(GLEAN + GLEAN_CALLS, folder)
    flips, moves = itertools.cycle((True, False)), itertools.cycle((HOME, WORK))
    with hushcount.start("benchmark", PLAN, key=KEY, path=Path(folder, "calls.bin")) as stats:
        stats.set_consent(True)
        stats.sync()
        for label, call, theirs in [
            ("set, a boolean that changes", lambda: stats.set("dark", next(flips)), flag),
            ("set, a position that changes", lambda: stats.set("place", next(moves)), text),
            ("add", lambda: stats.add("minutes"), counter),
            ("note, a string", lambda: stats.note("search", "tide times"), text),
        ]:
            yield label, *best(call), "Glean", theirs, 4


def starting(folder):
    Path(folder, "plan.json").write_text(PLAN.to_json())
    compileall.compile_dir(hushcount.__path__[0], quiet=1)  # as installing does, and did for Glean
    timed = "began = time.perf_counter()\n{}\nprint(time.perf_counter() - began)\ntime.sleep(0.5)\n"
    runs = [[fresh(timed.format(code) + PEAK, folder) for code in (OURS, GLEAN)] for _ in range(9)]
    ours, theirs = (
        [statistics.median(column) for column in zip(*side, strict=True)]
        for side in zip(*runs, strict=True)
    )
    label = f"import to the first call's return ({ours[1] / 1024:.0f} MB once open)"
    yield label, ours[0], f"Glean ({theirs[1] / 1024:.0f} MB)", theirs[0], 2


def saving(folder):
    many = {f"m{n}": {"domain": {"kind": "boolean"}, "take": "event"} for n in range(47)}
    clock = testing.Clock(MIDNIGHT)
    options = {"key": KEY, "path": Path(folder, "store"), "clock": clock}
    with hushcount.start("benchmark", plan_with(dark=None, **many), **options) as stats:
        stats.set_consent(True), stats.sync(), clock.advance(days=1)
        began = time.perf_counter()
        stats.sync()
        yield "close a period of 50 metrics", time.perf_counter() - began, None, None, None
    with hushcount.start("benchmark", PLAN, key=KEY, path=Path(folder, "late.bin")) as stats:
        stats.set_consent(True), stats.sync()
    seconds = min(timeit.repeat(lambda: stats.add("minutes"), number=100)) / 100
    yield "add, saved at once as in a worker process", seconds, None, None, None


def rows():
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent, prefix=".scratch-") as folder:
        for part in (calls, starting, saving):
            yield from part(folder)
