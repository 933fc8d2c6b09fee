"""Each lock is needed: a second thread cuts in at every line in turn, with the lock and without."""

import os
import shutil
import sys
import threading
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from hushcount.delivery import upload
from hushcount.platforms import disk
from hushcount.reporter import accumulator, driver, transaction
from tests.reporter.rig import ON_PAUSE, tick

pytestmark = pytest.mark.heavy
TRACED = {module.__file__ for module in (accumulator, driver, transaction, upload)}


class WatchedLock:
    """Says when a thread has to wait, so that the test need not guess by the clock."""

    def __init__(self, waiting):
        self._lock, self._waiting = threading.RLock(), waiting

    def __enter__(self):
        if not self._lock.acquire(blocking=False):
            self._waiting.set()
            self._lock.acquire()

    def __exit__(self, *exception):
        self._lock.release()


def interleave(first, second, line, waiting):
    """Run `second` as far as it can go, when `first` reaches its nth new line. False if none."""
    seen, thread = set(), threading.Thread(target=lambda: (second(), waiting.set()))

    def trace(frame, event, argument):
        if frame.f_code.co_filename not in TRACED:
            return None
        seen.add((frame.f_code, frame.f_lineno))
        if len(seen) == line and not thread.ident:
            thread.start()
            assert waiting.wait(30)
        return trace

    sys.settrace(trace)
    try:
        first()
    finally:
        sys.settrace(None)
    if thread.ident:
        thread.join()
    return bool(thread.ident)


def races(phone, monkeypatch, lock, removed):
    """Whether some order of two threads loses or repeats an amount or an upload."""
    waiting = threading.Event()
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    patient = SimpleNamespace(monotonic=disk.time.monotonic, sleep=lambda _: waiting.set())
    monkeypatch.setattr(disk, "time", patient)
    if removed and lock == "file":
        monkeypatch.setattr(disk, "_set_lock", lambda descriptor, on: None)

    def launch():
        stats = phone.launch(ON_PAUSE)
        owners = {"lock": stats._accumulator, "_save_lock": stats._driver}
        for name, owner in (owners | {"_slow_lock": stats._driver}).items():
            setattr(
                owner, name, nullcontext() if removed and name == lock else WatchedLock(waiting)
            )
        return stats

    def work(stats):
        if lock == "_slow_lock":
            return stats.sync
        return lambda: (stats.add("minutes"), tick(stats))

    for line in range(1, 1000):
        shutil.rmtree(phone.folder), phone.folder.mkdir()
        phone.server.reports.clear(), waiting.clear()
        one = launch()
        other = launch() if lock == "file" else one
        if lock == "_slow_lock":
            one.pause()
        try:
            if not interleave(work(one), work(other), line, waiting):
                break
        except IndexError:  # Both took the same activity.
            return True
        tick(one), tick(other)
        seen = len(phone.server.reports), phone.saved().get("minutes")
        if seen != ((3, None) if lock == "_slow_lock" else (0, 2)):
            return True
    assert 50 < line < 999
    return False


@pytest.mark.parametrize("removed", [False, True])
@pytest.mark.parametrize("lock", ["lock", "_save_lock", "_slow_lock", "file"])
def test_threads_race_only_if_a_lock_is_removed(phone, monkeypatch, lock, removed):
    assert races(phone, monkeypatch, lock, removed) == removed
