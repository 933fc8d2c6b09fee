"""A device on disk with a clock, a server that is a list, and a keyring that can be locked."""

import threading
import time
from pathlib import Path

import hushcount
from hushcount import Client, Plan, keys, testing, transport
from hushcount.errors import KeyUnavailableError
from hushcount.platforms import disk
from hushcount.reporter.api import Reporter
from hushcount.reporter.open_periods import next_entry
from hushcount.reporter.persistence import StateFiles
from hushcount.reporter.reporter_client import ReporterClient
from hushcount.store import consent
from hushcount.store.consent import OPEN_PERIODS
from tests.client.servers import receipt, split

DAY = 86400
MIDNIGHT = 1_799_971_200  # 2027-01-15T00:00:00Z
HOME, WORK = (40.612345, -74.123456), (40.876543, -73.765432)
GRID = {"kind": "grid", "south": 40.5, "west": -74.3, "north": 41, "east": -73.6}
METRICS = {
    "dark": {"domain": {"kind": "boolean"}},
    "minutes": {
        "domain": {"kind": "number", "low": 0, "high": 240},
        "take": "total",
        "unit": "minutes",
        "by": ["app"],
    },
    "search": {"domain": {"kind": "strings"}, "take": "event", "max_values": 8},
    "place": {"domain": GRID | {"cell_metres": 4000}, "max_values": 16},
}


def plan_with(period="1d", send="after_period", **changes):
    """The four metrics above. A change of None removes one."""
    metrics = METRICS | {k: v and METRICS.get(k, {}) | v for k, v in changes.items()}
    defaults = {"epsilon_report": 2.0, "epsilon_value": 4.0, "period": period, "send": send}
    source = {"defaults": defaults, "metrics": {k: v for k, v in metrics.items() if v}}
    labels = {"labels": {"app": ["5.1", "5.2"]}} if metrics["minutes"] else {}
    return Plan.from_dict(source | labels)


PLAN = plan_with()
ON_PAUSE = plan_with(send="on_pause")


def cell(position):
    return PLAN.metric("place").domain.key(position)


class Server(transport.Uploader):
    def __init__(self):
        self.reports, self.posts, self.up, self.before = [], 0, True, lambda: None

    def connect(self):
        self.before()

    def post(self, body):
        self.posts += 1
        if not self.up:
            raise ConnectionError
        self.reports += (batch := split(body))
        return transport.Response(200, receipt([report.id for report in batch]))


class Keyring(keys.Raw):
    def __init__(self):
        super().__init__(bytes(range(32)))
        self.error, self.tries, self.answered = None, 0, threading.Event()
        self.answered.set()

    def lock(self):
        self.error = KeyUnavailableError("the keyring is locked")

    def create(self):
        return self.unlock(b""), b""

    def unlock(self, handle):
        self.tries += 1
        self.answered.wait(30)
        if self.error:
            raise self.error
        return super().unlock(handle)


class Phone:
    """`answers` holds the true value behind each report that any of its reporters has queued."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.path = Path(folder), Path(folder, "state.bin")
        self.clock, self.server, self.key = testing.Clock(MIDNIGHT), Server(), Keyring()
        self.answers, self.started = [], []
        record = Client._record

        def watched(client, observations):
            queued = record(client, observations)
            pairs = zip(observations, queued, strict=True)
            self.answers += [each for each, done in pairs if isinstance(done, hushcount.Report)]
            return queued

        monkeypatch.setattr(Client, "_record", watched)

    def start(self, plan=PLAN, **options):
        """The real thing, threads and all."""
        given = {"url": self.server, "key": self.key, "path": self.path, "clock": self.clock}
        self.started.append(hushcount.start("org.example.app", plan, **given | options))
        return self.started[-1]

    def launch(self, plan=PLAN, *, consent=True, paused=False):
        """With no threads, so it writes only when a call makes it. To drop it is to kill it."""
        stats = Reporter._of("app", plan, self.key, str(self.path), self.clock, paused, False)
        stats._driver.destination = {"url": self.server}
        if consent:
            stats.set_consent(True)
            stats.sync()
        return stats

    def sleep(self, days=1):
        self.clock.set(self.clock() + days * DAY)

    def said(self, metric):
        """{day: value}"""
        found = [each for each in self.answers if each.metric.name == metric]
        values = {(each.time - MIDNIGHT) / DAY: each.value for each in found}
        assert len(values) == len(found), "a period was reported twice"
        return values

    def files(self):
        return {file.name: file.read_bytes() for file in self.folder.iterdir()}

    def open_periods(self):
        """The files that hold true values."""
        return [data for name, data in sorted(self.files().items()) if name.endswith(OPEN_PERIODS)]

    def saved(self):
        """What each metric's next report would have, if every process were killed now."""
        with disk.locked(f"{self.path}.running"):
            client = ReporterClient.open(self.path, PLAN, key=self.key, clock=self.clock)
            agreement = consent.read(str(self.path)).agreement
            state, _ = StateFiles(str(self.path), client).load(agreement)
        entries = {name: next_entry(track) for name, track in state.tracks.items()}
        return {name: entry.result() for name, entry in entries.items() if entry}

    def sizes(self):
        return {name: len(data) for name, data in self.files().items()}


def tick(stats):
    """One turn of each thread, for a reporter that has none."""
    stats._driver._tick()
    stats._driver._open_and_send()


def until(condition):
    deadline = time.monotonic() + 40
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)
