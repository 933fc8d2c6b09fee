"""200 devices, 30 days and a bad network: each recorded report is stored exactly once."""

import random
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPException

from hushcount import Client, keys
from hushcount.database import Database, read_reports
from hushcount.testing import Clock
from tests.client.servers import scripted
from tests.collector.running import PERIOD, PLAN, Running

DEVICES, DAYS = 200, 30
FAULTS = ["dropped", "lost receipt", "429", "500", "portal"]

# The process kills itself in the middle of its 200th upload: inside the transaction, or after the
# commit and before the receipt.
KILL = """
import itertools, os, signal
from hushcount.database import Database
from hushcount.database.blocks import Editor
add, calls = Database.add, itertools.count(1)
def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)
def patched(self, reports):
    if next(calls) == 200:
        if not {committed}:
            finish = Editor.finish
            Editor.finish = lambda editor: editor._block and die(finish(editor))
        die(add(self, reports))
    return add(self, reports)
Database.add = patched
"""


class Network:
    """Stands between the devices and the collector, and restarts the collector when it dies."""

    def __init__(self, folder):
        self.folder, self.chance, self.events = folder, random.Random(4), Counter()
        self.fault_rate, self.kills = 0.3, [False, True, False, True]
        self.start()

    def start(self):
        prelude = KILL.format(committed=self.kills.pop()) if self.kills else ""
        self.collector = Running(self.folder, prelude=prelude)

    def __call__(self, request):
        fault = self.chance.choice(FAULTS) if self.chance.random() < self.fault_rate else None
        self.events[fault] += 1
        if fault == "dropped":
            return request.hang_up()
        if fault in ("429", "500"):
            return request.answer(
                int(fault), headers={"Retry-After": 900} if fault == "429" else {}
            )
        if fault == "portal":
            return request.answer(200, b"<html>Welcome</html>")
        try:
            answer = self.collector.post(request.body)
        except (OSError, HTTPException):
            self.events[self.collector.stop()] += 1
            self.start()
            return request.hang_up()
        return request.hang_up() if fault else request.answer(answer.status, answer.body)


def test_each_recorded_report_is_stored_exactly_once(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)  # for the devices alone, which never crash here
    clock, chance, recorded, clients = Clock(PERIOD + 600), random.Random(5), set(), {}

    def wake(device):  # A new client on the same file, as after the app was closed.
        key = keys.Raw(bytes(range(32)))
        return Client.open(tmp_path / f"device{device}", PLAN, key=key, clock=clock)

    def record(device, day):
        if day == 0 or (device + day) % 5 == 0:
            clients[device] = wake(device)
        client = clients[device]
        client.set_consent(True)
        assert client.record("m", (device + day // 10) % 64)
        recorded.update(report.to_bytes() for report in client.pending(at_once=True))
        return client

    network = Network(tmp_path)
    try:
        with scripted(network) as front, ThreadPoolExecutor(4) as pool:
            for day in range(DAYS):
                for device, client in enumerate(pool.map(record, range(DEVICES), [day] * DEVICES)):
                    away = device % 4 == 0 and 8 <= day < 22  # offline for a fortnight
                    if not away and chance.random() < 0.25:
                        client.flush(front.url, timeout=120)
                clock.advance(days=1)
            network.fault_rate, waiting = 0.1, list(map(wake, range(DEVICES)))
            for _ in range(20):
                waiting = [c for c in waiting if c.flush(front.url, timeout=120).remaining]
                clock.advance(hours=2)
    finally:
        network.collector.stop()

    assert waiting == []
    assert not any(any(wake(device).outbox().dropped) for device in range(DEVICES))
    assert network.events[-signal.SIGKILL] == 4
    assert min(network.events[fault] for fault in FAULTS) > 40
    assert len(recorded) == DEVICES * DAYS
    assert Counter(read_reports(network.collector.database)) == Counter(recorded)
    with closing(Database(network.collector.database, [])) as database:
        counts = database.periods(PLAN.metric("m"))
    assert list(counts.values()) == [DEVICES] * DAYS
