"""The app without its window. The test's own thread plays the UI thread."""

import queue

import hushcount
from demo_app.logic.demo import Demo
from demo_app.logic.host import Host
from demo_app.logic.store import Status
from tests.demo_app import fakes


class Rig:
    def __init__(self, folder, monkeypatch):
        self.folder, self.keyring, self.clock = folder, fakes.Keyring(), fakes.recent_clock()
        monkeypatch.setattr(hushcount.keys, "platform", self.keyring.platform)

    def start(self, *, consent=False):
        """Start the app, or start it again."""
        if hasattr(self, "demo"):
            self.demo.close()
        self._posted = queue.SimpleQueue()
        self.demo = Demo(Host(self.folder, self._posted.put, self.clock))
        self.opened()
        if consent:
            self.demo.answer_consent(True)
            self.until(lambda: self.demo.store.consent)
        return self.demo

    def until(self, condition):
        while not condition():
            self._posted.get(timeout=60)()
            self.demo.practice.follow_store()

    def opened(self):
        self.until(lambda: self.demo.store.status is not Status.OPENING)
        return self.demo.store.status

    def settle(self):
        """Wait for the positions' lane, and then for what that asks of the store's."""
        for lane in (self.demo.field._lane, self.demo.store.lane) * 2:
            reached = []
            lane.submit(lambda: True, reached.append, reached.append)
            self.until(reached.__len__)

    def request(self, method, typed):
        """Return the refusal, which is empty if there was none."""
        answers = []
        method(typed, answers.append)
        self.until(lambda: answers)
        return answers[0]

    def wait(self, seconds):
        self.clock.advance(seconds)
        self.demo.tick()
        self.settle()

    @property
    def queue(self):
        return self.demo.store.snapshot.queue
