"""Seeded random lives of a device, on real files, against the model."""

import errno
import os
import random

import pytest

from hushcount.platforms import disk
from tests.reporter.model import DAY, Model
from tests.reporter.rig import MIDNIGHT, plan_with, tick

LIVES = int(os.environ.get("HUSHCOUNT_LIVES", 20))
COUNT = {"domain": {"kind": "number", "low": 0, "high": 9}, "take": "total", "by": ["app"]}
LABELS = "5.1", "5.2"


def plan_of(version, send):
    others = dict.fromkeys(("dark", "search", "place"))
    minutes = {"version": version, "unit": ("minutes", "seconds")[version - 1]}
    return plan_with(send=send, count=COUNT | {"version": version}, minutes=minutes, **others)


class Life:
    """Does each thing to the real reporter and to the model."""

    def __init__(self, phone, monkeypatch, seed, send):
        self.phone, self.random, self.send = phone, random.Random(seed), send
        self.model, self.version = Model(MIDNIGHT), 1
        self.running, self.all = {}, []
        self.reports, self.timed, self._checked = [], 0.0, 0
        write = disk._write

        def write_unless_full(descriptor, data):
            if data and self.model.disk_full:
                raise OSError(errno.ENOSPC, "No space left on device")
            write(descriptor, data)

        def contact():
            assert self.model.agreement

        monkeypatch.setattr(disk, "_write", write_unless_full)
        monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # No life has a power cut.
        monkeypatch.setattr("hushcount.reporter.accumulator.urandom", random.Random(seed).randbytes)
        phone.server.before = contact

    def launch(self, name, label=None, paused=False):
        label = label or self.random.choice(LABELS)
        stats = self.phone.launch(plan_of(self.version, self.send), consent=False, paused=paused)
        stats.label("app", label)
        self.running[name] = stats
        self.all.append(stats)
        self.model.launch(name, self.version, label, not paused)
        self.save()

    def save(self):
        """What the threads do within a second."""
        for name, stats in self.running.items():
            tick(stats)
            self.model.save(name)

    def add(self, name):
        if len(self.model.amounts) < 48:
            self.running[name].add("count", self.model.add(name))

    def time(self, name):
        timing = self.model.processes[name].timing = not self.model.processes[name].timing
        timer = self.running[name].timed("minutes")
        timer.start() if timing else timer.stop()

    def pause(self, name):
        was_on_screen = self.model.processes[name].on_screen
        self.running[name].pause()
        self.model.show(name, False), self.model.save(name), self.check()
        if was_on_screen and self.send == "on_pause" and self.model.agreement:
            assert self.model.disk_full or self.model.now // DAY in dict(self.reports)

    def resume(self, name):
        self.running[name].resume()
        self.model.show(name, True)

    def close(self, name):
        self.running.pop(name).close()
        self.model.save(name), self.model.end(name)

    def kill(self, name):
        del self.running[name]
        self.model.end(name)

    def choose(self, name, agreed=None):
        agreed = agreed or not self.model.agreement
        self.running[name].set_consent(agreed)
        self.model.choose(agreed)
        self.timed *= agreed
        self.save(), self.save()  # Another process learns of it at one save, and begins then.

    def use(self, name, seconds=None):
        seconds = seconds or self.random.choice((1, 45, 600, 7200, 40_000))
        self.phone.clock.advance(seconds), self.model.passes(seconds)
        if seconds > 1:
            self.save()

    def sleep(self, name):
        seconds = self.random.choice((300, 30_000, DAY, 3 * DAY))
        self.phone.clock.set(self.phone.clock() + seconds), self.model.passes(seconds, asleep=True)
        self.save()

    def wrong_clock(self, name):
        wrong = self.random.choice((-400 * DAY, -3 * DAY, -3600, 3600, 3 * DAY))
        self.phone.clock.skew(wrong)
        self.add(name), self.use(name, 45)
        self.random.choice((self.add, self.pause, self.resume))(name)
        self.phone.clock.skew(-wrong)

    def fill_disk(self, name):
        self.model.disk_full = not self.model.disk_full and self.random.random() < 0.4

    def upgrade(self, name):
        self.close(name)
        self.version = 2

    def network(self, name):
        self.phone.server.up = not self.phone.server.up

    def check(self):
        for metric, value, labels, start in self.phone.answers[self._checked :]:
            if metric.name == "count":
                self.model.check_report(start // DAY, (metric.version, labels[0][1]), int(value))
                self.reports.append((start // DAY, int(value)))
            else:
                self.timed += value * (60 if metric.unit == "minutes" else 1)
        self._checked = len(self.phone.answers)

    def live(self, steps):
        actions = {self.add: 12, self.use: 12, self.time: 5, self.pause: 6, self.resume: 6}
        actions |= {self.sleep: 5, self.close: 3, self.kill: 3, self.wrong_clock: 2}
        actions |= {self.fill_disk: 3, self.network: 2, self.choose: 0.6, self.upgrade: 0.4}
        self.launch("app"), self.choose("app")
        for _ in range(steps):
            name = self.random.choice(("app", "app", "service"))
            if name not in self.running:
                self.launch(name, paused=self.random.random() < 0.2)
            else:
                self.random.choices([*actions], [*actions.values()])[0](name)
            self.check()

    def wind_up(self):
        """A week of plain use, so that all that waits is reported."""
        self.model.disk_full, self.phone.server.up = False, True
        for name in [*self.running]:
            self.close(name)
        self.launch("app"), self.choose("app", True)
        self.use("app", 7 * DAY), self.close("app"), self.model.passes(DAY)
        self.phone.sleep(), self.launch("app", paused=True), self.check()
        return self.running["app"].sync(force=True)


@pytest.mark.parametrize("send", ["on_pause", "after_period"])
@pytest.mark.parametrize("seed", range(LIVES))
def test_a_life_goes_as_the_model_says(phone, monkeypatch, seed, send):
    life = Life(phone, monkeypatch, seed, send)
    life.live(200)
    status = life.wind_up()
    losses = [text for stats in life.all for text in stats.status().lost if "count" in text]
    life.model.check_life(life.reports, life.timed, losses)
    assert not any(stats.status().mistakes for stats in life.all)
    delivered = len({report.id for report in phone.server.reports})
    assert (status.queued, status.problem) == (0, None)
    assert delivered + sum(status.dropped) == len(phone.answers)
